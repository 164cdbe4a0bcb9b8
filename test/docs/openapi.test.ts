// Holds docs/reference/openapi.json to a real gateway.
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { Validator } from '@seriousme/openapi-schema-validator';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { OPERATOR_KEY, openGateway } from '../support/in-process.js';
import { browserClient, startIssuer } from '../support/issuer.js';
import { startPuppet } from '../support/puppet.js';
import { startProtectedServer } from '../upstream/oauth/protected-server.js';
import { DOCUMENT, heldClient, OPERATIONS, problemOf } from './held-client.js';
import { IS_CONSOLE_BUILT, settingsFor, TOUR } from './openapi-tour.js';

const MCP_ITSELF = /^\/(mcp|sse|\.well-known)\b/;
const ROLES = ['viewer', 'reviewer', 'admin'];
const KEYS = { viewer: 'key-viewer', reviewer: 'key-reviewer', admin: OPERATOR_KEY };
const registered = [];
const world = {};
let client;

beforeAll(async () => {
  const tools = () => ['find', 'pay', 'drop'].map((name) => ({ name, description: `${name} a contact` }));
  world.issuer = await startIssuer({ accounts: { ops: { roles: ['admin'] } } });
  world.mail = await startProtectedServer(world.issuer.url);
  world.running = await startPuppet(tools());
  world.candidate = await startPuppet([...tools(), { name: 'merge' }]);
  world.candidate.result = { content: [{ type: 'text', text: 'Another answer.' }] };

  const watch = ({ fastify }) => fastify.addHook('onRoute', ({ method, url }) => void registered.push({ method, url }));
  const operators = Object.fromEntries(ROLES.map((role) => [role, { key: KEYS[role], role }]));
  subscribe('fastify.initialization', watch);
  world.gateway = await openGateway({ ...settingsFor(world), operators }).finally(() =>
    unsubscribe('fastify.initialization', watch),
  );
  world.issuer.addClient(browserClient('console', `${world.gateway.url}/admin/sign-in/callback`));

  client = heldClient(world.gateway.url);
  for (const leg of TOUR) await leg(client, world);
});
afterAll(async () => {
  await world.gateway?.stop();
  await Promise.all([world.running?.stop(), world.candidate?.stop(), world.mail?.close(), world.issuer?.close()]);
});

test('it is a valid OpenAPI 3.1 document', async () => {
  const validator = new Validator();
  expect([await validator.validate(structuredClone(DOCUMENT)), validator.version]).toEqual([{ valid: true }, '3.1']);
  const operations = [...OPERATIONS.values()];
  expect(new Set(operations.map(({ operationId }) => operationId)).size).toBe(operations.length);
  const schemes = operations.flatMap(({ security }) => security.flatMap(Object.keys));
  expect(new Set(schemes)).toEqual(new Set(Object.keys(DOCUMENT.components.securitySchemes)));
});

test('its operations are the routes that the gateway registers', () => {
  const routes = registered.filter(({ method, url }) => method !== 'HEAD' && !MCP_ITSELF.test(url));
  const names = routes.map(({ method, url }) => `${method} ${url.replace(/:(\w+)/g, '{$1}')}`);
  expect(names.sort()).toEqual([...OPERATIONS.keys()].sort());
});

test('every operation has succeeded, with a status and an answer that it describes', () => {
  const succeeded = new Set(client.answers.filter(({ status }) => status < 400).map(({ name }) => name));
  const rest = [...OPERATIONS.keys()].filter((name) => !succeeded.has(name));
  expect(rest).toEqual(IS_CONSOLE_BUILT ? [] : ['GET /console/assets/{name}']);
});

