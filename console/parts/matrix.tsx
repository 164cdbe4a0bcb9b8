import type { VNode } from 'preact';
import type { RevisionPair } from '../../src/operator/api.js';
import { number } from '../lib/format.js';
import { callsIn, NONE, revisionsIn } from '../lib/traffic.js';
import { Revision } from './marks.js';

/** Tool calls by the client's revision and the server's. The more calls, the stronger a cell's colour. */
export function Matrix({ pairs }: { pairs: RevisionPair[] }): VNode {
  const servers = revisionsIn(pairs, 'upstreamRevision');
  const clients = revisionsIn(pairs, 'clientRevision');
  const between = (client: string, server: string): number =>
    callsIn(pairs.filter((pair) => pair.clientRevision === client && pair.upstreamRevision === server));
  const most = Math.max(...clients.flatMap((client) => servers.map((server) => between(client, server))));
  const cell = (client: string, server: string): VNode => {
    const calls = between(client, server);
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
                <Revision value={server} none={NONE.upstreamRevision} />
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {clients.map((client) => (
            <tr key={client}>
              <th scope="row">
                <Revision value={client} none={NONE.clientRevision} />
              </th>
              {servers.map((server) => cell(client, server))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
