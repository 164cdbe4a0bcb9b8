// Edits of the settings that a gateway could not put in force. They are kept in the store, since a console's request
// may reach any replica, and each replica reads a file of its own.
import { DAY } from '../util/clock.js';
import type { GovernanceServices } from './services.js';

/** `since` is when the first edit was rejected, and `problem` what is wrong with the latest. */
export type RejectedEdit = { replica: string; since: number; problem: string };

const UPSERT = `INSERT INTO rejected_edits (replica, since, problem) VALUES (?, ?, ?)
  ON CONFLICT (replica) DO UPDATE SET since = excluded.since, problem = excluded.problem`;
const DELETE = 'DELETE FROM rejected_edits WHERE replica = ?';
const MAX_PROBLEM = 2000;

export class RejectedEdits {
  private own: RejectedEdit | undefined;
  /** What the store last took of `own`. The store being down can be the very reason for a rejection. */
  private stored: RejectedEdit | undefined;
  private writing: Promise<void> = Promise.resolve();

  constructor(private readonly services: GovernanceServices) {
    services.telemetry.metrics.gauge('isthmus_settings_rejected', () => [{ labels: {}, value: this.own ? 1 : 0 }]);
  }

  /** With no problem, the settings in force are those of the file again. */
  async set(problem: string | undefined): Promise<void> {
    const { store, clock, telemetry } = this.services;
    if (problem !== undefined && !this.own) telemetry.alerts.settingsRejected();
    const since = this.own?.since ?? Math.floor(clock.now());
    const text = problem?.slice(0, MAX_PROBLEM).replaceAll('\0', '').toWellFormed();
    this.own = text === undefined ? undefined : { replica: store.bus.replica, since, problem: text };
    // The periodic task tries again, and logs the failure.
    await this.flush().catch(() => {});
  }

  /** Those of running gateways, oldest first. What a killed one left behind is deleted after a day. */
  async list(): Promise<RejectedEdit[]> {
    const { database, bus } = this.services.store;
    const edits = await database.all<RejectedEdit>('SELECT * FROM rejected_edits ORDER BY since, replica');
    const alive = await Promise.all(edits.map(({ replica }) => replica === bus.replica || bus.isAlive(replica)));
    const [forgotten] = edits.filter(({ since }, index) => !alive[index] && since < this.services.clock.now() - DAY);
    if (forgotten) await database.run(DELETE, [forgotten.replica]);
    return edits.filter((_, index) => alive[index]);
  }

  /** One write at a time, or an older one could win. */
  flush(): Promise<void> {
    const write = (): Promise<void> => this.write();
    this.writing = this.writing.then(write, write);
    return this.writing;
  }

  private async write(): Promise<void> {
    const { own } = this;
    if (own === this.stored) return;
    const { database, bus } = this.services.store;
    await (own ? database.run(UPSERT, [own.replica, own.since, own.problem]) : database.run(DELETE, [bus.replica]));
    this.stored = own;
  }
}
