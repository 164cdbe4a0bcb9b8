// Counts who calls with which revision, for the migration report. Counts gather in memory, off the store's path.

import { LRUCache } from 'lru-cache';
import type { Ledger } from '../ledger/ledger.js';
import { isModern } from '../protocol/revisions.js';
import type { Database, SqlValue } from '../store/store.js';
import type { Logger } from '../telemetry/telemetry.js';
import { DAY, HOUR, MINUTE } from '../util/clock.js';
import type { Caller } from './caller.js';
import type { Contract } from './selection.js';

const FLUSH_INTERVAL = 2_000;
const SPANS = [
  { span: 'minute', length: MINUTE, kept: 2 * DAY },
  { span: 'hour', length: HOUR, kept: 90 * DAY },
];
/** Each client's calls. There are many clients, so a long period is read in long spans. */
export const CLIENT_SPANS = [
  { span: 'minute', length: MINUTE, kept: 2 * HOUR },
  { span: 'hour', length: HOUR, kept: 2 * DAY },
  { span: 'day', length: DAY, kept: 90 * DAY },
];
const CLIENTS_KEPT = 90 * DAY;
/** Clients name themselves, so an agent could otherwise fill the tables. */
const CLIENTS_PER_AGENT = 100;
const MAX_USER_AGENT = 200;
const MAX_TALLIES = 20_000;
const ROWS_PER_STATEMENT = 200;

const ADD_CLIENTS = `INSERT INTO usage_versions (workspace, agent, client, version, revision, kind, requests, last_seen)
  VALUES % ON CONFLICT (workspace, agent, client, version, revision, kind)
  DO UPDATE SET requests = usage_versions.requests + excluded.requests, last_seen = excluded.last_seen`;
const ADD_CALLS = `INSERT INTO usage_calls (span, bucket, workspace, agent, client, version, calls) VALUES %
  ON CONFLICT (span, bucket, workspace, agent, client, version) DO UPDATE SET calls = usage_calls.calls + excluded.calls`;
const RESTART_STREAKS = `INSERT INTO usage_streaks (workspace, agent, client, era, calls, last_seen) VALUES %
  ON CONFLICT (workspace, agent, client)
  DO UPDATE SET era = excluded.era, last_seen = excluded.last_seen, calls = excluded.calls`;
const EXTEND_STREAKS = `${RESTART_STREAKS} + CASE WHEN usage_streaks.era = excluded.era THEN usage_streaks.calls ELSE 0 END`;
const ADD_TRAFFIC = `INSERT INTO usage_traffic (span, bucket, workspace, client_revision, upstream_revision, calls) VALUES %
  ON CONFLICT (span, bucket, workspace, client_revision, upstream_revision)
  DO UPDATE SET calls = usage_traffic.calls + excluded.calls`;
const NOTE_UNLESS_RECENT = `INSERT INTO usage_notes (workspace, agent, client, event, feature, recorded_at) VALUES (?, ?, ?, ?, ?, ?)
  ON CONFLICT (workspace, agent, client, event, feature)
  DO UPDATE SET recorded_at = excluded.recorded_at WHERE usage_notes.recorded_at < ?`;

const ADD_USER_AGENTS = `INSERT INTO usage_notes (workspace, agent, client, event, feature, recorded_at) VALUES %
  ON CONFLICT (workspace, agent, client, event, feature) DO UPDATE SET recorded_at = excluded.recorded_at`;

/** The event of a note that holds a client's `User-Agent`. It has no ledger row. */
export const USER_AGENT = 'USER_AGENT';
/** The deprecated feature that a client of `/sse` uses. */
export const OLD_SSE = 'HTTP+SSE';

/** `handshake` is a request that neither lists nor calls, as a probe's. `control` is any other that begins no tool call. */
export type RequestKind = Contract | 'control' | 'handshake';

