import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { ServerVersions } from '../../src/operator/api.js';
import { shortVersion, statusOf, type VersionStatus } from '../../src/util/versions.js';
import { request } from '../lib/client.js';
import { useAction } from '../lib/load.js';
import { Card, type Column, Listing } from '../parts/layout.js';
import { Badge, type Status } from '../parts/marks.js';
import { SERVER_COLUMN } from '../parts/server-column.js';
import { Empty, Failure } from '../parts/states.js';
import { Text } from '../parts/text.js';

const STATUSES: Record<VersionStatus, Status> = {
  current: ['Current', 'good'],
  outdated: ['Outdated', 'warn'],
  unpinned: ['Not held to a version', 'warn'],
  unknown: ['Unknown', 'neutral'],
};

const COLUMNS: Column<ServerVersions>[] = [
  SERVER_COLUMN,
  { title: 'Status', cell: (versions) => <Badge status={STATUSES[statusOf(versions)]} /> },
  { title: 'Requested', class: 'wide', cell: ({ requested }) => <Text value={requested} /> },
  { title: 'Runs', cell: ({ current }) => <Text value={shortVersion(current) ?? '–'} /> },
  {
    title: 'Latest',
    class: 'prose',
    cell: ({ latest, problem }) => <Text value={shortVersion(latest) ?? problem ?? '–'} />,
  },
];

/** The registries are asked only when an operator wants to know. */
export function Versions(): VNode {
  const [versions, setVersions] = useState<ServerVersions[]>();
  const { busy, error, run } = useAction();
  const check = (): void => run(async () => setVersions(await request<ServerVersions[]>('admin/outdated')));
  return (
    <Card
      title="Versions"
      aside={
        <button type="button" disabled={busy} onClick={check}>
          {busy ? 'Checking…' : 'Check for newer'}
        </button>
      }
    >
      <Failure of={error} />
      {!versions && (
        <p class="padded muted">Asks the registries for newer versions of the servers' packages and images.</p>
      )}
      {versions?.length === 0 && (
        <Empty icon="servers" title="Nothing to compare">
          No server runs a package or an image from a registry.
        </Empty>
      )}
      {versions && versions.length > 0 && <Listing rows={versions} columns={COLUMNS} keyOf={({ id }) => id} />}
    </Card>
  );
}
