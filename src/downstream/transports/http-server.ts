// The listening socket, and the checks that every route shares: Host, Origin and CORS.
import { randomUUID } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { isIP } from 'node:net';
import Fastify, { type FastifyInstance } from 'fastify';
import { withoutBrackets } from '../../config/addresses.js';
import type { LiveSettings, Settings } from '../../config/settings.js';
import { GatewayError } from '../../protocol/errors.js';

const EXPOSED_HEADERS = 'Mcp-Session-Id, WWW-Authenticate, Retry-After, *';
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[?::1\]?)$/;

export function createHttpServer(settings: LiveSettings): FastifyInstance {
  const { tls } = settings.current;
  const app = Fastify({
    // A certificate that is optional and unverified is simply no proof.
    https: tls
      ? {
          cert: tls.cert,
          key: tls.key,
          ca: tls.clientCa,
          requestCert: tls.clientCa !== undefined,
          rejectUnauthorized: tls.requireClientCert,
        }
      : null,
    routerOptions: { ignoreTrailingSlash: true, maxParamLength: 1_000 },
    // For receiving a request. An answer may take as long as its server's timeout.
    requestTimeout: 300_000,
    forceCloseConnections: true,
  }) as unknown as FastifyInstance;

  app.addHook('onRequest', ({ raw }, reply, done) => {
    const refusal = checkHost(settings.current, raw) ?? checkOrigin(settings.current, raw, reply.raw);
    if (refusal) {
      const mode = settings.current.workspaces.get('default')?.mode;
      reply.code(403).headers({ 'x-clavenar-correlation-id': randomUUID(), 'x-clavenar-mode': mode });
      void reply.send({ jsonrpc: '2.0', error: refusal.toRpc() });
    } else if (raw.method === 'OPTIONS' && raw.headers.origin !== undefined) {
      const allowed = { 'access-control-allow-headers': raw.headers['access-control-request-headers'] ?? '' };
      void reply
        .code(204)
        .headers({ ...allowed, 'access-control-allow-methods': 'GET, POST, DELETE', 'access-control-max-age': 600 })
        .send();
    } else done();
  });
  app.setNotFoundHandler((_, reply) =>
    reply.code(404).send({ error: 'not_found', message: 'There is no such route. MCP is served at /mcp.' }),
  );
  return app;
}

/** DNS rebinding needs a name, so an address is always fine. */
function checkHost(settings: Settings, { headers: { host = '' } }: IncomingMessage): GatewayError | undefined {
  const name = host.replace(/:\d*$/, '').toLowerCase();
  if (LOOPBACK.test(name) || isIP(withoutBrackets(name)) || settings.allowedHosts.includes(name)) return undefined;
  if (settings.publicUrl ? name === new URL(settings.publicUrl).hostname : takesAnyName(settings)) return undefined;
  return new GatewayError(
    'forbidden',
    "This Host is not one of the gateway's names. Set publicUrl, or add it to allowedHosts.",
  );
}

/** A gateway on the network that was told none of its names, and lets nobody in without a credential. */
function takesAnyName({ host, allowedHosts, agents, oauth }: Settings): boolean {
  return !LOOPBACK.test(host) && allowedHosts.length === 0 && (agents.size > 0 || oauth !== undefined);
}

function checkOrigin(
  { cors, publicUrl }: Settings,
  { headers }: IncomingMessage,
  response: ServerResponse,
): GatewayError | undefined {
  const { origin, host } = headers;
  if (origin === undefined) return undefined;
  if (cors.origins.includes(origin) || cors.origins.includes('*')) {
    response
      .setHeader('access-control-allow-origin', origin)
      .setHeader('access-control-expose-headers', EXPOSED_HEADERS)
      .setHeader('vary', 'Origin');
    return undefined;
  }
  const page = URL.canParse(origin) ? new URL(origin) : undefined;
  if (
    page &&
    (page.host === host || LOOPBACK.test(page.hostname) || (publicUrl && page.origin === new URL(publicUrl).origin))
  )
    return undefined;
  return new GatewayError('forbidden', 'Pages of this Origin may not call the gateway. Add it to cors.origins.');
}