type Tally = { key: string[]; count: number; lastSeen: number };
/** A client's latest calls in one era. It is `restarted` if one in the other came before them, since the last flush. */
type Streak = Tally & { era: 'modern' | 'legacy'; restarted: boolean };

export interface Note {
  event: 'MCP_DEPRECATED_FEATURE_USED' | 'MCP_EXTENSION_REFUSED' | 'MCP_REVISION_RETIRED';
  feature: string;
  method: string;
  authorized: boolean;
  reasoning: string;
}

export class Usage {
  private readonly clients = new Map<string, Tally>();
  private readonly traffic = new Map<string, Tally>();
  private readonly calls = new Map<string, Tally>();
  private readonly streaks = new Map<string, Streak>();
  private readonly userAgents = new Map<string, Tally>();
  private readonly names = new FirstSeen(CLIENTS_PER_AGENT);
  private readonly versions = new FirstSeen(CLIENTS_PER_AGENT);
  private readonly userAgentTexts = new FirstSeen(CLIENTS_PER_AGENT);
  /** Spares the store a question whose answer has just been no. */
  private readonly noted = new LRUCache<string, true>({ max: 50_000, ttl: 10 * MINUTE });
  private readonly timers: NodeJS.Timeout[];
  private flushed: Promise<void> = Promise.resolve();

  constructor(
    private readonly database: Database,
    private readonly ledger: Ledger,
    private readonly log: Logger,
  ) {
    this.timers = [
      setInterval(() => void this.flush(), FLUSH_INTERVAL).unref(),
      setInterval(() => void this.prune().catch(this.warn), HOUR).unref(),
    ];
  }

  /** `revision` is the one that the client named, or `none`. */
  countRequest(caller: Caller, revision: string, kind: RequestKind, userAgent?: string): void {
    const { workspace, agent } = caller.peer;
    const client = this.nameOf(caller);
    const { version: given } = caller.client;
    const version = given && this.versions.admits(agent, `${client}\n${given}`) ? given : '';
    tally(this.clients, [workspace, agent, client, version, revision, kind]);
    if (kind === 'unselected' || kind === 'server_execution') {
      tally(this.calls, [workspace, agent, client, version]);
      this.extendStreak([workspace, agent, client], isModern(revision) ? 'modern' : 'legacy');
    }
    const text = userAgent?.slice(0, MAX_USER_AGENT);
    if (text && this.userAgentTexts.admits(agent, text))
      tally(this.userAgents, [workspace, agent, client, USER_AGENT, text]);
  }

  countCall(workspace: string, clientRevision: string, upstreamRevision: string): void {
    tally(this.traffic, [workspace, clientRevision, upstreamRevision]);
  }

  /** Writes a ledger row, at most once a day for each client and feature. */
  note(caller: Caller, { event, feature, method, authorized, reasoning }: Note): void {
    const { workspace, agent } = caller.peer;
    const client = this.nameOf(caller);
    const key = [workspace, agent, client, event, feature];
    if (this.noted.has(key.join('\n'))) return;
    this.noted.set(key.join('\n'), true);
    const guard = { sql: NOTE_UNLESS_RECENT, params: [...key, Date.now(), Date.now() - DAY] };
    const facts = { client, feature, client_revision: caller.client.revision };
    this.ledger.appendIf([guard], { event, agent, workspace, method, authorized, reasoning, facts }).catch(this.warn);
  }

  flush(): Promise<void> {
    this.flushed = this.flushed.then(() => this.write()).catch(this.warn);
    return this.flushed;
  }

  close(): Promise<void> {
    for (const timer of this.timers) clearInterval(timer);
    return this.flush();
  }

  private nameOf({ peer, client }: Caller): string {
    return this.names.admits(peer.agent, client.name) ? client.name : '(others)';
  }

