// An MCP server that takes only its issuer's tokens. Its one tool, `whoami`, answers with the token's subject.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { createRemoteJWKSet, jwtVerify } from 'jose';

export async function startProtectedServer(issuer: string, tls?: { cert: string; key: string }) {
  const http = (tls ? createTlsServer(tls) : createServer()).listen(0, '127.0.0.1');
  await once(http, 'listening');
  const origin = `${tls ? 'https' : 'http'}://127.0.0.1:${http.address().port}`;
  const server = {
    url: `${origin}/mcp`,
    issuer,
    /** Overrides of its resource metadata. */
    metadata: {},
    scope: 'mcp',
    /** `Authorization` headers that it no longer takes. */
    revoked: new Set(),
    /** Every `Authorization` header received. */
    received: [],
    challenge: (error = 'invalid_token') =>
      `Bearer error="${error}", scope="${server.scope}", resource_metadata="${origin}/about"`,
    async close() {
      http.close().closeAllConnections();
      await once(http, 'close');
    },
  };

  const handle = toNodeHandler(
    createMcpHandler(({ authInfo }) => {
      const mcp = new McpServer({ name: 'protected', version: '1.0.0' });
      mcp.registerTool('whoami', {}, () => ({ content: [{ type: 'text', text: authInfo.extra.sub }] }));
      return mcp;
    }),
  );

  http.on('request', async (request, response) => {
    if (request.url === '/about') {
      const metadata = { resource: server.url, authorization_servers: [server.issuer], ...server.metadata };
      return response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(metadata));
    }
    if (request.url !== '/mcp') return response.writeHead(404).end();
    const { authorization = '' } = request.headers;
    if (authorization) server.received.push(authorization);
    const token = authorization.slice('Bearer '.length);
    const keys = createRemoteJWKSet(new URL(`${server.issuer}/jwks`));
    const { payload } = await jwtVerify(token, keys, { issuer: server.issuer, audience: server.url }).catch(() => ({}));
    if (!payload || server.revoked.has(authorization)) {
      return response.writeHead(401, { 'www-authenticate': server.challenge() }).end();
    }
    const scopes = payload.scope?.split(' ') ?? [];
    if (!scopes.includes(server.scope)) {
      return response.writeHead(403, { 'www-authenticate': server.challenge('insufficient_scope') }).end();
    }
    await handle(
      Object.assign(request, { auth: { token, scopes, clientId: payload.client_id, extra: payload } }),
      response,
    );
  });
  return server;
}
