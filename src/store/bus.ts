import { randomBytes } from 'node:crypto';
import type { Json } from '../protocol/json.js';
import type { Logger } from '../telemetry/telemetry.js';
import type { Bus, Database, Keys } from './store.js';

/** How long a stored message waits for its readers. */
export const MESSAGE_LIFE_MS = 15_000;
const SWEEP_EVERY_MS = 10_000;
const REPLICA_NAME = /^[0-9a-f]{16}$/;

type Listener = (payload: Json, from: string) => void;
type Envelope = [from: string, topic: string, payload: Json];

/** Topics, sealing and claims. A subclass carries the sealed text, and knows who is alive. */
export abstract class SealedBus<Db extends Database> implements Bus {
  readonly replica = randomBytes(8).toString('hex');
  protected closed = false;
  private readonly listeners = new Map<string, Listener[]>();
  private readonly gapListeners: (() => void)[] = [];
  private sweeper?: NodeJS.Timeout;

  constructor(
    protected readonly database: Db,
    private readonly keys: Keys,
    protected readonly log: Logger,
  ) {}

  abstract mayHaveSeemedDead(since: number): boolean;
  protected abstract join(): Promise<void>;
  protected abstract leave(): Promise<void>;
  /** To everyone, if the recipient is null. */
  protected abstract transmit(recipient: string | null, sealed: string): Promise<void>;
  protected abstract holdsItsLock(replica: string): Promise<boolean>;
  protected abstract deleteLeftovers(): Promise<void>;

  async start(): Promise<void> {
    await this.join();
    this.sweeper = setInterval(() => void this.sweep(), SWEEP_EVERY_MS).unref();
  }

  async close(): Promise<void> {
    if (this.closed) return;
    this.closed = true;
    clearInterval(this.sweeper);
    await this.leave();
  }

  async publish(topic: string, payload: Json): Promise<void> {
    await this.transmit(null, this.seal(topic, payload));
  }

  async send(replica: string, topic: string, payload: Json): Promise<void> {
    if (REPLICA_NAME.test(replica)) await this.transmit(replica, this.seal(topic, payload));
  }

  subscribe(topic: string, listener: Listener): void {
    this.listeners.set(topic, [...(this.listeners.get(topic) ?? []), listener]);
  }

  onGap(listener: () => void): void {
    this.gapListeners.push(listener);
  }

  async isAlive(replica: string): Promise<boolean> {
    return replica === this.replica || (REPLICA_NAME.test(replica) && this.holdsItsLock(replica));
  }

  async claim(name: string): Promise<string> {
    for (;;) {
      const [claim] = await this.database.all<{ owner: string }>('SELECT owner FROM store_claims WHERE name = ?', [
        name,
      ]);
      if (claim && (await this.isAlive(claim.owner))) return claim.owner;
      const won = await this.database.run(
        `INSERT INTO store_claims VALUES (?, ?)
         ON CONFLICT (name) DO UPDATE SET owner = excluded.owner WHERE store_claims.owner = ?`,
        [name, this.replica, claim?.owner ?? null],
      );
      if (won) return this.replica;
    }
  }

  async release(name?: string): Promise<void> {
    if (name === undefined) await this.releaseAllOf(this.replica);
    else await this.database.run('DELETE FROM store_claims WHERE name = ? AND owner = ?', [name, this.replica]);
  }

  /** Deletes old messages, and the claims of the dead. */
  async sweep(): Promise<void> {
    try {
      await this.deleteLeftovers();
      for (const { owner } of await this.database.all<{ owner: string }>('SELECT DISTINCT owner FROM store_claims')) {
        if (!(await this.isAlive(owner))) await this.releaseAllOf(owner);
      }
    } catch (err) {
      this.log.debug({ err }, 'Old messages between gateways could not be deleted yet.');
    }
  }

  protected deliver(sealed: string): void {
    const envelope = this.keys.open('bus', sealed, '') as Envelope | undefined;
    if (!envelope) {
      this.log.warn('A message from another gateway is sealed with an unknown secret. Add it to previousSecrets.');
      this.reportGap();
      return;
    }
    const [from, topic, payload] = envelope;
    if (from === this.replica) return;
    for (const listener of this.listeners.get(topic) ?? []) void this.contain(() => listener(payload, from));
  }

  protected reportGap(): void {
    for (const listener of this.gapListeners) void this.contain(listener);
  }

  private async releaseAllOf(owner: string): Promise<void> {
    await this.database.run('DELETE FROM store_claims WHERE owner = ?', [owner]);
  }

  private seal(topic: string, payload: Json): string {
    return this.keys.seal('bus', [this.replica, topic, payload] satisfies Envelope, '');
  }

  private async contain(listener: () => unknown): Promise<void> {
    try {
      await listener();
    } catch (err) {
      this.log.error({ err }, 'A message from another gateway could not be handled.');
    }
  }
}
