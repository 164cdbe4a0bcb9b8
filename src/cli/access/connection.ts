// What the two ways to the operator API, local.ts and remote.ts, take and give.
import type { Readable } from 'node:stream';

export interface Connection {
  /** The gateway's URL, or its data folder. */
  readonly place: string;
  /** A POST if it has a body. */
  send(path: string, body?: string): Promise<{ status: number; body: Readable }>;
  close(): Promise<void>;
}

/** What a command needs when it runs a gateway's services itself. */
export interface Needs {
  /** The servers to start. Absent: none. */
  servers?: 'all' | string[];
  /** Whether the settings are only being tried out, so that nothing may be pinned or recorded. */
  trial?: boolean | 'without a store';
  /** The agent that a trial is about, which may be one of the real store's. */
  agent?: string;
  /** The archive folder, in place of `ledger.archive`. */
  archive?: string;
}
