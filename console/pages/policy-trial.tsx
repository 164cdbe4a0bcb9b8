// Asks what policy would say to a call, without making it.
import type { VNode } from 'preact';
import { useId, useState } from 'preact/hooks';
import type { Action } from '../../src/config/settings.js';
import type { PolicyAnswer, PolicyQuestion, Server, WorkspacePolicy } from '../../src/operator/api.js';
import { isObject, type JsonObject, parseUntrustedJson } from '../../src/protocol/json.js';
import { request } from '../lib/client.js';
import { useAction } from '../lib/load.js';
import { Blockable } from '../parts/block.js';
import { Choices, Suggestions } from '../parts/fields.js';
import { Card, Facts } from '../parts/layout.js';
import { Badge, type Status } from '../parts/marks.js';
import { Failure, Notice } from '../parts/states.js';
import { Text } from '../parts/text.js';

type Kind = NonNullable<PolicyQuestion['kind']>;

export const ACTIONS: Record<Action, Status> = {
  allow: ['Allow', 'good'],
  review: ['Review', 'warn'],
  deny: ['Deny', 'bad'],
};
const KINDS: Record<Kind, string> = { tool: 'Tool', prompt: 'Prompt', resource: 'Resource' };
const EXAMPLES: Record<Kind, string> = { tool: 'serverId__name', prompt: 'serverId__name', resource: 'serverId+URI' };
const VERDICTS: Record<Action, string> = { allow: 'allow it', review: 'hold it for review', deny: 'deny it' };
const MAX_NESTING = 1000;

export function Trial({ workspace, servers }: { workspace?: WorkspacePolicy; servers: Server[] }): VNode {
  const [kind, setKind] = useState<Kind>('tool');
  const [answer, setAnswer] = useState<PolicyAnswer & { kind: Kind }>();
  const action = useAction();
  const [tools, agents] = [useId(), useId()];
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    const form = new FormData(event.currentTarget as HTMLFormElement);
    const typed = (name: string): string => String(form.get(name)).trim();
    const agent = typed('agent') || undefined;
    setAnswer(undefined);
    action.run(async () => {
      const body: PolicyQuestion = {
        kind,
        tool: typed('tool'),
        arguments: argumentsOf(typed('arguments') || '{}'),
        agent,
        workspace: workspace?.name,
        groups: typed('groups')
          .split(/\s*,\s*/)
          .filter(Boolean),
      };
      setAnswer({ ...(await request<PolicyAnswer>('admin/policy/test', { body })), kind });
    });
  };
  const own = servers.filter(({ workspaces }) => workspace && workspaces.includes(workspace.name));
  const names = kind === 'tool' ? own.flatMap((server) => server.tools.map(({ canonical }) => canonical)) : [];
  return (
    <Card title="Try a call" padded>
      <form class="stack" onSubmit={submit} onInput={() => setAnswer(undefined)}>
        <Choices label="Kind" options={KINDS} value={kind} onChange={(value) => setKind(value as Kind)} />
        <label class="field">
          <span>{KINDS[kind]}</span>
          <input name="tool" class="mono" list={tools} placeholder={EXAMPLES[kind]} spellcheck={false} required />
        </label>
        <Suggestions id={tools} of={names} />
        <label class="field">
          <span>Arguments</span>
          <textarea name="arguments" class="mono" rows={2} placeholder='{"amount": 5000}' spellcheck={false} />
        </label>
        <div class="pair">
          <label class="field">
            <span>Agent</span>
            <input name="agent" list={agents} placeholder="anonymous" spellcheck={false} />
          </label>
          <label class="field">
            <span>Groups</span>
            <input name="groups" placeholder="Of a token's holder" spellcheck={false} />
          </label>
        </div>
        <Suggestions id={agents} of={workspace?.agents ?? []} />
        <div class="row">
          <button type="submit" class="primary">
            Try it
          </button>
          <span class="muted small">Nothing is sent. Scans and limits are not applied.</span>
        </div>
      </form>
      <Failure of={action.error} />
      {answer && <Answer answer={answer} />}
    </Card>
  );
}

function Answer({ answer }: { answer: PolicyAnswer & { kind: Kind } }): VNode {
  const { kind, action, mode, rules, tool, server, agent, workspace, blocked, note } = answer;
  return (
    <>
      {blocked && <Failure of={{ message: `A block refuses this call, whatever the rules say. ${blocked}` }} />}
      <Notice tone={ACTIONS[action][1]}>
        <strong>Policy would {VERDICTS[action]}.</strong>{' '}
        {mode === 'observe' && action !== 'allow' && 'Observe mode lets it through. '}
        {!rules.some((rule) => rule.mode === 'enforce') && 'No enforced rule matches, so the default applies. '}
        {server === null && 'No server lists this name, so check its spelling. '}
        {note}
      </Notice>
      {rules.map(({ name, action, mode, reason, error }, index) => (
        <div key={index}>
          <Badge status={ACTIONS[action]} /> {mode === 'observe' && <Badge status={['Observed', 'info']} />}{' '}
          <strong>
            <Text value={name} />
          </strong>
          <p class="muted">
            <Text value={error ? `${reason} It applies because its condition failed: ${error}` : reason} />
          </p>
        </div>
      ))}
      <Facts
        of={{
          'Judged as': kind === 'tool' ? <Blockable kind="tool" name={tool} /> : tool,
          For: <Blockable kind="agent" name={agent} />,
          In: workspace,
        }}
      />
    </>
  );
}

function argumentsOf(text: string): JsonObject {
  try {
    const { value, duplicateKeys } = parseUntrustedJson(text, MAX_NESTING);
    if (isObject(value) && !duplicateKeys) return value;
  } catch {
    // The parser's words differ by browser.
  }
  throw new Error('The arguments must be a JSON object that names each key once, such as {"amount": 5000}.');
}
