// The diff of one release: what its pins hold, and what is to be said of the release as a whole.
import type { ServerDiff, Sight } from './catalog.js';
import { differencesFrom, diffOf } from './pins/diff.js';
import { CLIENT } from './pins/record.js';
import type { ServerCatalog } from './sync/server-catalog.js';

/** `running` is the server's running release, which may be `release` itself. */
export function releaseDiff(release: ServerCatalog, running: ServerCatalog, { isShared }: Sight): ServerDiff {
  const { record, server, digest, awaitsApproval } = release.pins;
  // What one agent's connection showed may be that agent's own.
  const visible = Object.entries(record.found).filter(([, { witness }]) => !isShared || witness !== CLIENT);
  const hasHidden = visible.length < Object.keys(record.found).length;
  const isApprovedCandidate = release !== running && !awaitsApproval && release.pins.state === 'approved';
  const diff = isApprovedCandidate
    ? differencesFrom(running.pins.record, record, server)
    : diffOf({ ...record, found: Object.fromEntries(visible) }, server);

  const unread = whyUnread(release, running);
  const hidden = hasHidden
    ? `Server ${server.id} has changes that only an agent's connection showed. It takes an operator over every workspace that uses it to see them.`
    : undefined;
  // With no changes to show, the summary must not say that nothing differs.
  const [lead, ...caveats] = [diff.changes.length > 0 ? diff.summary.text : [], unread ?? [], hidden ?? []].flat();
  const notes = [...caveats, ...diff.notes];
  if (release !== running) notes.unshift(...moveOf(running, release));
  if (record.awaits === 'reapproval') notes.unshift(`The approval of release ${release.pins.number} was withdrawn.`);
  return { ...diff, summary: { ...diff.summary, text: lead ?? diff.summary.text }, digest, awaitsApproval, notes };
}

function whyUnread(candidate: ServerCatalog, running: ServerCatalog): string | undefined {
  const { pins, listSources, loginPerAgent } = candidate;
  if (!pins.isStaged) return undefined;
  if (loginPerAgent) return 'Each agent logs in for itself, so the candidate is first read when one uses it.';
  const { listing, failure } = listSources.shared.definitions;
  if (listing && !failure) return undefined;
  const lacksHeaders = failure?.code === 'upstream_unauthorized' && hasHeaders(running) && !hasHeaders(candidate);
  const fix = lacksHeaders
    ? ' A candidate at another origin inherits no headers, so give it its own under "next".'
    : '';
  return `The candidate has not been read in full. ${failure?.message ?? 'Try again.'}${fix}`;
}

function hasHeaders({ settings: { transport } }: ServerCatalog): boolean {
  return transport.type !== 'stdio' && Object.keys(transport.headers).length > 0;
}

/** No pin covers the revision or the transport, since the gateway hides them from clients. */
function moveOf(...releases: ServerCatalog[]): string[] {
  const [from, to] = releases.map(({ upstream }) => {
    const { revision, transport } = upstream.status();
    return revision && `${revision} over ${transport}`;
  });
  return from && to && from !== to ? [`The candidate speaks ${to}, and the running release ${from}.`] : [];
}
