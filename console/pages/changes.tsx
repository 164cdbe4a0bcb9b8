// What a server changed, for an operator to read and approve.
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Server, ServerApproval, ServerDiff } from '../../src/operator/api.js';
import { request } from '../lib/client.js';
import { plural } from '../lib/format.js';
import { useAction, useLoad } from '../lib/load.js';
import { Diff } from '../parts/diff.js';
import { Card, Points } from '../parts/layout.js';
import { Ago, Badge } from '../parts/marks.js';
import { Failure, Loaded, Notice } from '../parts/states.js';

type Props = { server: Server; path: string; onApproved(): void };

export function Changes(props: Props): VNode {
  const diff = useLoad<ServerDiff>(`${props.path}/diff`, 3000);
  return <Loaded from={diff}>{(latest) => <Reading {...props} latest={latest} />}</Loaded>;
}

/** The diff on the page never changes by itself: an approval must be of what the operator read. */
function Reading({ server, path, onApproved, latest }: Props & { latest: ServerDiff }): VNode {
  const [shown, setShown] = useState(latest);
  const approval = useAction();
  const isStale = latest.digest !== shown.digest && latest.changes.length > 0;
  const body: ServerApproval = { digest: shown.digest };
  return (
    <>
      {server.state === 'quarantined' ? (
        <Notice tone="bad">
          <strong>Quarantined {server.quarantinedAt && <Ago time={server.quarantinedAt} />}.</strong> It differs from
          what was approved, so its calls are refused until you approve the changes below.
        </Notice>
      ) : (
        <Notice tone="warn">
          <strong>It differs from what was approved.</strong> These changes do not stop its calls.
        </Notice>
      )}
      {shown.changes.map(({ pin, subject, approved, found, blocking }) => (
        <Card
          key={`${pin} ${subject}`}
          title={subject}
          aside={
            <span class="badges">
              <Badge status={[approved === null ? 'Added' : found === null ? 'Removed' : 'Changed', 'neutral']} />
              {blocking && <Badge status={['Stops calls', 'bad']} />}
            </span>
          }
        >
          <Diff approved={approved} found={found} />
        </Card>
      ))}
      <Card padded>
        {shown.notes.length > 0 && <Points of={shown.notes} />}
        <Failure of={approval.error} />
        {isStale && (
          <Notice tone="warn">
            The server has changed again since this was shown. Read it anew before you approve.
          </Notice>
        )}
        <div class="row">
          <button
            type="button"
            class="primary"
            disabled={isStale || approval.busy || !server.mayApprove}
            onClick={() => approval.run(() => request(`${path}/approve`, { body }).then(onApproved))}
          >
            Approve {plural(shown.changes.length, 'change')}
          </button>
          {isStale && (
            <button type="button" onClick={() => setShown(latest)}>
              Show what it is now
            </button>
          )}
          <span class="muted">
            {server.mayApprove
              ? 'What was found becomes the pins. The ledger records your name.'
              : 'Only an operator over every workspace that uses this server may approve.'}
          </span>
        </div>
      </Card>
    </>
  );
}
