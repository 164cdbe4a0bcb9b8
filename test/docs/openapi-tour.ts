// Uses every operation of the API with success, on a gateway that has something to say to each.
import { createHmac, generateKeyPairSync, hash, sign } from 'node:crypto';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, vi } from 'vitest';
import { canonicalJson } from '../../src/protocol/json.js';
import { decision } from '../e2e/clavenar/wire.js';
import { MODERN, rawClient } from '../support/clients.js';
import { ROOT } from '../support/site.js';

const ASSETS = join(ROOT, 'dist/console/assets');
const SLACK_SECRET = 'fake-slack-secret';
const workload = generateKeyPairSync('ec', { namedCurve: 'P-256' });

export const IS_CONSOLE_BUILT = existsSync(ASSETS);

export const settingsFor = ({ issuer, running, candidate, mail }) => ({
  mcpServers: {
    crm: { url: running.url, next: { url: candidate.url, shadow: ['find'] } },
    mail: { url: mail.url, oauth: { login: 'agent' } },
  },
  agents: {
    ci: { key: 'key-ci' },
    runner: {
      key: 'key-runner',
      decisions: 'signed',
      receiptKey: workload.publicKey.export({ format: 'pem', type: 'spki' }),
    },
  },
  oauth: { issuer: issuer.url, scopes: ['mcp'], operatorRole: 'admin', console: { clientId: 'console' } },
  toolsets: { reading: { tools: 'crm__find' } },
  policy: {
    rules: [
      { tool: 'crm__pay', action: 'review' },
      { name: 'no-drop', tool: 'crm__drop', action: 'deny' },
    ],
  },
  approvals: { hold: 0 },
  audit: { keepArguments: '1h', keepResults: '1h' },
  ledger: { archive: 'archive' },
  alerts: { slackSigningSecret: SLACK_SECRET },
});

const call = ({ mcp }, tool, { key = 'key-ci', revision = MODERN, ...options } = {}) =>
  rawClient(mcp, { revision, key }).call(tool, { n: 1 }, options);
const until = (isTrue) => vi.waitUntil(isTrue, { timeout: 20_000, interval: 10 });
const queryOf = (url) => Object.fromEntries(new URL(url).searchParams);

async function releases({ ask, send }, { gateway, running }) {
  const id = 'crm';
  await ask('POST /admin/servers/{id}/next/sync', { id });
  const { digest } = await ask('GET /admin/servers/{id}/next/diff', { id });
  await ask('POST /admin/servers/{id}/next/approve', { id, body: { digest } });
  await call(gateway, 'crm__find');
  await until(async () => (await ask('GET /admin/servers/{id}/compare', { id })).tools.length > 0);

  running.tools[0].inputSchema = { type: 'object', required: ['n'] };
  await ask('POST /admin/servers/{id}/sync', { id });
  const diff = await ask('GET /admin/servers/{id}/diff', { id, query: { since: '1d', callers: true } });
  expect(diff.changes[0].callers).not.toEqual([]);
  expect((await send('POST /admin/servers/{id}/approve', { id, body: { digest } })).status).toBe(409);
  await ask('POST /admin/servers/{id}/approve', { id, body: { digest: diff.digest } });
  await ask('GET /admin/servers');
  await ask('GET /admin/servers/{id}', { id });
  await ask('GET /admin/outdated');
}

async function reviews({ ask, send }, { gateway }) {
  const { correlationId: id } = await call(gateway, 'crm__pay');
  await ask('GET /pending', { query: { status: 'all', limit: 5, sort: 'newest' } });
  await ask('GET /pending/{id}', { id, key: 'key-ci' });
  await ask('GET /admin/pending', { query: { offset: 0 } });
  await ask('POST /pending/{id}/decide', { id, body: { decision: 'deny', note: 'No.' } });
  expect((await send('POST /pending/{id}/decide', { id, body: { decision: 'allow' } })).status).toBe(409);
  await ask('GET /admin/pending/{id}', { id });

  const press = { type: 'block_actions', user: { id: 'U0' }, actions: [{ action_id: 'isthmus_deny', value: id }] };
  const form = { payload: JSON.stringify(press) };
  const timestamp = String(Math.floor(Date.now() / 1000));
  const signature = createHmac('sha256', SLACK_SECRET).update(`v0:${timestamp}:${new URLSearchParams(form)}`);
  const headers = { 'x-slack-request-timestamp': timestamp, 'x-slack-signature': `v0=${signature.digest('hex')}` };
  await ask('POST /admin/slack/actions', { form, headers, key: null });
}

async function receipts({ ask, send }, { gateway }) {
  await ask('GET /jwks.json');
  const { body: authorization } = await call(gateway, 'crm__find', { key: 'key-runner', headers: decision() });
  const claims = authorization.authorization;
  const copied =
    'authorization_id idempotency_id correlation_id agent_id agent_spiffe tenant credential_fingerprint method payload_sha256';
  const unsigned = {
    contract: 'clavenar.execution/v1',
    stage: 'execution.completed',
    ...Object.fromEntries(copied.split(' ').map((name) => [name, claims[name]])),
    authorization,
    result_sha256: `sha256:${hash('sha256', '{}')}`,
    effect_id: 'effect-1',
  };
  const signature = sign('sha256', Buffer.from(canonicalJson(unsigned)), {
    key: workload.privateKey,
    dsaEncoding: 'ieee-p1363',
  });
  const { credential_fingerprint } = claims;
  const body = {
    ...unsigned,
    workload_signature: { algorithm: 'ES256', credential_fingerprint, value: signature.toString('base64url') },
  };
  for (const status of [201, 200])
    expect((await send('POST /execution-receipts', { body, key: 'key-runner' })).status).toBe(status);
}

