import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { AgentView } from '../../src/operator/api.js';
import { printable } from '../../src/util/printable.js';
import { number, plural } from '../lib/format.js';
import { useLoad } from '../lib/load.js';
import { useMay } from '../lib/role.js';
import { callsLink, setQuery } from '../lib/route.js';
import { BlockButton } from '../parts/block.js';
import { Choices, Select } from '../parts/fields.js';
import { Card, type Column, Listing, Page } from '../parts/layout.js';
import { Ago, Badge, Opener, Revision, type Status } from '../parts/marks.js';
import { Empty, Loaded, Notice } from '../parts/states.js';
import { Name, Text } from '../parts/text.js';
import { AgentDialog, type Change } from './agent-dialog.js';

const AGENTS_SHOWN = 500;
const VIEWS = { '': 'Current', revoked: 'Revoked' };
const SOURCES = { file: 'In the file', store: 'Added', oauth: 'OAuth' };
const STATUSES: Record<AgentView['status'], Status> = {
  active: ['Active', 'good'],
  expired: ['Expired', 'warn'],
  broken: ['Broken', 'bad'],
  revoked: ['Revoked', 'neutral'],
};

const COLUMNS: Column<AgentView>[] = [
  {
    title: 'Agent',
    cell: ({ name, displayName, source }) => (
      <>
        <Opener href={callsLink({ agent: name })} name={displayName ?? name} />
        <div class="muted small">{SOURCES[source]}</div>
      </>
    ),
  },
  { title: 'Status', cell: (agent) => <Standing agent={agent} /> },
  { title: 'Workspace', class: 'wider', cell: ({ workspace }) => <Name value={workspace ?? '–'} /> },
  {
    title: 'Client and revision',
    class: 'wider',
    cell: ({ client, revision }) => (
      <>
        {client && <Name value={client} />}
        <Revision value={revision} />
      </>
    ),
  },
  { title: 'Last used', class: 'muted wide', cell: ({ lastUsedAt }) => (lastUsedAt ? <Ago time={lastUsedAt} /> : '–') },
];

export function AgentsPage({ query }: { query: URLSearchParams }): VNode {
  const agents = useLoad<AgentView[]>('admin/agents', 5000);
  const mayChange = useMay('POST /admin/agents');
  const [change, setChange] = useState<Change>();
  const { find = '', workspace = '', view = '' } = Object.fromEntries(query);
  const workspaces = [...new Set(agents.data?.flatMap((agent) => agent.workspace ?? []))].sort();
  const isSought = (agent: AgentView): boolean =>
    (agent.status === 'revoked') === (view === 'revoked') &&
    (!workspace || agent.workspace === workspace) &&
    `${agent.displayName ?? ''} ${agent.name}`.toLowerCase().includes(find.trim().toLowerCase());
  const actions: Column<AgentView> = {
    title: 'Actions',
    class: 'number',
    cell: (agent) => <Actions agent={agent} onChoose={setChange} />,
  };
  const addButton = (
    <button type="button" class="primary" onClick={() => setChange({ kind: 'add' })}>
      Add an agent
    </button>
  );

  return (
    <Page
      title="Agents"
      about="Who may call, with which client, and when they last did."
      actions={mayChange && addButton}
    >
      <div class="row filters">
        <input
          type="search"
          aria-label="Name or address"
          placeholder="Name or address"
          defaultValue={find}
          onInput={(event) => setQuery({ find: event.currentTarget.value })}
        />
        <Select
          label="Workspace"
          any="All workspaces"
          options={workspaces}
          value={workspace}
          onChange={(value) => setQuery({ workspace: value })}
        />
        <Choices label="Show" options={VIEWS} value={view} onChange={(value) => setQuery({ view: value })} />
      </div>
      <Loaded from={agents}>
        {(all) => (
          <Found
            agents={all.filter(isSought)}
            total={all.length}
            columns={mayChange ? [...COLUMNS, actions] : COLUMNS}
          />
        )}
      </Loaded>
      {change && <AgentDialog change={change} workspaces={workspaces} onClose={() => setChange(undefined)} />}
    </Page>
  );
}

function Found({
  agents,
  total,
  columns,
}: {
  agents: AgentView[];
  total: number;
  columns: Column<AgentView>[];
}): VNode {
  if (agents.length === 0) {
    return (
      <Card>
        <Empty icon="agents" title={total === 0 ? 'No agents' : 'No agent matches'}>
          {total === 0
            ? 'An agent is listed once it is added, is in the settings file, or has signed in.'
            : 'Change the filters.'}
        </Empty>
      </Card>
    );
  }
  const problems = agents.flatMap(({ problem }) => problem ?? []);
  const cut = agents.length > AGENTS_SHOWN && (
    <span class="muted small">The first {number(AGENTS_SHOWN)} are shown.</span>
  );
  return (
    <>
      {problems[0] && (
        <Notice tone="bad">
          Refused for no longer fitting the settings: {plural(problems.length, 'agent')}. <Text value={problems[0]} />
        </Notice>
      )}
      <Card title={plural(agents.length, 'agent')} aside={cut}>
        <div class="agents">
          <Listing rows={agents.slice(0, AGENTS_SHOWN)} columns={columns} keyOf={({ name }) => name} />
        </div>
      </Card>
    </>
  );
}

function Standing({ agent: { status, expiresAt } }: { agent: AgentView }): VNode {
  return (
    <>
      <Badge status={STATUSES[status]} />
      {status === 'active' && expiresAt && (
        <div class="muted small wide">
          ends <Ago time={expiresAt} />
        </div>
      )}
    </>
  );
}

function Actions({ agent, onChoose }: { agent: AgentView; onChoose(change: Change): void }): VNode {
  const { name, displayName, source, status } = agent;
  const isRevoked = status === 'revoked';
  const button = (kind: Exclude<Change['kind'], 'add'>, label: string): VNode => (
    <button
      type="button"
      class="quiet"
      aria-label={`${label}: ${printable(displayName ?? name)}`}
      onClick={() => onChoose({ kind, agent })}
    >
      {label}
    </button>
  );
  return (
    <span class="agent-actions">
      {source === 'store' && !isRevoked && button('rotate', 'Rotate')}
      {source !== 'file' && !isRevoked && button('revoke', 'Revoke')}
      {source === 'oauth' && isRevoked && button('restore', 'Restore')}
      {!isRevoked && <BlockButton kind="agent" name={name} compact />}
    </span>
  );
}
