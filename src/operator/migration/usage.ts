// Reads the counts that src/governance/usage.ts keeps.

import { CLIENT_SPANS, type RequestKind } from '../../governance/usage.js';
import type { Database } from '../../store/store.js';
import { HOUR, MINUTE } from '../../util/clock.js';
import type { ClientName, RevisionPair, Traffic } from '../api.js';
import { timeText } from '../input.js';

/** One way in which one client has called. */
export type UsageRow = ClientName & {
  version: string;
  revision: string;
  kind: RequestKind;
  requests: number;
  last_seen: number;
};
export type NoteRow = ClientName & { event: string; feature: string };
/** The tool calls of one version of a client in the period. */
export type CallsRow = ClientName & { version: string; calls: number };
/** A client's latest calls, as far back as they were all in one era. */
export type StreakRow = ClientName & { era: 'modern' | 'legacy'; calls: number };
export type Counts = { rows: UsageRow[]; notes: NoteRow[]; calls: CallsRow[]; streaks: StreakRow[] };
/** Undefined `workspaces` stands for all. */
export type Scope = { workspaces: string[] | undefined; since: number };

const SPANS = { minute: MINUTE, hour: HOUR };

export async function readCounts(database: Database, scope: Scope): Promise<Counts> {
  const all = <Row>(table: string): Promise<Row[]> => {
    const sql = `SELECT * FROM ${table} WHERE ${within(scope.workspaces)} ORDER BY workspace, agent, client`;
    return database.all<Row>(sql, scope.workspaces);
  };
  const [rows, streaks, notes, calls] = await Promise.all([
    all<UsageRow>('usage_versions'),
    all<StreakRow>('usage_streaks'),
    readNotes(database, scope),
    readCalls(database, scope),
  ]);
  return { rows, streaks, notes, calls };
}

function readCalls(database: Database, { workspaces, since }: Scope): Promise<CallsRow[]> {
  const { span, length } = CLIENT_SPANS.reduceRight((longer, each) =>
    Date.now() - since <= each.kept ? each : longer,
  );
  const sql = `SELECT workspace, agent, client, version, CAST(sum(calls) AS BIGINT) AS calls FROM usage_calls
    WHERE span = ? AND bucket > ? AND ${within(workspaces)} GROUP BY workspace, agent, client, version`;
  return database.all<CallsRow>(sql, [span, since - length, ...(workspaces ?? [])]);
}

function readNotes(database: Database, { workspaces, since }: Scope): Promise<NoteRow[]> {
  // A note is renewed only once a day, so one that is a day older than `since` may stand for a use after it.
  const sql = `SELECT * FROM usage_notes WHERE recorded_at >= ? AND ${within(workspaces)} ORDER BY feature`;
  return database.all<NoteRow>(sql, [since - 24 * HOUR, ...(workspaces ?? [])]);
}

export async function readTraffic(database: Database, span: Traffic['span'], scope: Scope): Promise<Traffic['points']> {
  const rows = await sumCalls<{ bucket: number }>(database, span, scope, 'bucket, client_revision, upstream_revision');
  return rows.map((row) => ({ at: timeText(row.bucket), ...pairOf(row) }));
}

export async function readMatrix(database: Database, scope: Scope): Promise<RevisionPair[]> {
  // Minutes are exact, but kept for two days only.
  const span = Date.now() - scope.since <= 24 * HOUR ? 'minute' : 'hour';
  return (await sumCalls(database, span, scope, 'client_revision, upstream_revision')).map(pairOf);
}

type SumRow = { client_revision: string; upstream_revision: string; calls: number };

function sumCalls<Row>(
  database: Database,
  span: Traffic['span'],
  { workspaces, since }: Scope,
  columns: string,
): Promise<(Row & SumRow)[]> {
  const sql = `SELECT ${columns}, CAST(sum(calls) AS BIGINT) AS calls FROM usage_traffic
    WHERE span = ? AND bucket > ? AND ${within(workspaces)} GROUP BY ${columns} ORDER BY ${columns}`;
  return database.all(sql, [span, since - SPANS[span], ...(workspaces ?? [])]);
}

function pairOf({ client_revision, upstream_revision, calls }: SumRow): RevisionPair {
  return { clientRevision: client_revision, upstreamRevision: upstream_revision, calls };
}

function within(workspaces: string[] | undefined): string {
  return workspaces ? `workspace IN (${['NULL', ...workspaces.map(() => '?')].join(', ')})` : '1 = 1';
}
