import type { VNode } from 'preact';
import type { Server } from '../../src/operator/api.js';
import { number, plural } from '../lib/format.js';
import type { Loading } from '../lib/load.js';
import { Card, type Column, Listing, Page } from '../parts/layout.js';
import { Ago, Badge, Revision, type Status } from '../parts/marks.js';
import { SERVER_COLUMN } from '../parts/server-column.js';
import { Empty, Loaded } from '../parts/states.js';
import { Versions } from './versions.js';

const HEALTH: Record<Server['health'], Status> = {
  up: ['Up', 'good'],
  down: ['Down', 'bad'],
  waiting: ['Waiting for logins', 'info'],
  unknown: ['Not reached yet', 'neutral'],
};
const PINS: Partial<Record<Server['state'], Status>> = {
  quarantined: ['Quarantined', 'bad'],
  changed: ['Changed', 'warn'],
  staged: ['Staged', 'info'],
};
const TRANSPORTS = { stdio: 'stdio', 'streamable-http': 'Streamable HTTP', sse: 'SSE (deprecated)', unknown: '–' };

export function ServerStatus({
  server,
}: {
  server: Pick<Server, 'health' | 'state'> & { next?: Partial<Server> };
}): VNode {
  const { health, state, next } = server;
  const pins = PINS[state];
  return (
    <span class="badges">
      {pins && <Badge status={pins} />}
      {!(state === 'quarantined' && health !== 'down') && <Badge status={HEALTH[health]} />}
      {next && (
        <Badge status={['Candidate', next.state === 'quarantined' || next.health === 'down' ? 'bad' : 'info']} />
      )}
    </span>
  );
}

export function transportOf({ transport }: Pick<Server, 'transport'>): string {
  return TRANSPORTS[transport];
}

const COLUMNS: Column<Server>[] = [
  SERVER_COLUMN,
  { title: 'Health', cell: (server) => <ServerStatus server={server} /> },
  { title: 'Revision', class: 'wide', cell: ({ revision }) => <Revision value={revision} /> },
  { title: 'Transport', class: 'wide', cell: transportOf },
  {
    title: 'Problems',
    class: 'wider',
    cell: ({ problems: { length }, health }) =>
      length > 0 ? (
        <Badge status={[plural(length, 'problem'), health === 'down' ? 'bad' : 'warn']} />
      ) : (
        <span class="muted">–</span>
      ),
  },
  { title: 'Tools', class: 'number', cell: ({ tools }) => number(tools.length) },
  { title: 'Synced', class: 'number muted wider', cell: ({ syncedAt }) => (syncedAt ? <Ago time={syncedAt} /> : '–') },
];

export function ServersPage({ servers }: { servers: Loading<Server[]> }): VNode {
  return (
    <Page title="Servers" about="What stands behind the gateway, and whether it is still what was approved.">
      <Loaded from={servers}>
        {(all) => (
          <Card>
            {all.length > 0 ? (
              <Listing
                rows={all.toSorted((a, b) => urgency(b) - urgency(a))}
                columns={COLUMNS}
                keyOf={({ id }) => id}
              />
            ) : (
              <Empty icon="servers" title="No servers">
                Add one under <code>mcpServers</code> in the settings file. The gateway reads the change at once.
              </Empty>
            )}
          </Card>
        )}
      </Loaded>
      {servers.data?.some(({ transport }) => transport === 'stdio') && <Versions />}
    </Page>
  );
}

/** Whether calls to it fail, or those of its candidate's agents do. */
export function isFailing({ state, health, next }: Pick<Server, 'health' | 'state' | 'next'>): boolean {
  const isCanary = next && next.state !== 'staged' && next.agents.length > 0;
  return state === 'quarantined' || health === 'down' || Boolean(isCanary && isFailing(next));
}

function urgency({ state, health }: Server): number {
  return [state === 'changed', health === 'down', state === 'quarantined'].lastIndexOf(true);
}
