// Which replica owns each isolated connection. The first to need one claims it, and keeps it until it dies or drains.
import { LRUCache } from 'lru-cache';
import type { Bus } from '../store/store.js';

export class Owners {
  private resigned = false;
  private readonly known: LRUCache<string, string>;

  constructor(private readonly bus: Bus) {
    this.known = new LRUCache({
      max: 50_000,
      dispose: (owner, name, reason) => {
        if (reason === 'evict' && owner === bus.replica) bus.release(name).catch(() => {});
      },
    });
    bus.onGap(() => this.known.clear());
  }

  /** Another replica's name may be out of date: it then declines the call, and is to be forgotten. */
  async of(name: string): Promise<string> {
    const known = this.known.get(name);
    if (known !== undefined) return known;
    const owner = await this.bus.claim(name);
    // A call that was let in before the drain still needs a connection.
    if (this.resigned && owner === this.bus.replica) await this.bus.release(name);
    this.known.set(name, owner);
    return owner;
  }

  async isOwn(name: string): Promise<boolean> {
    // The sender may have fresher news.
    if (this.known.get(name) !== this.bus.replica) this.forget(name);
    if (!this.resigned) return (await this.of(name)) === this.bus.replica;
    await this.bus.release(name);
    return false;
  }

  /** Leaves one connection to whichever replica next needs it. */
  async release(name: string): Promise<void> {
    this.forget(name);
    await this.bus.release(name);
  }

  forget(name: string): void {
    this.known.delete(name);
  }

  /** Never rejects: without the store, the claims lapse when the process ends. */
  async resign(): Promise<void> {
    this.resigned = true;
    await this.bus.release().catch(() => {});
  }
}
