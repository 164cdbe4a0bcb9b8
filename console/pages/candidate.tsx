// A server's candidate beside its running release: what differs in what they offer, and in what they answer.
import type { VNode } from 'preact';
import type { Candidate, Comparison, Server, SideOfComparison, ToolComparison } from '../../src/operator/api.js';
import { asString } from '../../src/protocol/json.js';
import { request } from '../lib/client.js';
import { latency, number, plural } from '../lib/format.js';
import { useAction, useLoad } from '../lib/load.js';
import { useMay } from '../lib/role.js';
import { Card, type Column, Listing, Points } from '../parts/layout.js';
import { Revision } from '../parts/marks.js';
import { Empty, Failure, Loaded } from '../parts/states.js';
import { Text } from '../parts/text.js';
import { Changes } from './changes.js';
import { ServerStatus, transportOf } from './servers.js';

type Row = Omit<Candidate, 'agents' | 'shadow'> & { next?: undefined; role: string; users: string };

const RELEASES: Column<Row>[] = [
  { title: 'Release', cell: ({ role, release }) => `${role} (${release ?? '–'})` },
  { title: 'Health', cell: (release) => <ServerStatus server={release} /> },
  { title: 'Version', class: 'wide', cell: ({ serverInfo }) => <Text value={asString(serverInfo?.version) ?? '–'} /> },
  { title: 'Revision', cell: ({ revision }) => <Revision value={revision} /> },
  { title: 'Transport', class: 'wider', cell: transportOf },
  { title: 'Tools', class: 'number wider', cell: ({ tools }) => number(tools.length) },
  { title: 'Used by', class: 'wide', cell: ({ users }) => <Text value={users} /> },
];

const TOOLS: Column<ToolComparison>[] = [
  { title: 'Tool', cell: ({ tool }) => <Text value={tool} /> },
  { title: 'Agreed', class: 'number', cell: ({ agreed, calls }) => `${number(agreed)} of ${number(calls)}` },
  { title: 'Errors', class: 'number', cell: (tool) => both(tool, ({ errors }) => number(sum(errors))) },
  { title: 'Median', class: 'number wide', cell: (tool) => both(tool, ({ medianMs }) => latency(medianMs)) },
  { title: '95th percentile', class: 'number wider', cell: (tool) => both(tool, ({ p95Ms }) => latency(p95Ms)) },
  { title: 'Dropped', class: 'number wider', cell: ({ dropped }) => number(dropped) },
];

export function Releases({ server, next, path }: { server: Server; next: Candidate; path: string }): VNode {
  const action = useAction();
  const hasRole = useMay('POST /admin/servers/:id/next/withdraw');
  const isStaged = next.state === 'staged';
  const canaries = isStaged ? '' : next.agents.join(', ');
  const rows: Row[] = [
    { ...server, next: undefined, role: 'Running', users: canaries ? 'All other agents' : 'All agents' },
    { ...next, role: 'Candidate', users: canaries || 'No agent' },
  ];
  const button = (label: string, route: string, allowed = true): VNode | false =>
    hasRole && (
      <button
        type="button"
        disabled={action.busy || !allowed}
        onClick={() => action.run(() => request(`${path}/next/${route}`, { body: {} }))}
      >
        {label}
      </button>
    );
  return (
    <>
      <Card title="Releases">
        <Listing rows={rows} columns={RELEASES} keyOf={({ role }) => role} />
        <div class="padded row">
          {button('Read the candidate again', 'sync')}
          {!isStaged && button('Withdraw its approval', 'withdraw', server.mayApprove)}
          {next.state === 'approved' && (
            <span class="muted">To promote the candidate, move its keys into the server's entry.</span>
          )}
        </div>
      </Card>
      <Failure of={action.error} />
      {next.problems.length > 0 && (
        <Card title="Problems of the candidate" padded>
          <Points of={next.problems} />
        </Card>
      )}
      {next.state === 'approved' && <Compared path={path} />}
      <Changes server={server} candidate={next} path={`${path}/next`} />
    </>
  );
}

function Compared({ path }: { path: string }): VNode {
  const loading = useLoad<Comparison>(`${path}/compare`, 15_000);
  return (
    <Card title="Shadow calls" aside={<span class="muted small">Running → candidate, in the last 7 days</span>}>
      <Loaded from={loading}>
        {({ tools }) => {
          if (tools.length === 0) {
            return (
              <Empty icon="calls" title="No call was copied yet">
                Calls of the tools under <code>next.shadow</code> are copied to the candidate, and compared here.
              </Empty>
            );
          }
          const findings = tools.flatMap(findingsOf);
          return (
            <>
              <Listing rows={tools} columns={TOOLS} keyOf={({ tool }) => tool} />
              {findings.length > 0 && (
                <div class="padded">
                  <Points of={findings} />
                </div>
              )}
            </>
          );
        }}
      </Loaded>
    </Card>
  );
}

function findingsOf({ tool, paths, next }: ToolComparison): string[] {
  return [
    ...paths.map(({ path, calls }) => `${tool}: ${path} differs in ${plural(calls, 'call')}.`),
    ...next.errors.map(({ code, calls }) => `${tool}: the candidate failed with ${code} in ${plural(calls, 'call')}.`),
  ];
}

function both({ running, next }: ToolComparison, textOf: (side: SideOfComparison) => string): string {
  return `${textOf(running)} → ${textOf(next)}`;
}

function sum(counts: { calls: number }[]): number {
  return counts.reduce((total, { calls }) => total + calls, 0);
}
