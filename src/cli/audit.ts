import { type Command, Option } from 'commander';
import { CALL_OUTCOMES } from '../ledger/status.js';
import type { AuditCount, AuditPage, CallTrace, Entry, PolicyInForce, ToolCounts } from '../operator/api.js';
import { csvOfCalls, csvOfRows } from '../operator/csv.js';
import { asArray, asString } from '../protocol/json.js';
import { printable } from '../util/printable.js';
import { type Api, type Query, withApi } from './access/api.js';
import { printCalls, printToolCounts, printTrace, readCalls } from './calls.js';
import { CommandError } from './exit.js';
import { examples, type OperatorFlags, operatorCommand } from './options.js';
import { namesFor } from './people.js';
import { count, heading, line, show, table, time } from './print.js';

const FILTERS = [
  'agent',
  'workspace',
  'event',
  'server',
  'tool',
  'name',
  'outcome',
  'since',
  'until',
  'after',
  'before',
] as const;
const PAGE = 1000;
const MAX_ROWS = 100_000;
const ONLY_OF_ROWS = ['event', 'denied', 'order', 'count'];
const NOT_OF_COUNTS = [...ONLY_OF_ROWS, 'calls', 'csv', 'name', 'outcome', 'wouldStop', 'after', 'before'];

type Flags = OperatorFlags &
  Partial<Record<(typeof FILTERS)[number], string>> & {
    denied?: boolean;
    wouldStop?: true | string;
    order?: 'oldest' | 'newest';
    limit: string;
    count?: boolean;
    calls?: boolean;
    byTool?: boolean;
    csv?: boolean;
  };

const EXAMPLES = examples(
  'audit --calls --name invoice --outcome failed --since 2h',
  'audit --agent ci --denied --since 2h',
  'audit 8f1d3a40-7c0e-4d2b-9c9a-3b1d0e6a2c5a',
  'audit --would-stop large-wires --since 7d',
  'audit --by-tool --server crm',
  'audit --before 1200 --limit 500 --json',
);

export function auditCommand(): Command {
  return operatorCommand('audit')
    .description('search the ledger')
    .argument('[correlation-id]', 'the rows of one call, why it failed, and what is kept of its content')
    .addOption(new Option('--calls', 'list calls, each on one line, in place of rows').conflicts(ONLY_OF_ROWS))
    .addOption(
      new Option('--by-tool', "each tool's calls, error rate and latency (default: of the last day)").conflicts(
        NOT_OF_COUNTS,
      ),
    )
    .option('--agent <name>', "an agent's rows")
    .option('--workspace <name>', "a workspace's rows")
    .option('--event <name>', 'only this event, such as proxy.verdict or MCP_SERVER_PIN_MISMATCH')
    .option('--server <id>', "a server's rows")
    .option('--tool <name>', 'only this tool, as serverId__name or a glob')
    .option('--name <text>', 'part of a name or a glob, in any case; also finds the name as it was called')
    .option('--outcome <outcome>', `${CALL_OUTCOMES.join(', ')}, or one status such as tool_error`)
    .option('--denied', 'only rows that authorize nothing: refusals, and calls sent to review')
    .option('--would-stop [rule]', 'what observe mode, or this observed rule, let through')
    .option('--since <time>', 'the start: a date, a time with its zone, or a span such as 2h')
    .option('--until <time>', 'the end, in the same forms; a date includes that whole day')
    .option('--after <seq>', 'rows after this one')
    .option('--before <seq>', 'rows before this one')
    .addOption(new Option('--order <order>', 'which come first (default: newest)').choices(['oldest', 'newest']))
    .option('--limit <number>', `how many, up to ${MAX_ROWS}`, '50')
    .option('--count', 'print only how many match')
    .addOption(new Option('--csv', 'print CSV').conflicts(['json', 'count']))
    .addHelpText('after', EXAMPLES)
    .action(audit);
}

