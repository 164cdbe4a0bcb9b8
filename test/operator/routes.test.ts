// Through fastify's inject, with no socket, as the commands use the routes on a data folder.
import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import Fastify from 'fastify';
import pino from 'pino';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { assemble } from '../../src/assemble.js';
import { createLiveSettings, resolveSettings } from '../../src/config/index.js';
import { registerOperatorRoutes } from '../../src/operator/index.js';
import { ROOT, scratch } from '../support/gateway.js';

// The pages under /connect ask their visitors to sign in, and have tests of their own.
const OPEN = /^\/(connect.*|health|readyz|metrics|jwks\.json|console.*|admin\/sign-in.*|admin\/slack\/actions|)$/;
const OPERATOR = { authorization: 'Bearer operator-key' };
const dataDir = scratch();
const app = Fastify({ routerOptions: { ignoreTrailingSlash: true } });
const routes = [];
let assembly;
let draining = false;

beforeAll(async () => {
  const config = { dataDir, agents: { ci: { key: 'agent-key' } }, operators: { ops: { key: 'operator-key' } } };
  const site = { baseUrl: () => 'http://localhost', isDraining: () => draining };
  assembly = await assemble(createLiveSettings(resolveSettings(config, {})), {
    ...site,
    log: pino({ enabled: false }),
  });
  app.addHook('onRoute', ({ method, url }) => void (method !== 'HEAD' && routes.push({ method, url })));
  registerOperatorRoutes(app, assembly.services, site);
  await app.ready();
});
afterAll(async () => {
  await assembly?.close();
  rmSync(dataDir, { recursive: true });
});

test('no route that holds data is open, and an agent reaches none under /admin', async () => {
  const closed = routes.filter(({ url }) => !OPEN.test(url));
  expect(closed.length).toBeGreaterThan(15);
  for (const route of closed) {
    const { statusCode, headers, json } = await app.inject(route);
    expect([route, statusCode]).toEqual([route, 401]);
    expect(json().correlation_id).toBe(headers['x-clavenar-correlation-id']);
    if (!route.url.startsWith('/admin')) continue;
    const asAgent = await app.inject({ ...route, headers: { authorization: 'Bearer agent-key' } });
    expect([route, asAgent.statusCode]).toEqual([route, 403]);
  }
});

test('the manual lists every route', () => {
  const manual = readFileSync(join(ROOT, 'docs/reference/api.md'), 'utf8').replace(/\{\w+\}/g, '{}');
  expect(
    routes.filter(({ method, url }) => !manual.includes(`| ${method} | \`${url.replace(/:\w+/g, '{}')}\` |`)),
  ).toEqual([]);
});

test('metrics are open to loopback alone, and not through a proxy there', async () => {
  const status = async (options) => (await app.inject({ url: '/metrics', ...options })).statusCode;
  expect(await status({})).toBe(200);
  expect(await status({ remoteAddress: '192.0.2.1' })).toBe(401);
  expect(await status({ headers: { 'x-forwarded-for': '192.0.2.1' } })).toBe(401);
  expect(await status({ remoteAddress: '192.0.2.1', headers: OPERATOR })).toBe(200);
});

test('a draining gateway is alive but not ready', async () => {
  expect((await app.inject('/readyz')).statusCode).toBe(200);
  draining = true;
  expect((await app.inject('/readyz')).json()).toMatchObject({ status: 'not_ready', checks: { accepting: false } });
  expect((await app.inject('/health')).statusCode).toBe(200);
});

test.each([
  ['', 400, 'must be JSON'],
  ['{"tool":"a","tool":"b"}', 400, 'repeats a key'],
  ['[]', 400, 'This route takes: kind, tool'],
  [`{"tool":"${'x'.repeat(2 ** 20)}"}`, 413, '1 MiB'],
  ['{"tool":"a","workspace":"none"}', 404, 'workspace'],
])('bad body %# is refused with its cause', async (payload, status, words) => {
  const headers = { ...OPERATOR, 'content-type': 'application/x-www-form-urlencoded' };
  const answer = await app.inject({ method: 'POST', url: '/admin/policy/test', headers, payload });
  expect([answer.statusCode, answer.json().message]).toEqual([status, expect.stringContaining(words)]);
});

test('without their settings, the sign-in and the Slack buttons are off', async () => {
  expect((await app.inject('/admin/sign-in')).json()).toEqual({ oauth: false, issuer: null });
  expect((await app.inject('/admin/sign-in/start?moved')).headers.location).toContain('oauth.console');
  expect((await app.inject({ method: 'POST', url: '/admin/slack/actions' })).statusCode).toBe(404);
});
