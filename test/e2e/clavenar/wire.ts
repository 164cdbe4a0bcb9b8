// A caller of the Clavenar contracts. Whatever it is answered must match the published schemas.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Ajv2020 } from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import { expect } from 'vitest';
import { rawClient } from '../../support/clients.js';
import { ROOT } from '../../support/gateway.js';

export const SCHEMAS = readdirSync(join(ROOT, 'schemas'))
  .map((file) => file.replace('.schema.json', ''))
  .filter((name) => name !== 'config');
const ajv = addFormats(new Ajv2020({ strict: true }));
for (const name of SCHEMAS) ajv.addSchema(JSON.parse(readFileSync(join(ROOT, `schemas/${name}.schema.json`), 'utf8')));

export const matches = (schema, value) => ajv.validate(`${schema}.schema.json`, value);
export function conforming(schema, value) {
  expect(matches(schema, value), `${schema}: ${ajv.errorsText()} in ${JSON.stringify(value)}`).toBe(true);
  return value;
}

const UUID_V4 = /^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$/;
export const D = 'x-clavenar-decision-contract';
export const S = 'x-clavenar-server-execution-contract';
export const ID = 'x-clavenar-idempotency-id';
export const decision = (id = randomUUID()) => ({ [D]: 'clavenar.decision/v1', [ID]: id });
export const execution = (id = randomUUID()) => ({ [S]: 'clavenar.server-execution/v1', [ID]: id });

export const keyOf = (agent) => `key-of-${agent}`;
/** The `agents` setting, from each name to its own terms. */
export const agents = (terms) =>
  Object.fromEntries(Object.entries(terms).map(([name, own]) => [name, { key: keyOf(name), ...own }]));

export function caller(gateway, agent, options = {}) {
  const client = rawClient(gateway.mcp, { key: keyOf(agent), ...options });
  const checked = async (sent) => {
    const answer = await sent;
    conforming('proxy-verdict', answer.body);
    if ([202, 403, 429].includes(answer.status)) conforming('wire-verdict', answer.body);
    expect(answer.headers.get('content-type')).toBe('application/json');
    expect(answer.headers.get('x-clavenar-mode')).toMatch(/^(enforce|observe)$/);
    expect(answer.correlationId).toMatch(UUID_V4);
    expect(answer.body.correlation_id ?? answer.correlationId).toBe(answer.correlationId);
    return answer;
  };
  // As Clavenar's SDK sends it: no revision, no `_meta`, and the idempotency id as the request's id.
  const ask = (method, params, id = randomUUID()) => {
    const request = conforming('proxy-mcp-request', { jsonrpc: '2.0', method, params, id });
    return checked(client.post(request, { headers: { accept: undefined, ...decision(id) } }));
  };
  return {
    stock: client,
    send: (headers, name, args, more) => checked(client.call(name, args, { headers, ...more })),
    execute: (name, args, id, more) => checked(client.call(name, args, { headers: execution(id), ...more })),
    decide: (name, args = {}, id = undefined) => ask('tools/call', { name, arguments: args }, id),
    decideAll(...calls) {
      const numbered = calls.map(([name, args], index) => ({ id: `c${index}`, name, arguments: args }));
      const batch = { contract: 'clavenar.atomic-tool-call-batch/v1', calls: numbered };
      return ask('clavenar/tools.batch', { name: 'clavenar.atomic-batch', arguments: batch });
    },
    poll: async (id) => conforming('pending-view', (await gateway.api(`/pending/${id}`, { token: keyOf(agent) })).body),
  };
}

export const rule = (gateway, id, decision, { note, token } = {}) =>
  gateway.api(`/pending/${id}/decide`, { token, body: conforming('hil-decision', { decision, note }) });
export const eventsOf = async (gateway, id) => (await gateway.facts(id)).map(({ event }) => event);
export const rowCount = async (gateway) => (await gateway.api('/admin/audit/count')).body.count;

/** The counters of a fixture server over HTTP, read past the gateway. */
export const statsOf = async (server) =>
  (await rawClient(server.url, { revision: '2026-07-28' }).call('stats')).result.structuredContent;

/** Stands in for Slack, Teams or a callback's receiver. With `silent` it never answers. */
export async function startReceiver({ silent = false } = {}) {
  const received = [];
  const server = createServer(async (request, response) => {
    const raw = await text(request);
    received.push({ path: request.url, headers: request.headers, raw, body: JSON.parse(raw), response });
    if (!silent) response.end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    received,
    /** Waits for the first post to this path that holds this text. */
    async next(path, holding) {
      const find = () => received.find((post) => post.path === path && post.raw.includes(holding));
      await expect.poll(find).toBeDefined();
      return find();
    },
    stop: () => server.close().closeAllConnections(),
  };
}
