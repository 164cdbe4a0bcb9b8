// Adds, rotates, revokes or restores an agent. A new key stays in the dialog until it is closed, and is kept nowhere else.
import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { AgentKey, AgentView } from '../../src/operator/api.js';
import type { JsonObject } from '../../src/protocol/json.js';
import { Refused, request } from '../lib/client.js';
import { useAction } from '../lib/load.js';
import { Suggestions } from '../parts/fields.js';
import { Ago } from '../parts/marks.js';
import { Failure, Notice } from '../parts/states.js';
import { Text } from '../parts/text.js';

export type Change = { kind: 'add'; agent?: undefined } | { kind: 'rotate' | 'revoke' | 'restore'; agent: AgentView };

type Field = { name: string; label: string; hint: string };

const REASON: Field = { name: 'reason', label: 'Reason', hint: 'Optional. The ledger gets it.' };
const FORMS: Record<Change['kind'], { verb: string; effect: string; fields: Field[] }> = {
  add: {
    verb: 'Add',
    effect: 'It gets a key, which works at once.',
    fields: [
      { name: 'name', label: 'Name', hint: 'As policy and the ledger will know it' },
      { name: 'workspace', label: 'Workspace', hint: 'The default one' },
      { name: 'groups', label: 'Groups', hint: 'Optional, with commas between them' },
      { name: 'expires', label: 'Expires', hint: 'Never. Or 90d, or a date' },
    ],
  },
  rotate: {
    verb: 'Rotate',
    effect: 'It gets a new key. The old one stops, with the calls and streams that came with it.',
    fields: [
      { name: 'grace', label: 'Old key works for', hint: 'No longer. Or a span, such as 1h' },
      { name: 'expires', label: 'New key expires', hint: 'As before. Or 90d, a date, or never' },
    ],
  },
  revoke: {
    verb: 'Revoke',
    effect: 'It is refused from now on. Its streams, calls and reviews end, and its logins to servers are deleted.',
    fields: [REASON],
  },
  restore: { verb: 'Restore', effect: 'Their tokens work again. They log in to servers anew.', fields: [REASON] },
};

export function AgentDialog(props: { change: Change; workspaces: string[]; onClose(): void }): VNode {
  const { change, workspaces, onClose } = props;
  const { kind, agent } = change;
  const { verb, effect, fields } = FORMS[kind];
  const dialog = useRef<HTMLDialogElement>(null);
  const [made, setMade] = useState<AgentKey>();
  const action = useAction();
  const mustConfirm = action.error instanceof Refused && action.error.code === 'confirmation_required';
  useEffect(() => dialog.current?.showModal(), []);
  const close = (): void => dialog.current?.close();

  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    const body = {
      ...bodyOf(new FormData(event.currentTarget as HTMLFormElement)),
      ...(mustConfirm && { confirm: true }),
    };
    const path = agent ? `admin/agents/${encodeURIComponent(agent.name)}/${kind}` : 'admin/agents';
    action.run(async () => {
      const answer = await request<AgentKey | { name: string }>(path, { body });
      if ('key' in answer) setMade(answer);
      else close();
    });
  };
  // Closed while the answer is on its way, it would lose the only sight of a key.
  const holdOpen = (event: Event): void => void (action.busy && event.preventDefault());

  return (
    <dialog class="card agent" ref={dialog} aria-label={`${verb} an agent`} onCancel={holdOpen} onClose={onClose}>
      {made ? (
        <NewKey made={made} onDone={close} />
      ) : (
        <form class="stack" onSubmit={submit}>
          <h2>
            {verb} {agent ? <Text value={agent.displayName ?? agent.name} /> : 'an agent'}
          </h2>
          <p class="muted">{effect}</p>
          {mustConfirm ? (
            <Notice tone="warn">
              This gateway lets anyone call. Its first agent locks out every caller without a key, for good.
            </Notice>
          ) : (
            <Failure of={action.error} />
          )}
          {fields.map(({ name, label, hint }) => (
            <label key={name} class="field">
              <span>{label}</span>
              <input
                name={name}
                placeholder={hint}
                list={`agent-${name}`}
                required={name === 'name'}
                autocomplete="off"
                spellcheck={false}
              />
            </label>
          ))}
          <Suggestions id="agent-workspace" of={workspaces} />
          <div class="row">
            <button
              type="submit"
              class={kind === 'revoke' || mustConfirm ? 'danger' : 'primary'}
              disabled={action.busy}
            >
              {mustConfirm ? 'Add, and lock them out' : verb}
            </button>
            <button type="button" disabled={action.busy} onClick={close}>
              Cancel
            </button>
          </div>
        </form>
      )}
    </dialog>
  );
}

function NewKey({ made: { name, key, expiresAt }, onDone }: { made: AgentKey; onDone(): void }): VNode {
  const field = useRef<HTMLTextAreaElement>(null);
  const [isCopied, setCopied] = useState(false);
  useEffect(() => {
    field.current?.focus();
    field.current?.select();
  }, []);
  return (
    <div class="stack">
      <h2>
        The key of <Text value={name} />
      </h2>
      <p class="muted">
        Copy it now: it is not shown again. It{' '}
        {expiresAt ? ['expires ', <Ago key="end" time={expiresAt} />] : 'never expires'}.
      </p>
      <textarea ref={field} class="mono" aria-label="Key" rows={2} readOnly value={key} />
      <div class="row">
        {isSecureContext && (
          <button
            type="button"
            class="primary"
            onClick={() => navigator.clipboard.writeText(key).then(() => setCopied(true))}
          >
            {isCopied ? 'Copied' : 'Copy'}
          </button>
        )}
        <button type="button" onClick={onDone}>
          Done
        </button>
      </div>
    </div>
  );
}

/** Without the fields that were left empty. */
function bodyOf(form: FormData): JsonObject {
  const body: JsonObject = {};
  form.forEach((value, name) => {
    const text = String(value).trim();
    if (text) body[name] = name === 'groups' ? text.split(/\s*,\s*/).filter(Boolean) : text;
  });
  return body;
}
