import type { VNode } from 'preact';
import type { RevisionPair } from '../../src/operator/api.js';
import { number } from '../lib/format.js';
import { callsIn, revisionsIn } from '../lib/traffic.js';
import { Revision } from './marks.js';

/** Tool calls by the client's revision and the server's. The more calls, the stronger a cell's colour. */
export function Matrix({ pairs }: { pairs: RevisionPair[] }): VNode {
  const servers = revisionsIn(pairs, 'upstreamRevision');
  const most = Math.max(...pairs.map(({ calls }) => calls));
  const cell = (client: string, server: string): VNode => {
    const calls = callsIn(pairs.filter((pair) => pair.clientRevision === client && pair.upstreamRevision === server));
    if (calls === 0) return <td class="muted">–</td>;
    return <td style={{ '--heat': `${Math.round(8 + (36 * calls) / most)}%` }}>{number(calls)}</td>;
  };
  return (
    <div class="scroller">
      <table class="matrix">
        <thead>
          <tr>
            <th scope="col" class="muted">
              Client ↓ Server →
            </th>
            {servers.map((server) => (
              <th key={server} scope="col">
                <Revision value={server} />
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {revisionsIn(pairs, 'clientRevision').map((client) => (
            <tr key={client}>
              <th scope="row">
                <Revision value={client} />
              </th>
              {servers.map((server) => cell(client, server))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
