// Who may call, as far as the store says: the agents that operators added, and the people whom they revoked.
//
// Each process keeps a copy, so that no request waits for the store. A change commits with its ledger row and a new
// version number, and is then announced. Each process also reads that number every second, in case it missed the word.
// A revoked agent keeps its row, which is what keeps the gateway closed to anonymous callers.
import { resolveAgent } from '../../config/identities.js';
import type { AgentSettings, Settings } from '../../config/settings.js';
import { Source } from '../../config/source.js';
import type { Ledger, LedgerEvent } from '../../ledger/ledger.js';
import type { Statement, Store } from '../../store/store.js';
import type { Logger } from '../../telemetry/telemetry.js';
import type { KnownKeys } from './known-keys.js';

/** Begins every key that the gateway makes, so that a scanner for leaked secrets can know one. */
export const KEY_PREFIX = 'isthmus_';
const TOPIC = 'agents-changed';
const NEXT_VERSION = { sql: 'UPDATE agents_version SET version = version + 1', params: [] };

export type AgentRow = {
  name: string;
  workspace: string;
  /** A StoredEntry, as JSON. */
  entry: string;
  /** Null once it is revoked. */
  key_hash: string | null;
  expires_at: number | null;
  /** How long each new key lasts, if the expiry was given as a span. */
  lifetime: number | null;
  /** The key before the last rotation, if that left it some time. */
  old_key_hash: string | null;
  old_key_expires_at: number | null;
  added_at: number;
  added_by: string;
  revoked_at: number | null;
};

/** `operator` is the one in the file who is the same person, and so may not approve its calls. */
export type StoredEntry = { groups: string[]; toolset?: string; operator?: string };

export function entryOf({ entry }: AgentRow): StoredEntry {
  return JSON.parse(entry);
}

/** Its settings under the file in force, but for its keys. Throws if its workspace or toolset is gone. */
export function resolveStored(row: AgentRow, settings: Settings): AgentSettings {
  return resolveAgent(row.name, { ...entryOf(row), workspace: row.workspace }, settings);
}

/** Undefined if it was never added, or is revoked. */
export async function readAgent({ database }: Store, name: string): Promise<AgentRow | undefined> {
  const [row] = await database.all<AgentRow>('SELECT * FROM agents WHERE name = ? AND key_hash IS NOT NULL', [name]);
  return row;
}

/** Replaced whole at each change. */
export interface Snapshot {
  version: number;
  agents: ReadonlyMap<string, AgentRow>;
  /** The ids of OAuth agents. */
  revokedPeople: ReadonlySet<string>;
}

export class StoredAgents {
  current: Snapshot = { version: 0, agents: new Map(), revokedPeople: new Set() };
  private reading: Promise<void> = Promise.resolve();
  private nextRead: Promise<void> | undefined;
  private listener: (() => void) | undefined;

  constructor(
    private readonly services: { store: Store; ledger: Ledger; log: Logger },
    private readonly knownKeys: KnownKeys,
  ) {
    // A read that fails is made up for by the periodic one.
    services.store.bus.subscribe(TOPIC, () => this.refresh().catch(() => {}));
  }

  onChange(listener: () => void): void {
    this.listener = listener;
  }

  /** Reads take turns, or an older answer could win. Those who ask during one share the next. */
  refresh(): Promise<void> {
    const read = (): Promise<void> => {
      this.nextRead = undefined;
      return this.read();
    };
    this.nextRead ??= this.reading.then(read, read);
    this.reading = this.nextRead;
    return this.reading;
  }

  /** Rejects if these settings have an agent whose name is in use in the store. */
  async checkNames({ agents, file }: Settings): Promise<void> {
    await this.refresh();
    const name = [...agents.keys()].find((each) => this.current.agents.get(each)?.key_hash);
    if (name === undefined) return;
    const problem = `was also added with "isthmus agents add". Rename it here, or run: isthmus agents revoke ${name}`;
    throw new Source(file).error(['agents', name], problem);
  }

  /** False, with nothing written, if the statement changes no row. Otherwise it is in force here once this resolves. */
  async change(statement: Statement, row: LedgerEvent): Promise<boolean> {
    const { store, ledger, log } = this.services;
    if (await ledger.appendIf([NEXT_VERSION, statement], row)) return false;
    // The change stands, and the operator must still get any new key.
    await Promise.all([store.bus.publish(TOPIC, null), this.refresh()]).catch((err: unknown) =>
      log.warn({ err }, 'A change of the agents takes effect once the store answers again.'),
    );
    return true;
  }

  private async read(): Promise<void> {
    const { database } = this.services.store;
    const [{ version = 0 } = {}] = await database.all<{ version?: number }>('SELECT version FROM agents_version');
    if (version === this.current.version) return;
    const agents = await database.all<AgentRow>('SELECT * FROM agents ORDER BY name');
    const revoked = await database.all<{ id: string }>('SELECT id FROM people WHERE revoked_at IS NOT NULL');
    // A key may have come and gone in the versions that this process never saw.
    if (version > this.current.version + 1) await this.knownKeys.load();
    this.current = {
      version,
      agents: new Map(agents.map((row) => [row.name, row])),
      revokedPeople: new Set(revoked.map(({ id }) => id)),
    };
    this.listener?.();
  }
}