  private extendStreak(key: string[], era: Streak['era']): void {
    const name = key.join('\n');
    const streak = this.streaks.get(name);
    if (streak?.era === era) streak.count++;
    else if (streak || this.streaks.size < MAX_TALLIES) {
      this.streaks.set(name, { key, era, count: 1, lastSeen: Date.now(), restarted: streak !== undefined });
    }
  }

  private async write(): Promise<void> {
    const [clients, traffic, calls] = [take(this.clients), take(this.traffic), take(this.calls)];
    const [streaks, userAgents] = [take(this.streaks), take(this.userAgents)];
    const streakRows = (restarted: boolean): SqlValue[][] =>
      streaks
        .filter((streak) => streak.restarted === restarted)
        .map(({ key, era, count, lastSeen }) => [...key, era, count, lastSeen]);
    await this.insert(
      ADD_CLIENTS,
      clients.map(({ key, count, lastSeen }) => [...key, count, lastSeen]),
    );
    await this.insert(ADD_TRAFFIC, bucketRows(traffic, SPANS));
    await this.insert(ADD_CALLS, bucketRows(calls, CLIENT_SPANS));
    await this.insert(RESTART_STREAKS, streakRows(true));
    await this.insert(EXTEND_STREAKS, streakRows(false));
    await this.insert(
      ADD_USER_AGENTS,
      userAgents.map(({ key, lastSeen }) => [...key, lastSeen]),
    );
  }

  private async insert(sql: string, rows: SqlValue[][]): Promise<void> {
    // In one order on every replica, or two of them could deadlock.
    rows.sort();
    for (let from = 0; from < rows.length; from += ROWS_PER_STATEMENT) {
      const some = rows.slice(from, from + ROWS_PER_STATEMENT);
      const places = some.map((row) => `(${row.map(() => '?').join(', ')})`).join(', ');
      await this.database.run(sql.replace('%', places), some.flat());
    }
  }

  private async prune(): Promise<void> {
    for (const [table, spans] of Object.entries({ usage_traffic: SPANS, usage_calls: CLIENT_SPANS })) {
      for (const { span, length, kept } of spans) {
        await this.database.run(`DELETE FROM ${table} WHERE span = ? AND bucket < ?`, [
          span,
          Date.now() - kept - length,
        ]);
      }
    }
    for (const table of ['usage_clients', 'usage_versions', 'usage_streaks']) {
      await this.database.run(`DELETE FROM ${table} WHERE last_seen < ?`, [Date.now() - CLIENTS_KEPT]);
    }
    await this.database.run('DELETE FROM usage_notes WHERE recorded_at < ?', [Date.now() - CLIENTS_KEPT]);
  }

  private readonly warn = (err: unknown): void => this.log.warn({ err }, 'Usage figures could not be stored.');
}

/** The first few texts that each agent has sent. */
class FirstSeen {
  private readonly byAgent = new LRUCache<string, Set<string>>({ max: 10_000 });

  constructor(private readonly limit: number) {}

  admits(agent: string, text: string): boolean {
    let texts = this.byAgent.get(agent);
    if (!texts) {
      texts = new Set();
      this.byAgent.set(agent, texts);
    }
    if (texts.size < this.limit) texts.add(text);
    return texts.has(text);
  }
}

function tally(tallies: Map<string, Tally>, key: string[]): void {
  const name = key.join('\n');
  const found = tallies.get(name);
  if (found) {
    found.count++;
    found.lastSeen = Date.now();
  } else if (tallies.size < MAX_TALLIES) tallies.set(name, { key, count: 1, lastSeen: Date.now() });
}

function take<Value>(tallies: Map<string, Value>): Value[] {
  const taken = [...tallies.values()];
  tallies.clear();
  return taken;
}

function bucketRows(tallies: Tally[], spans: typeof SPANS): SqlValue[][] {
  return tallies.flatMap(({ key, count, lastSeen }) =>
    spans.map(({ span, length }) => [span, lastSeen - (lastSeen % length), ...key, count]),
  );
}
