// Which clients have moved to the new revision, and which clients and servers have not.
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { MigrationClient, MigrationServer } from '../../src/operator/api.js';
import { isModern } from '../../src/protocol/revisions.js';
import { number, plural } from '../lib/format.js';
import { callsLink, linkTo } from '../lib/route.js';
import { Blockable } from '../parts/block.js';
import { Choices } from '../parts/fields.js';
import { Card, type Column, Listing } from '../parts/layout.js';
import { Ago, Badge, Opener, Revision } from '../parts/marks.js';
import { Empty } from '../parts/states.js';
import { Name } from '../parts/text.js';
import { CLIENT_STATUS, Revisions } from './products.js';
import { ServerStatus, transportOf } from './servers.js';

const CLIENTS_SHOWN = 10;
const LISTS = { left: 'Left', moved: 'Moved' };
const KINDS = { unselected: 'None', server_execution: 'Server execution', decision: 'Decision', control: '–' };

export function isClientLeft({ needsMove }: MigrationClient): boolean {
  return needsMove;
}

/** One that has never answered counts, since nothing shows that it has moved. */
export function isServerLeft({ revision }: MigrationServer): boolean {
  return !isModern(revision);
}

const CLIENTS: Column<MigrationClient>[] = [
  {
    title: 'Client',
    cell: ({ client, version, agent }) => (
      <Opener href={callsLink({ agent })} name={`${client} ${version ?? ''}`.trim()} />
    ),
  },
  { title: 'Status', cell: ({ status }) => <Badge status={CLIENT_STATUS[status]} /> },
  { title: 'Agent', class: 'detail', cell: ({ agent }) => <Blockable kind="agent" name={agent} /> },
  {
    title: 'User-Agent',
    class: 'muted wider',
    cell: ({ userAgents }) => <Name value={userAgents.join(', ') || '–'} />,
  },
  {
    title: 'Revisions',
    class: 'detail',
    cell: ({ revisions }) => (
      <Revisions of={revisions.filter(({ active }) => active).map(({ revision }) => revision)} />
    ),
  },
  { title: 'Selector', class: 'muted wider', cell: ({ kind }) => KINDS[kind] },
  {
    title: 'Deprecated',
    class: 'muted wider',
    cell: ({ deprecatedFeatures }) => <Name value={deprecatedFeatures.join(', ') || '–'} />,
  },
  { title: 'Calls', class: 'number detail labelled', cell: ({ callsInPeriod }) => number(callsInPeriod) },
  { title: 'Last seen', class: 'number muted wide', cell: ({ lastSeen }) => <Ago time={lastSeen} /> },
];

const SERVERS: Column<MigrationServer>[] = [
  { title: 'Server', cell: ({ id }) => <Opener href={linkTo('servers', id)} name={id} /> },
  { title: 'Still on', cell: ({ revision }) => <Revision value={revision} /> },
  { title: 'Transport', class: 'wide', cell: transportOf },
  { title: 'Health', class: 'wide', cell: (server) => <ServerStatus server={server} /> },
  {
    title: 'Sunset',
    class: 'number wide',
    cell: ({ daysToSunset: days }) => (days === null ? '–' : days > 0 ? `in ${plural(days, 'day')}` : 'Passed'),
  },
];

export function Clients({ clients, period }: { clients: MigrationClient[]; period: string }): VNode {
  const [list, setList] = useState('left');
  const [showsAll, setShowsAll] = useState(false);
  const listed = clients
    .filter((client) => (list === 'left' ? isClientLeft(client) : client.active && client.status === 'moved'))
    .sort((a, b) => b.callsInPeriod - a.callsInPeriod);
  return (
    <Card title="Clients" aside={<Choices label="Clients that are" options={LISTS} value={list} onChange={setList} />}>
      {listed.length > 0 ? (
        <Listing
          rows={showsAll ? listed : listed.slice(0, CLIENTS_SHOWN)}
          columns={CLIENTS}
          keyOf={({ workspace, agent, client }) => JSON.stringify([workspace, agent, client])}
        />
      ) : (
        <Empty icon={list === 'left' ? 'check' : 'migration'} title="None">
          No client seen in {period} {list === 'left' ? 'is left on an older revision' : 'has moved'}.
        </Empty>
      )}
      {listed.length > CLIENTS_SHOWN && (
        <div class="more row">
          <button type="button" aria-expanded={showsAll} onClick={() => setShowsAll(!showsAll)}>
            {showsAll ? `Show the busiest ${CLIENTS_SHOWN}` : `Show all ${plural(listed.length, 'client')}`}
          </button>
        </div>
      )}
    </Card>
  );
}

export function ServersLeft({ servers }: { servers: MigrationServer[] }): VNode | null {
  const left = servers.filter(isServerLeft);
  if (left.length === 0) return null;
  return (
    <Card title="Servers left">
      <Listing rows={left} columns={SERVERS} keyOf={({ id }) => id} />
    </Card>
  );
}
