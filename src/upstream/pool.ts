// Every connection to every server: one for each pool key, within the limits, and stopped when idle.

import { serverIdOf } from '../config/releases.js';
import type { Limits } from '../config/settings.js';
import type { JsonObject } from '../protocol/json.js';
import type { Clock } from '../util/clock.js';
import type { Connection } from './adapters/connection.js';
import { noRoom } from './failures.js';
import type { PoolKey } from './pool-keys.js';

/** How long a new connection waits for a retired one to close. */
export const CLOSING_MS = 5000;
const SWEEP_MS = 1000;
/** How long the gateway's own connection may sit unused beside a caller's. */
const BESIDE_CALLER_MS = 500;

export type Slot = {
  readonly release: string;
  poolKey: PoolKey;
  /** What a legacy handshake is to declare. */
  readonly capabilities: JsonObject;
  /** One handshake, for all who wait. */
  readonly opening: Promise<Connection>;
  /** Resolves once its process or session has ended, or has failed to begin. */
  readonly closed: Promise<void>;
  connection?: Connection;
  /** The check before its first call, for all who wait. */
  checking?: Promise<void>;
  checked: boolean;
  retired: boolean;
};

export class Pool {
  /** By release and pool key. A retired slot leaves this at once, and `all` when it has closed. */
  private readonly current = new Map<string, Map<string, Slot>>();
  private readonly all = new Set<Slot>();
  private readonly stopSweeping: () => void;

  constructor(
    private readonly limits: () => Limits,
    private readonly clock: Clock,
  ) {
    this.stopSweeping = clock.every(SWEEP_MS, () => this.sweep());
  }

  find(release: string, poolKey: PoolKey): Slot | undefined {
    const slot = this.current.get(release)?.get(poolKey.key);
    return slot?.connection?.retired ? undefined : slot;
  }

  slots(release?: string): Slot[] {
    return [...this.all].filter((slot) => release === undefined || slot.release === release);
  }

  /** The callers' connections that are open or opening under one login. */
  callersSlots(release: string, login: string | undefined): Slot[] {
    return [...(this.current.get(release)?.values() ?? [])].filter(
      ({ poolKey, connection }) => !poolKey.inspecting && poolKey.login === login && !connection?.retired,
    );
  }

  add(release: string, poolKey: PoolKey, capabilities: JsonObject, open: () => Promise<Connection>): Slot {
    this.makeRoom(release, poolKey);
    const opening = open();
    const run = (connection: Connection): Promise<void> => {
      slot.connection = connection;
      connection.poolKey = slot.poolKey;
      if (slot.retired) connection.retire();
      return connection.closed;
    };
    const remove = (): void => {
      this.retire(slot);
      this.all.delete(slot);
    };
    const closed = opening.then(run, remove).then(remove);
    const slot: Slot = { release, poolKey, capabilities, opening, closed, checked: false, retired: false };
    this.index(slot);
    this.all.add(slot);
    return slot;
  }

  /** Gives the gateway's own connection to a caller. It is checked again before its first call. */
  handOver(slot: Slot, poolKey: PoolKey): Slot {
    this.makeRoom(slot.release, poolKey, slot);
    this.unindex(slot);
    Object.assign(slot, { poolKey, checked: false, checking: undefined });
    if (slot.connection) Object.assign(slot.connection, { poolKey, usedAt: this.clock.now() });
    this.index(slot);
    return slot;
  }

  /** Its calls run to their end; the next one gets a new connection. */
  retire(slot: Slot): void {
    slot.retired = true;
    slot.connection?.retire();
    this.unindex(slot);
  }

  /** Closes it now, whatever it is doing. */
  async end(slot: Slot): Promise<void> {
    await Promise.allSettled([slot.opening.then((connection) => connection.close())]);
  }

  async close(): Promise<void> {
    this.stopSweeping();
    await Promise.all(this.slots().map((slot) => this.end(slot)));
  }

  private index(slot: Slot): void {
    this.current.set(slot.release, (this.current.get(slot.release) ?? new Map()).set(slot.poolKey.key, slot));
  }

  private unindex(slot: Slot): void {
    const slots = this.current.get(slot.release);
    if (slots?.get(slot.poolKey.key) === slot) slots.delete(slot.poolKey.key);
    if (slots?.size === 0) this.current.delete(slot.release);
  }

  private makeRoom(release: string, poolKey: PoolKey, besides?: Slot): void {
    const agent = holderOf(poolKey);
    // There is one of these for each server, and no list can be read without it.
    if (poolKey.inspecting && agent === undefined) return;
    const counted = (): Slot[] =>
      this.slots().filter((slot) => slot !== besides && (!slot.retired || slot.connection?.busy));
    const held = counted().filter((slot) => holderOf(slot.poolKey) === agent);
    if (agent !== undefined) this.evict(release, held, 'connectionsPerAgent');
    this.evict(release, counted(), 'connections');
  }

  private evict(release: string, slots: Slot[], limit: 'connections' | 'connectionsPerAgent'): void {
    const most = this.limits()[limit];
    if (slots.length < most) return;
    const [oldest] = longestIdleFirst(slots);
    if (!oldest) throw noRoom(serverIdOf(release), 'connection', limit, most);
    this.retire(oldest);
  }

  private sweep(): void {
    const now = this.clock.now();
    for (const slot of this.all) {
      const unused = now - usedAt(slot);
      if ((unused >= this.limits().idle && canStop(slot)) || (unused >= BESIDE_CALLER_MS && this.isSurplus(slot)))
        this.retire(slot);
    }
  }

  private isSurplus({ release, poolKey, connection }: Slot): boolean {
    if (!poolKey.inspecting || !connection?.stateful || !connection.idle) return false;
    return this.callersSlots(release, poolKey.login).length > 0;
  }
}

export function holderOf(poolKey: PoolKey): string | undefined {
  return poolKey.agent ?? poolKey.login;
}

/** Those that can be stopped with no call or subscription lost. */
export function longestIdleFirst(slots: Slot[]): Slot[] {
  return slots.filter(canStop).sort((one, other) => usedAt(one) - usedAt(other));
}

export function usedAt(slot: Slot): number {
  return slot.connection?.usedAt ?? Number.POSITIVE_INFINITY;
}

function canStop({ connection, poolKey, checking, checked, retired }: Slot): boolean {
  if (!connection?.idle || retired || (checking && !checked)) return false;
  // A process that is stopped changes no list, but a remote server does, and the gateway's own connection hears of it.
  return !poolKey.inspecting || poolKey.login !== undefined || connection.channel.transport.kind === 'stdio';
}