function audit(correlationId: string | undefined, flags: Flags): Promise<void> {
  const limit = Number(flags.limit);
  if (!Number.isInteger(limit) || limit < 1 || limit > MAX_ROWS) {
    throw new CommandError('misuse', `--limit must be 1 to ${MAX_ROWS}. For more, use "isthmus ledger export".`);
  }
  const filter: Query = {
    ...Object.fromEntries(FILTERS.map((key) => [key, flags[key]])),
    correlation_id: correlationId,
    authorized: flags.denied ? false : undefined,
    would_stop: flags.wouldStop,
  };
  const order = flags.order ?? ((correlationId ?? flags.after) ? 'oldest' : 'newest');
  const cursor = order === 'oldest' ? 'after' : 'before';

  return withApi(flags, {}, async (api) => {
    if (typeof flags.wouldStop === 'string') await warnOfUnknownRule(api, flags.wouldStop);
    if (flags.count) {
      return show(flags, await api.get<AuditCount>('/admin/audit/count', filter), (found) => line(`${found.count}`));
    }
    if (flags.byTool) return show(flags, await api.get<ToolCounts>('/admin/tool-counts', filter), printToolCounts);
    if (flags.calls) {
      const page = await readCalls(api, filter, limit, PAGE);
      return flags.csv ? void process.stdout.write(csvOfCalls(page.calls)) : show(flags, page, printCalls);
    }
    const rows = await readRows(api, { ...filter, order }, cursor, limit);
    if (flags.csv) return void process.stdout.write(csvOfRows(rows));
    const trace =
      correlationId && rows.length > 0
        ? await api.get<CallTrace>(`/admin/calls/${encodeURIComponent(correlationId)}`)
        : undefined;
    const explained = rows.map((row) => trace?.steps.find(({ seq }) => seq === row.seq) ?? row);
    const nameOf = await namesFor(
      api,
      rows.map((row) => row.agent_id),
    );
    const named = rows.map((row) => ({ ...row, agent_id: nameOf(row.agent_id) }));
    show(flags, explained, () => {
      if (rows.length === 0) return line('No row matches.');
      table(['SEQ', 'TIME', 'AGENT', 'EVENT', 'SUBJECT', 'RESULT', 'CORRELATION ID', 'DETAIL'], named.map(cellsOf));
      if (flags.wouldStop) printStopped(named);
      if (rows.length === limit) line(`For the next rows, add --${cursor} ${rows.at(-1)?.seq}`, 'dim');
      if (trace) printTrace(trace);
    });
  });
}

/** An empty answer would otherwise read as "this rule stops nobody". It may be an earlier rule, so the search goes on. */
async function warnOfUnknownRule(api: Api, name: string): Promise<void> {
  const { workspaces } = await api.get<PolicyInForce>('/admin/policy');
  if (name === 'true' || workspaces.some(({ rules }) => rules.some((rule) => rule.name === name))) return;
  console.error(printable(`No rule in force is named ${name}. Check the spelling.`));
}

async function readRows(api: Api, query: Query, cursor: 'after' | 'before', limit: number): Promise<Entry[]> {
  const rows: Entry[] = [];
  for (;;) {
    const wanted = Math.min(PAGE, limit - rows.length);
    const from = rows.at(-1)?.seq ?? query[cursor];
    const page = await api.get<AuditPage>('/admin/audit', { ...query, [cursor]: from, limit: wanted });
    rows.push(...page);
    if (page.length < wanted || rows.length === limit) return rows;
  }
}

function cellsOf({ policy_decision: facts, ...row }: Entry): (string | number | null | undefined)[] {
  const subject = asString(facts.tool ?? facts.target ?? facts.server);
  // Only a sum of refusals counts calls. Other rows count other things, such as changed tools.
  const verdict = facts.verdict && facts.count ? `${facts.verdict} × ${facts.count}` : facts.verdict;
  const result = facts.would ? `would ${facts.would}` : asString(verdict ?? facts.outcome);
  const rules = asArray(facts.observed_rules).join(', ');
  const revisions = facts.outcome && `${facts.client_revision} → ${facts.upstream_revision ?? 'none'}`;
  const detail = row.problem || rules || asString(revisions) || row.reasoning;
  return [
    row.seq,
    time(row.timestamp),
    row.agent_id,
    asString(facts.event),
    subject,
    result,
    row.correlation_id,
    detail,
  ];
}

function printStopped(rows: Entry[]): void {
  const calls = new Map<string, number>();
  for (const { agent_id: agent } of rows) calls.set(agent, (calls.get(agent) ?? 0) + 1);
  heading('In these rows, enforcement would have stopped:');
  for (const [agent, amount] of [...calls].sort((a, b) => b[1] - a[1])) line(`  ${agent}: ${count(amount, 'call')}`);
}