async function logins({ ask }, { issuer }) {
  const [id, form] = ['mail', { server: 'mail' }];
  const comeBack = async (to) => ask('GET /connect/callback', { query: queryOf(await issuer.signIn(to, 'ann')) });
  const { link } = await ask('POST /admin/servers/{id}/login', { id, body: { agent: 'ci' } });
  await ask('GET /admin/login-links/{token}', { id: link.token });
  await ask('POST /connect/sign-in', { form: { key: 'key-ci', link: link.token } });
  await ask('GET /connect/link/{token}', { id: link.token });
  await comeBack(await ask('POST /connect/link/{token}', { id: link.token, form: {} }));
  await ask('GET /admin/servers/{id}/logins', { id, query: { next: false } });
  await ask('GET /connect');
  await ask('POST /connect/logout', { form });
  await comeBack(await ask('POST /connect/login', { form }));
  await ask('POST /admin/servers/{id}/logout', { id, body: { agent: 'ci' } });
  await ask('POST /connect/sign-out', { form: {} });
}

async function agents({ ask }, { gateway, issuer }) {
  await ask('POST /admin/agents', { body: { name: 'new', groups: ['a'], expires: '90d' } });
  await ask('POST /admin/agents/{id}/rotate', { id: 'new', body: { grace: '1h' } });
  await ask('POST /admin/agents/{id}/revoke', { id: 'new' });
  await call(gateway, 'crm__find', { key: await issuer.sign({ aud: gateway.mcp, sub: 'bob', name: 'Bob' }) });
  await until(async () => Object.keys(await ask('GET /admin/people')).length > 0);
  const person = { id: `oauth:${issuer.url}#bob`, body: { reason: 'A test.' } };
  await ask('POST /admin/agents/{id}/revoke', person);
  await ask('POST /admin/agents/{id}/restore', person);
  await ask('GET /admin/agents', { query: { workspace: 'default' } });
}

async function blocks({ ask }) {
  const block = { kind: 'tool', name: 'crm__drop' };
  await ask('POST /admin/blocks', { body: { ...block, reason: 'A test.', for: '1h' } });
  await ask('GET /admin/blocks');
  await ask('GET /admin/status');
  await ask('POST /admin/policy/test', { body: { tool: 'crm__drop', arguments: { n: 1 }, agent: 'ci' } });
  await ask('POST /admin/blocks/lift', { body: block });
}

async function reports({ ask }, { gateway }) {
  await call(gateway, 'crm__drop', { revision: '2025-06-18' });
  await ask('GET /admin/tools', { query: { agent: 'ci', since: '1d' } });
  await ask('GET /admin/tools/search', { query: { query: 'find', limit: 2 } });
  for (const path of ['/admin/policy', '/admin/migration', '/admin/traffic', '/health', '/readyz', '/metrics'])
    await ask(`GET ${path}`);
}

async function consoleAndSignIn({ ask }, { issuer }) {
  for (const path of ['/', '/console', '/admin/whoami', '/admin/sign-in']) await ask(`GET ${path}`);
  for (const id of IS_CONSOLE_BUILT ? readdirSync(ASSETS) : []) await ask('GET /console/assets/{name}', { id });
  const query = queryOf(await issuer.signIn(await ask('GET /admin/sign-in/start'), 'ops'));
  expect(await ask('GET /admin/sign-in/callback', { query })).toContain('#token=');
}

async function ledger({ ask }) {
  const { calls } = await ask('GET /admin/calls', { query: { agent: 'ci', limit: 50 } });
  for (const { id } of calls) await ask('GET /admin/calls/{id}', { id });
  await ask('GET /audit/correlation/{id}', { id: calls[0].id });
  await ask('GET /admin/tool-counts', { query: { by: 'agent' } });
  await ask('GET /admin/audit', { query: { authorized: true, after: 0 } });
  for (const path of ['/admin/audit', '/admin/calls']) await ask(`GET ${path}`, { query: { format: 'csv' } });
  await ask('GET /admin/audit/count');
  for (const path of ['/audit/{id}', '/audit/{id}/count', '/verify'])
    await ask(`GET ${path}`, { id: 'ci', key: 'key-ci' });
  const { seq } = await ask('GET /admin/ledger/head');
  const cut = await ask('GET /admin/ledger/verify', { query: { head: `${seq + 1000}:${'0'.repeat(64)}` } });
  expect(cut.valid).toBe(false);
  await ask('GET /admin/ledger/export', { query: { since: '1h' } });
  await ask('POST /admin/ledger/archive', { body: { before: '0s' } });
  await ask('GET /admin/ledger/verify');
}

async function withdrawals({ ask }) {
  await ask('POST /admin/servers/{id}/next/withdraw', { id: 'crm', body: {} });
  await ask('POST /admin/servers/{id}/withdraw', { id: 'crm', body: {} });
}

/** In this order, since the reports and the ledger need the earlier calls. */
export const TOUR = [
  releases,
  reviews,
  receipts,
  logins,
  agents,
  blocks,
  reports,
  consoleAndSignIn,
  ledger,
  withdrawals,
];
