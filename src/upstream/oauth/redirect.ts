// The loopback address to which the browser returns from a login.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { withoutBrackets } from '../../config/addresses.js';
import type { UpstreamOAuth } from '../../config/settings.js';

const WAIT_MINUTES = 10;

export interface Redirect {
  uri: string;
  /** The query of the first request that carries this `state`. */
  receive(state: string): Promise<URLSearchParams>;
  close(): void;
}

export async function listenForRedirect({ redirectUri, redirectPort }: UpstreamOAuth): Promise<Redirect> {
  const registered = redirectUri === undefined ? undefined : new URL(redirectUri);
  const host = !registered || registered.hostname === 'localhost' ? '127.0.0.1' : registered.hostname;
  const server = createServer().listen(Number(registered?.port || redirectPort), withoutBrackets(host));
  await once(server, 'listening');
  let timer: NodeJS.Timeout | undefined;
  // A loopback redirect that is registered with no port may use any (RFC 8252).
  const picked = new URL(registered ?? 'http://127.0.0.1/callback');
  picked.port = String((server.address() as AddressInfo).port);
  return {
    uri: redirectUri && registered?.port ? redirectUri : picked.href,
    receive: (state) =>
      new Promise((resolve, reject) => {
        const giveUp = (): void => reject(new Error(`no browser came back within ${WAIT_MINUTES} minutes`));
        timer = setTimeout(giveUp, WAIT_MINUTES * 60_000);
        server.on('request', ({ url = '' }, response) => {
          const query = new URLSearchParams(url.slice(url.indexOf('?') + 1));
          const expected = query.get('state') === state;
          response.writeHead(expected ? 200 : 400, { 'content-type': 'text/plain', connection: 'close' });
          if (expected) response.end('You can close this page. The terminal shows the result.', () => resolve(query));
          else response.end('This is not the login that Isthmus is waiting for. Open the URL in the terminal.');
        });
      }),
    close(): void {
      clearTimeout(timer);
      server.close();
      server.closeAllConnections();
    },
  };
}
