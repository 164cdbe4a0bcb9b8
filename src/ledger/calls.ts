// Searches for calls. Rows that match lead to their calls, and each call is then read whole, wherever its rows lie.
//
// A call stands in the list at its first row that matches. In a search by status it stands at the row that gave it its
// present one. So it is on one page only, and that row's number is the place to turn from.
import { asArray, asString, type JsonObject } from '../protocol/json.js';
import { groupBy } from '../util/group-by.js';
import { passesAll, type Searched, testsOf, textsOf } from './columns.js';
import type { CallFilter, CallPage, CallSummary, Criteria, Entry } from './ledger.js';
import { type Facts, type LinkedRow, type Row, SEARCHED, SELECT_LINKED } from './row.js';
import { Search } from './search.js';
import { type CallStatus, STATUSES, statusOf } from './status.js';
import { lastSeq, type Source } from './table.js';
import { checkedEntries } from './verify.js';

const CALLS_AT_ONCE = 128;
/** Each retry of a call in review adds a row. This many are read from either end. */
const ROWS_AT_EACH_END = 50;
const SELECT_LEADS = `SELECT seq, correlation_id, ${SEARCHED} FROM ledger_rows`;

type Lead = Searched & Facts & Pick<Row, 'seq' | 'correlation_id'>;
type Placed = { place: number; call: CallSummary };

export async function findCalls(source: Source, filter: CallFilter): Promise<CallPage> {
  const { after, before, limit } = filter;
  const order = after === undefined ? 'newest' : 'oldest';
  const found: Placed[] = [];
  for await (const placed of placedCalls(source, filter, order)) if (found.push(placed) > limit) break;
  const hasMore = found.length > limit;
  const page = found.slice(0, limit).sort((one, other) => other.place - one.place);
  const [newest = (before ?? 1) - 1, oldest = (after ?? 0) + 1] = [page[0]?.place, page.at(-1)?.place];
  return {
    calls: page.map(({ call }) => call),
    older: (order === 'newest' ? hasMore : after !== 0) ? oldest : null,
    newer: (order === 'oldest' ? hasMore : before !== undefined) ? newest : null,
  };
}

/** `rows` are those of one call, oldest first. Undefined if none is a step of it. */
export function summaryOf(rows: Entry[]): CallSummary | undefined {
  const steps = rows.filter(isStep);
  const [first, last] = [steps[0], steps.at(-1)];
  if (!first || !last) return undefined;
  const facts: JsonObject = Object.assign({}, ...steps.map((row) => row.policy_decision));
  const times = steps.map((row) => row.policy_decision.duration_ms).filter((ms) => typeof ms === 'number');
  const status = statusOf(last.policy_decision) as CallStatus;
  return {
    id: first.correlation_id ?? '',
    startedAt: first.timestamp,
    agent: first.agent_id,
    workspace: asString(facts.workspace),
    method: first.method,
    name: asString(facts.tool ?? (first.method === 'prompts/get' ? facts.target : undefined)) ?? first.method,
    calledAs: asString(facts.called_as),
    batch: facts.tools === undefined ? undefined : textsOf(asArray(facts.tools)),
    server: asString(facts.server),
    status,
    outcome: STATUSES[status],
    code: asString(last.policy_decision.code),
    count: typeof facts.count === 'number' ? facts.count : undefined,
    would: asString(facts.would),
    flagged: facts.findings !== undefined || undefined,
    shadowOf: asString(facts.shadow_of),
    clientRevision: asString(facts.client_revision),
    upstreamRevision: asString(facts.upstream_revision),
    serverMs: times.length > 0 ? times.reduce((sum, ms) => sum + ms) : undefined,
    problem: rows.find((row) => row.problem)?.problem,
  };
}

async function* placedCalls(source: Source, filter: Criteria, order: 'oldest' | 'newest'): AsyncGenerator<Placed> {
  // Only a verdict says what would have stopped a call, so the row with its status cannot be asked that.
  const ofLead: Criteria = filter.statuses ? { ...filter, wouldStop: undefined, skipSuperseded: true } : filter;
  const [leadTests, callTests] = [testsOf(ofLead), testsOf({ wouldStop: filter.wouldStop })];
  const { since = -Infinity, until = Infinity } = filter;
  const isLead = (row: Entry): boolean => {
    const time = Date.parse(row.timestamp);
    return !(time < since || time > until) && passesAll(leadTests, row.policy_decision, row);
  };
  const placeOf = (rows: Entry[]): number | undefined => {
    const steps = rows.filter(isStep);
    if (!steps.some((row) => passesAll(callTests, row.policy_decision, row))) return undefined;
    return (filter.statuses ? steps.at(-1) : steps.find(isLead))?.seq;
  };

  for await (const leads of inBatches(new Search(source).matches<Lead>(ofLead, order, SELECT_LEADS))) {
    const calls = await readCalls(source, [...new Set(leads.map((lead) => String(lead.correlation_id)))]);
    for (const { seq, correlation_id } of leads) {
      const rows = calls.get(String(correlation_id)) ?? [];
      if (placeOf(rows) === seq) yield { place: seq, call: summaryOf(rows) as CallSummary };
    }
  }
}

/** Gathers the leads of several slices, since looking up a few calls costs nearly as much as looking up many. */
async function* inBatches(slices: AsyncIterable<Lead[]>): AsyncGenerator<Lead[]> {
  const waiting: Lead[] = [];
  for await (const leads of slices) {
    waiting.push(...leads.filter((lead) => lead.correlation_id !== null));
    while (waiting.length >= CALLS_AT_ONCE) yield waiting.splice(0, CALLS_AT_ONCE);
  }
  if (waiting.length > 0) yield waiting;
}

async function readCalls(source: Source, ids: string[]): Promise<Map<string, Entry[]>> {
  const { database, table } = source;
  const [select, ...params] = table.rowsOfCalls(ids, await lastSeq(database));
  const wanted = await database.all<{ seq: number }>(
    `SELECT seq FROM (
       SELECT seq, row_number() OVER (PARTITION BY correlation_id ORDER BY seq) AS place,
         count(*) OVER (PARTITION BY correlation_id) AS total FROM (${select}) AS found) AS placed
     WHERE place <= ${ROWS_AT_EACH_END} OR place > total - ${ROWS_AT_EACH_END}`,
    params,
  );
  const sql = `${SELECT_LINKED} WHERE ${table.sql.seqIn} ORDER BY seq`;
  const rows = await database.all<LinkedRow>(sql, [wanted.map(({ seq }) => seq).join()]);
  return groupBy(await checkedEntries(rows, source), (entry) => String(entry.correlation_id));
}

function isStep(row: Entry): boolean {
  return statusOf(row.policy_decision) !== undefined;
}