test('no answer would still pass with a member renamed, or with all of its members missing', () => {
  // Its keys are ids, so any name will do.
  const answers = client.answers.filter(
    ({ name, status, value }) => typeof value === 'object' && status < 400 && name !== 'GET /admin/people',
  );
  const items = answers.flatMap(({ name, schema, value }) => {
    const wrap = (item) => (Array.isArray(value) ? [item] : item);
    const [item] = [value].flat();
    return item ? [{ name, item, passes: (changed) => !problemOf(schema, wrap(changed)) }] : [];
  });
  const seen = new Set(items.map(({ name }) => name));
  // The tour has no server that runs a registry's package.
  expect(answers.filter(({ name }) => !seen.has(name)).map(({ name }) => name)).toEqual(['GET /admin/outdated']);
  for (const { name, item, passes } of items) {
    expect([name, passes(item), passes({})]).toEqual([name, true, false]);
    const renamed = Object.keys(item).filter((key) => {
      const { [key]: value, ...others } = item;
      return passes({ ...others, [`${key}_`]: value });
    });
    expect(renamed, name).toEqual([]);
  }
});

test.each([
  ['GET /admin/servers/{id}', (server) => delete server.health],
  ['GET /admin/servers/{id}', (server) => delete server.next.tools[0].canonical],
  ['GET /admin/servers/{id}/diff', (diff) => Object.assign(diff.changes[0].callers[0], { call: 1 })],
  ['GET /admin/migration', (report) => delete report.clients[0].revisions[0].lastSeen],
  ['GET /admin/pending', (queue) => Object.assign(queue.reviews[0], { status: 'parked' })],
  ['GET /verify', (result) => delete result.head.hash],
])('the answer of %s fails after a change deep inside it (%#)', (operation, change) => {
  const { schema, value } = structuredClone(client.answers.find(({ name }) => name === operation));
  change(value);
  expect(problemOf(schema, value)).toBeDefined();
});

test('each route takes the members that the document lists, and no others', async () => {
  const resolved = (schema) => DOCUMENT.components.schemas[schema.$ref?.split('/').at(-1)] ?? schema;
  let checked = 0;
  for (const [name, { parameters = [], requestBody, responses }] of OPERATIONS) {
    // A diff ignores what it does not know, and so do the routes for browsers and for Slack.
    if (!responses[400]?.$ref || name.endsWith('/diff')) continue;
    const body = requestBody && resolved(requestBody.content['application/json'].schema);
    const query = parameters.filter((each) => each.in === 'query');
    const listed = body ? Object.keys(body.properties) : query.map((each) => each.name);
    // A body that is no object fails as a whole, before any member does. A query's required members must be there.
    const needed = Object.fromEntries(query.filter(({ required }) => required).map(({ name }) => [name, 'a']));
    const wrong = body ? { body: [] } : { query: { ...needed, unknown: 1 } };
    const key = name === 'POST /execution-receipts' ? 'key-runner' : OPERATOR_KEY;
    const { value } = await client.send(name, { id: 'crm', key, unchecked: true, ...wrong });
    const taken = /This route takes: (.*)\.$/.exec(value.message)?.[1].split(', ') ?? [value.message];
    // Under /audit, the path stands for one of the filters.
    const inPath = name.startsWith('GET /audit/') ? [name.includes('correlation') ? 'correlation_id' : 'agent'] : [];
    expect(taken.sort(), name).toEqual([...listed, ...inPath].sort());
    checked++;
  }
  expect(checked).toBeGreaterThan(30);
});

test("each operator route refuses a stranger and the role below the document's, and takes that role", async () => {
  for (const [name, { security }] of OPERATIONS) {
    const [role] = security[0]?.operator ?? [];
    // The metrics are open to this test, which is on loopback.
    if (!role || name === 'GET /metrics') continue;
    // With no body and no such id, nothing is changed.
    const statusOf = async (key) => (await client.send(name, { id: 'none', key })).status;
    const below = ROLES[ROLES.indexOf(role) - 1];
    expect(await statusOf(null), name).toBe(401);
    if (below) expect(await statusOf(KEYS[below]), name).toBe(403);
    expect([401, 403], name).not.toContain(await statusOf(KEYS[role]));
  }
});
