// Clients that speak only the old HTTP+SSE transport, on two replicas.
import { SSEClientTransport } from '@modelcontextprotocol/sdk/client/sse.js';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { connect, rawClient, textOf } from '../support/clients.js';
import { codeOf, startGate } from '../support/gate.js';
import { openFixture, openGateway } from '../support/in-process.js';

let fixture;
let gate;
let settings;
let gateway;
let other;

beforeAll(async () => {
  [fixture, gate] = await Promise.all([openFixture('--era', 'modern'), startGate()]);
  settings = {
    mcpServers: { fx: { url: fixture.url }, gate: { url: gate.url } },
    agents: Object.fromEntries(['ann', 'bob', 'cat'].map((agent) => [agent, { key: `key-${agent}` }])),
    policy: { rules: [{ tool: 'gate__risky', action: 'deny' }] },
    limits: { streamsPerAgent: 2, requestBytes: 100_000 },
  };
  gateway = await openGateway(settings);
  other = await openGateway(settings, { dir: gateway.dir });
});
afterAll(async () => {
  await other?.close();
  await Promise.all([gateway, fixture, gate].map((part) => part?.stop()));
});

/** `postTo` is the gateway that a balancer sends the client's messages to. */
async function oldClient({ at = gateway, postTo = at, path = '/sse', ...options } = {}) {
  const transport = new SSEClientTransport(new URL(path, at.url), {
    requestInit: { headers: { authorization: 'Bearer key-ann' } },
    fetch: (url, init) => fetch(init.method === 'POST' ? String(url).replace(at.url, postTo.url) : url, init),
  });
  const client = await connect('legacy', undefined, { transport, name: 'old-client', ...options });
  onTestFinished(() => client.close());
  return client;
}

/** Resolves to the status, and to the address that the stream names. */
async function openStream(agent) {
  const aborter = new AbortController();
  onTestFinished(() => aborter.abort());
  const headers = { authorization: `Bearer key-${agent}`, accept: 'text/event-stream' };
  const response = await fetch(`${gateway.url}/sse`, { headers, signal: aborter.signal });
  const { value } = await response.body.getReader().read();
  const [, path] = /^event: endpoint\ndata: (.*)/.exec(Buffer.from(value).toString()) ?? [];
  return { status: response.status, endpoint: gateway.url + path, close: () => aborter.abort() };
}

test('calls are served, judged and recorded', async () => {
  const client = await oldClient();
  expect((await client.listTools()).tools.map(({ name }) => name)).toContain('gate__act');
  expect(codeOf({ result: await client.callTool({ name: 'gate__act' }) })).toBe('ok');
  const denied = await client.callTool({ name: 'gate__risky' });
  const { code, correlation_id } = denied._meta['isthmus/verdict'];
  expect(code).toBe('policy_denied');
  expect((await gateway.api(`/audit/correlation/${correlation_id}`)).body).toMatchObject([
    { agent_id: 'ann', authorized: false },
  ]);
});

test.each([
  ['the same', () => gateway],
  ['another', () => other],
])('a question is answered when messages go to %s replica', async (_, postTo) => {
  const client = await oldClient({
    postTo: postTo(),
    capabilities: { elicitation: {} },
    handlers: { 'elicitation/create': () => ({ action: 'accept', content: { answer: 'indeed' } }) },
  });
  expect(textOf(await client.callTool({ name: 'fx__ask', arguments: {} }))).toContain('indeed');
});

test('/sse/<serverId> serves one server under its own names', async () => {
  const client = await oldClient({ path: '/sse/gate' });
  expect((await client.listTools()).tools.map(({ name }) => name)).toContain('act');
});

test('a list change reaches the client', async () => {
  const client = await oldClient();
  await client.listTools();
  onTestFinished(() => gateway.reload(settings));
  await gateway.reload({ ...settings, mcpServers: { gate: settings.mcpServers.gate } });
  await expect
    .poll(() => client.heard)
    .toContainEqual(expect.objectContaining({ method: 'notifications/tools/list_changed' }));
});

test('the stream and each message need the credential of its agent', async () => {
  expect((await openStream('nobody')).status).toBe(401);
  const { endpoint, close } = await openStream('bob');
  const ping = (key, headers) => rawClient(endpoint, { key }).send('ping', {}, { headers });
  const statuses = await Promise.all([undefined, 'key-ann', 'key-bob'].map(async (key) => (await ping(key)).status));
  expect(statuses).toEqual([401, 404, 202]);

  const decision = {
    'x-clavenar-decision-contract': 'clavenar.decision/v1',
    'x-clavenar-idempotency-id': crypto.randomUUID(),
  };
  expect((await ping('key-bob', decision)).status).toBe(400);
  expect((await rawClient(endpoint, { key: 'key-bob' }).call('x', { text: 'x'.repeat(100_000) })).status).toBe(413);
  close();
  await expect.poll(async () => (await ping('key-bob')).status).toBe(404);
});

test('streams count against the limit', async () => {
  const statuses = [];
  for (let n = 0; n < 3; n++) statuses.push((await openStream('cat')).status);
  expect(statuses).toEqual([200, 200, 503]);
});

test('a client that tries Streamable HTTP first is told to fall back', async () => {
  expect((await rawClient(`${gateway.url}/sse`, { key: 'key-ann' }).send('initialize')).status).toBe(405);
});

test('the migration report names the client and its User-Agent, and asks no move of a probe', async () => {
  await (await oldClient({ name: 'reported' })).listTools();
  const probe = rawClient(gateway.mcp, { key: 'key-ann', revision: '2025-06-18' });
  const params = { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'probe', version: '0' } };
  await probe.send('initialize', params, { headers: { 'user-agent': 'bridge/0.1' } });

  const { clients, wouldBreak, next } = (await gateway.api('/admin/migration')).body;
  const named = (name) => clients.find(({ client }) => client === name);
  expect(named('reported')).toMatchObject({ needsMove: true, deprecatedFeatures: ['HTTP+SSE'], userAgents: ['node'] });
  expect(named('probe')).toMatchObject({ needsMove: false, kind: 'control', calls: 0, userAgents: ['bridge/0.1'] });
  expect(next).toContainEqual(expect.stringMatching(/from \/sse to \/mcp: .*reported \(ann\)/));
  expect(JSON.stringify([wouldBreak, next])).not.toContain('probe');
});

test('from the sunset it is refused', async () => {
  // The other replica watches the same file, and may have read the sunset too.
  onTestFinished(() => gateway.reload(settings).then(() => other.reload()));
  await gateway.reload({ ...settings, sseSunset: '2020-01-01' });
  const answer = await rawClient(`${gateway.url}/sse`, { key: 'key-ann' }).post(undefined, { method: 'GET' });
  expect([answer.status, codeOf(answer)]).toEqual([410, 'mcp_transport_sunset']);
});

test('a drain lets a call deliver its answer', async () => {
  const client = await oldClient({ at: other });
  const called = client.callTool({ name: 'gate__wait' });
  const { finish } = await gate.next();
  const closed = other.close();
  finish('done');
  expect(textOf(await called)).toBe('done');
  await closed;
});
