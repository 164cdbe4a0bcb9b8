import type { VNode } from 'preact';
import type { Server } from '../../src/operator/api.js';
import { asString } from '../../src/protocol/json.js';
import { request } from '../lib/client.js';
import { number, plural } from '../lib/format.js';
import { useAction, useLoad } from '../lib/load.js';
import { useMay } from '../lib/role.js';
import { callsLink, linkTo } from '../lib/route.js';
import { BlockButton } from '../parts/block.js';
import { Icon } from '../parts/icon.js';
import { Card, Facts, Page, Points } from '../parts/layout.js';
import { Ago, Badge, Revision } from '../parts/marks.js';
import { Empty, Failure, Loaded, Notice } from '../parts/states.js';
import { reveal, Text } from '../parts/text.js';
import { Releases } from './candidate.js';
import { Changes } from './changes.js';
import { Logins } from './logins.js';
import { ServerStatus, transportOf } from './servers.js';
import { CallsByTool } from './tool-counts.js';

export function ServerPage({ id }: { id: string }): VNode {
  const path = `admin/servers/${encodeURIComponent(id)}`;
  const loading = useLoad<Server>(path, 3000);
  const sync = useAction();
  const maySync = useMay('POST /admin/servers/:id/sync');
  return (
    <Page
      title={id}
      about={loading.data && <ServerStatus server={loading.data} />}
      back={{ label: 'Servers', href: linkTo('servers') }}
      actions={
        loading.data && (
          <>
            <a class="button" href={callsLink({ server: id })}>
              <Icon name="calls" />
              Its calls
            </a>
            {maySync && (
              <button
                type="button"
                disabled={sync.busy}
                onClick={() => sync.run(() => request(`${path}/sync`, { body: {} }))}
              >
                <Icon name="sync" />
                {sync.busy ? 'Syncing…' : 'Sync'}
              </button>
            )}
            <BlockButton kind="server" name={id} />
          </>
        )
      }
    >
      <Failure of={sync.error} />
      <Loaded from={loading}>
        {(server) => (
          <>
            <Failure of={server.problem && server.health !== 'waiting' ? { message: server.problem } : undefined} />
            <Sunset days={server.daysToSunset} />
            <Changes server={server} path={path} />
            {server.next && <Releases key={server.next.release} server={server} next={server.next} path={path} />}
            {server.login && <Logins server={server} path={path} />}
            <CallsByTool server={id} />
            <div class="columns">
              <Tools tools={server.tools} />
              <Details server={server} />
            </div>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Sunset({ days }: { days: number | null }): VNode | null {
  if (days === null) return null;
  return (
    <Notice tone="warn">
      This server uses the old SSE transport, whose sunset {days > 0 ? `is in ${plural(days, 'day')}` : 'has passed'}.
      Move it to Streamable HTTP.
    </Notice>
  );
}

function Tools({ tools }: Pick<Server, 'tools'>): VNode {
  return (
    <Card title="Tools" aside={<span class="muted small">{number(tools.length)}</span>}>
      {tools.length === 0 ? (
        <Empty icon="servers" title="No tools">
          It offers none, or has not been listed yet. Sync asks it again.
        </Empty>
      ) : (
        <ul class="tools">
          {tools.map(({ name, canonical, listedAs, description, withheld }) => (
            <li key={name}>
              <div class="row">
                <h3 class="mono">
                  <Text value={listedAs} />
                </h3>
                <BlockButton kind="tool" name={canonical} compact />
                {withheld && <Badge status={['Withheld', 'warn']} />}
              </div>
              {withheld && <Text value={`Not offered: ${withheld}.`} />}
              {description && (
                <p class="muted">
                  <Text value={description} />
                </p>
              )}
            </li>
          ))}
        </ul>
      )}
    </Card>
  );
}

function Details({ server }: { server: Server }): VNode {
  const { serverInfo, syncedAt, stderr } = server;
  // Why it is down stands at the top of the page.
  const problems = server.problems.filter((each) => each !== server.problem);
  return (
    <div class="stack">
      <Card title="Details" padded>
        <Facts
          of={{
            'Name and version': [asString(serverInfo?.name), asString(serverInfo?.version)].join(' ').trim(),
            Release: server.release,
            Revision: <Revision value={server.revision} />,
            Transport: transportOf(server),
            Connections: number(server.connections),
            Processes: server.transport === 'stdio' && number(server.processes),
            Sandbox: server.confined !== undefined && (server.confined ? 'Confined' : 'None could be made'),
            Memory: server.memoryBytes && `${number(Math.round(server.memoryBytes / 2 ** 20))} MiB`,
            Workspaces: server.workspaces.join(', '),
            Synced: syncedAt ? <Ago time={syncedAt} /> : 'Never',
          }}
        />
      </Card>
      {problems.length > 0 && (
        <Card title="Problems" padded>
          <Points of={problems} />
        </Card>
      )}
      {stderr && (
        <Card title="The last of its stderr" padded>
          <pre class="verbatim">{reveal(stderr)}</pre>
        </Card>
      )}
    </div>
  );
}
