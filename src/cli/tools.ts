// `isthmus tools list` and `tools search`.
import { Command } from 'commander';
import type { Cost, FoundTools, ToolReport } from '../operator/api.js';
import { asString } from '../protocol/json.js';
import { summaryOf } from '../util/summary.js';
import { type Query, withApi } from './access/api.js';
import { examples, type OperatorFlags, operatorCommand } from './options.js';
import { count, heading, line, show, table, time } from './print.js';

type Flags = OperatorFlags & { agent?: string; workspace?: string; toolset?: string; since?: string; limit?: string };

const LIST_EXAMPLE = 'tools list --agent ci --since 30d';
const SEARCH_EXAMPLE = 'tools search open a pull request --agent ci';
const SUMMARY_LENGTH = 90;

export function toolsCommand(): Command {
  return new Command('tools')
    .description("see what tools cost in a model's context, and try a search")
    .addHelpText('after', examples(LIST_EXAMPLE, SEARCH_EXAMPLE))
    .addCommand(
      viewingCommand('list')
        .description('show the estimated tokens and the calls of each tool, server and toolset')
        .option('--since <time>', 'count calls from this date, time or span back (default: 7d)')
        .addHelpText('after', examples(LIST_EXAMPLE))
        .action(list),
    )
    .addCommand(
      viewingCommand('search')
        .description("show what a model's search would get; --json has the whole definitions")
        .argument('<query...>', 'what the tool should do')
        .option('--limit <count>', 'at most this many tools (default: 5)')
        .addHelpText('after', examples(SEARCH_EXAMPLE))
        .action(search),
    );
}

function viewingCommand(name: string): Command {
  return operatorCommand(name)
    .option('--agent <name>', 'as this agent sees them')
    .option('--workspace <name>', 'in this workspace')
    .option('--toolset <name>', 'as they are at /mcp/toolsets/<name>');
}

function ask<Answer>(flags: Flags, path: string, query: Query): Promise<Answer> {
  const { agent, workspace, toolset } = flags;
  const needs = { servers: 'all', trial: 'without a store' } as const;
  return withApi(flags, needs, (api) => api.get<Answer>(path, { agent, workspace, toolset, ...query }));
}

async function list(flags: Flags): Promise<void> {
  show(flags, await ask<ToolReport>(flags, '/admin/tools', { since: flags.since }), printReport);
}

async function search(words: string[], flags: Flags): Promise<void> {
  const found = await ask<FoundTools>(flags, '/admin/tools/search', { query: words.join(' '), limit: flags.limit });
  show(flags, found, ({ agent, tools, tokens, warnings }) => {
    for (const warning of warnings) line(warning, 'yellow');
    if (tools.length === 0) return line(`No tool that ${agent} may call matches.`);
    table(
      ['TOOL', 'DESCRIPTION'],
      tools.map(({ name, description }) => [String(name), summaryOf(asString(description) ?? '', SUMMARY_LENGTH)]),
    );
    line(`${agent} would get ${sizeOf({ tools: tools.length, tokens })}.`, 'dim');
  });
}

function printReport({ since, total, sees, used, tools, servers, toolsets, warnings }: ToolReport): void {
  table(
    ['TOOL', 'TOKENS', 'CALLS', 'REFUSED', ...(sees ? ['SEEN'] : [])],
    tools.map(({ name, tokens, calls, refused, seen }) => [name, tokens, calls, refused, ...(sees ? [seen] : [])]),
  );
  for (const [title, rows] of Object.entries({ SERVER: servers, TOOLSET: toolsets })) {
    if (rows.length === 0) continue;
    line();
    table(
      [title, 'TOOLS', 'TOKENS', 'CALLS'],
      rows.map((row) => [row.name, row.tools, row.tokens, row.calls]),
    );
  }
  line();
  line(`In all: ${sizeOf(total)}, and ${count(total.calls, 'call')} since ${time(since)}.`);
  if (sees) {
    const rest = sees.discovery === 'search' ? ', and searches for the rest' : '';
    line(`The list of ${sees.agent} has ${sizeOf(sees)}${rest}.`);
  }
  for (const warning of warnings) line(warning, 'yellow');
  if (!used) return;
  heading(`Really used: ${sizeOf(used)}. As a toolset for the settings:`);
  for (const text of used.yaml.trimEnd().split('\n')) line(text);
}

function sizeOf({ tools, tokens }: Pick<Cost, 'tools' | 'tokens'>): string {
  return `${count(tools, 'tool')}, about ${count(tokens, 'token')}`;
}
