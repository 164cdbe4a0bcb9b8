// `isthmus block`, `unblock` and `blocks`.
import { Argument, type Command } from 'commander';
import { closest } from '../config/spelling.js';
import type { BlockRequest, BlockView, NewBlock, ToolCounts } from '../operator/api.js';
import { globMatcher } from '../util/glob.js';
import { shellWord } from '../util/shell.js';
import { type Api, urlOf, withApi } from './access/api.js';
import { examples, type OperatorFlags, operatorCommand } from './options.js';
import { namesFor } from './people.js';
import { count, line, show, table, time } from './print.js';

type Kind = BlockRequest['kind'];
type Flags = OperatorFlags & { reason?: string; for?: string; workspace?: string };

export function blockCommand(): Command {
  return namingCommand('block')
    .description('stop a tool, an agent or a server at once, calls under way included')
    .option('--reason <text>', 'why; callers hear it')
    .option('--for <span>', 'end it after this long, such as 30m or 7d (default: when it is lifted)')
    .option('--workspace <name>', 'only in this workspace (default: in all of yours)')
    .addHelpText('after', examples(`block tool 'crm__delete_*' --reason "incident 212" --for 1h`, 'block agent ci'))
    .action(block);
}

export function unblockCommand(): Command {
  return namingCommand('unblock')
    .description('lift a block, named as it was made')
    .option('--reason <text>', 'why, for the ledger')
    .option('--workspace <name>', 'only the block in this workspace')
    .addHelpText('after', examples(`unblock tool 'crm__delete_*'`))
    .action(unblock);
}

export function blocksCommand(): Command {
  return operatorCommand('blocks')
    .description('list the blocks in force')
    .addHelpText('after', examples('blocks --json'))
    .action(list);
}

function namingCommand(name: string): Command {
  return operatorCommand(name)
    .addArgument(new Argument('<kind>', 'what the name is of').choices(['tool', 'agent', 'server']))
    .argument('<name>', 'a name, or a quoted glob with * and ?; a tool is serverId__name, or as clients see it');
}

function block(kind: Kind, name: string, flags: Flags): Promise<void> {
  const body: BlockRequest = { kind, name, reason: flags.reason, for: flags.for, workspace: flags.workspace };
  return withApi(flags, {}, async (api) => {
    const added = await api.post<NewBlock[]>('/admin/blocks', body);
    show(flags, added, () => {
      for (const each of added)
        line(`Blocked the ${describe(each)}, until ${each.endsAt ? time(each.endsAt) : 'lifted'}.`);
    });
    if (flags.json) return;
    const matches = new Set(added.flatMap((each) => each.matches));
    if (matches.size > 0) line(`It covers ${count(matches.size, kind)} known today.`);
    else if (kind === 'agent' || urlOf(flags))
      line(`No ${kind} known today has such a name. Check the spelling.`, 'yellow');
    else await compareWithCalls(api, kind, name);
    line(`To lift it: isthmus unblock ${kind} ${shellWord(name)}`, 'dim');
  });
}

/** On a data folder no server is loaded, since that would keep the block waiting. But the ledger has their names. */
async function compareWithCalls(api: Api, kind: 'tool' | 'server', name: string): Promise<void> {
  const { tools } = await api.get<ToolCounts>('/admin/tool-counts');
  const called = [...new Set(tools.flatMap((each) => each[kind] ?? []))];
  const covered = called.filter(globMatcher([name]));
  if (covered.length > 0) return line(`It covers ${count(covered.length, kind)} called in the last day.`);
  const meant = called.find(globMatcher([`*__${name}`])) ?? closest(name, called);
  const advice = meant ? `Did you mean ${meant}?` : 'Check the spelling.';
  line(`No ${kind} of that name was called in the last day. ${advice}`, 'yellow');
}

async function unblock(kind: Kind, name: string, flags: Flags): Promise<void> {
  const body = { kind, name, reason: flags.reason, workspace: flags.workspace };
  const lifted = await withApi(flags, {}, (api) => api.post<BlockView[]>('/admin/blocks/lift', body));
  show(flags, lifted, () => {
    for (const each of lifted) line(`Lifted the block on the ${describe(each)}.`);
  });
}

async function list(flags: OperatorFlags): Promise<void> {
  const [blocks, nameOf] = await withApi(flags, {}, async (api) => {
    const found = await api.get<BlockView[]>('/admin/blocks');
    const ids = found.flatMap(({ name, operator }) => [name, operator]);
    return [found, await namesFor(api, ids)] as const;
  });
  show(flags, blocks, () => {
    if (blocks.length === 0) return line('Nothing is blocked.');
    table(
      ['KIND', 'NAME', 'WORKSPACE', 'SINCE', 'UNTIL', 'BY', 'REASON'],
      blocks.map((each) => {
        const { kind, name, workspace, createdAt, endsAt, operator, reason } = each;
        const until = endsAt ? time(endsAt) : '(no end)';
        return [kind, nameOf(name), workspace ?? '(all)', time(createdAt), until, nameOf(operator), reason];
      }),
    );
  });
}

function describe({ kind, name, workspace }: BlockView): string {
  return `${kind} ${name}${workspace === null ? '' : ` in the workspace ${workspace}`}`;
}
