import { Command, Option } from 'commander';
import type { PolicyAnswer, PolicyQuestion } from '../operator/api.js';
import { messageOf } from '../protocol/errors.js';
import { isObject, type JsonObject, parseUntrustedJson } from '../protocol/json.js';
import { MODERN, REVISIONS } from '../protocol/revisions.js';
import { withApi } from './access/api.js';
import { CommandError } from './exit.js';
import { examples, type OperatorFlags, operatorCommand } from './options.js';
import { fields, line, show, table } from './print.js';

type Flags = OperatorFlags &
  Pick<PolicyQuestion, 'kind' | 'agent' | 'workspace' | 'revision'> & {
    args: string;
    group?: string[];
    expect?: string;
  };

const MAX_NESTING = 1000;
const EXAMPLES = examples(`policy test bank__wire_transfer --args '{"amount":5000}' --agent ci --config isthmus.yaml`);

const NOTES = `
Without --url it runs on a scratch database, as "isthmus check" does, so a
draft of the settings can be tried safely.`;

export function policyCommand(): Command {
  const expect = new Option('--expect <verdict>', 'exit with 1 on any other verdict').choices([
    'allow',
    'review',
    'deny',
  ]);
  return new Command('policy')
    .description('try the policy out')
    .addHelpText('after', EXAMPLES)
    .addCommand(
      operatorCommand('test')
        .description('show the verdict and the matching rules for a call, without making it')
        .argument('<tool>', 'as serverId__name, or as clients see it')
        .addOption(
          new Option('--kind <kind>', 'what the name is of (default: tool)').choices(['tool', 'prompt', 'resource']),
        )
        .option('--args <json>', 'its arguments', '{}')
        .option('--agent <name>', 'who calls (default: anonymous)')
        .option('--workspace <name>', 'the workspace of an agent that is not configured')
        .option('--group <name>', 'a group of such an agent; repeat it for more', collect)
        .addOption(new Option('--revision <date>', "the client's revision").choices(REVISIONS).default(MODERN))
        .addOption(expect)
        .addHelpText('after', NOTES)
        .addHelpText('after', EXAMPLES)
        .action(test),
    );
}

function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

async function test(tool: string, flags: Flags): Promise<void> {
  const { kind, agent, workspace, group: groups, revision, expect } = flags;
  const question: PolicyQuestion = {
    kind,
    tool,
    arguments: argumentsOf(flags.args),
    agent,
    workspace,
    groups,
    revision,
  };
  // Given a workspace or groups, the agent is a made-up one.
  const needs = { servers: 'all', trial: true, agent: workspace || groups ? undefined : agent } as const;
  const answer = await withApi(flags, needs, (api) => api.post<PolicyAnswer>('/admin/policy/test', question));
  show(flags, answer, printAnswer);
  if (expect && answer.action !== expect) {
    throw new CommandError('failed', `The verdict is ${answer.action}, not ${expect}.`);
  }
}

function argumentsOf(text: string): JsonObject {
  try {
    const { value, duplicateKeys } = parseUntrustedJson(text, MAX_NESTING);
    if (duplicateKeys) throw new Error('It names a key twice');
    if (!isObject(value)) throw new Error('This is another kind of value');
    return value;
  } catch (error) {
    throw new CommandError('misuse', `--args must be a JSON object, such as '{"amount":5000}'. ${messageOf(error)}.`);
  }
}

function printAnswer({
  action,
  mode,
  tool,
  server,
  agent,
  workspace,
  rules,
  policyDigest,
  blocked,
  note,
}: PolicyAnswer): void {
  fields({
    Verdict: mode === 'observe' && action !== 'allow' ? `${action}, but observe mode lets it through` : action,
    Note: note,
    Tool: server === null ? `${tool} (no server of this workspace lists it)` : tool,
    Blocked: blocked,
    Agent: agent,
    Workspace: workspace,
    Policy: policyDigest,
  });
  line();
  if (rules.length === 0) line('No rule matches, so the default applies.');
  else {
    table(
      ['RULE', 'ACTION', 'MODE', 'REASON'],
      rules.map((rule) => [rule.name, rule.action, rule.mode, rule.reason]),
    );
  }
  for (const { name, error } of rules) if (error) line(`The condition of ${name} failed: ${error}`, 'yellow');
}
