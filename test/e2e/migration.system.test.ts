// The steps of docs/guides/move-clients.md and upgrade-server.md, on one fleet.
import { randomUUID } from 'node:crypto';
import { appendFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { connect, MODERN, rawClient, textOf } from '../support/clients.js';
import { runCommand } from '../support/command.js';
import { OPERATOR_KEY, openFixture, openGateway, scratch, stdioFixture } from '../support/in-process.js';

const LEGACY = '2025-11-25';
const QUARANTINED = 'MCP_SERVER_QUARANTINED';
const keyOf = (agent) => `key-of-${agent}-0123456789`;
const folder = scratch();
const script = join(folder, 'notes.mjs');
const remote = {};
let settings;
let gateway;

/** Installs a release of the stdio server. */
function install(era, ...more) {
  const [program, ...args] = stdioFixture(era, {}, ...more).args;
  writeFileSync(script, `process.argv.push(...${JSON.stringify(args)});\n`);
  appendFileSync(script, `await import(${JSON.stringify(pathToFileURL(program))});\n`);
}

beforeAll(async () => {
  install('legacy');
  remote.crm = await openFixture('--era', 'legacy');
  remote.wiki = await openFixture('--era', 'legacy', '--transport', 'sse');
  settings = {
    mcpServers: {
      crm: { url: remote.crm.url },
      notes: { command: process.execPath, args: [script] },
      wiki: { url: remote.wiki.url },
    },
    agents: Object.fromEntries(['ide', 'cron', 'sdk', 'probe'].map((agent) => [agent, { key: keyOf(agent) }])),
    sseSunset: new Date(Date.now() + 30 * 86_400_000).toISOString().slice(0, 10),
  };
  gateway = await openGateway(settings, { dir: folder });
});

afterAll(async () => {
  await gateway?.stop();
  await Promise.all(Object.values(remote).map(({ stop }) => stop()));
  rmSync(folder, { recursive: true });
});

const cli = (...args) =>
  runCommand([...args, '--url', gateway.url, '--token', OPERATOR_KEY], {
    env: { ISTHMUS_DATA_DIR: join(folder, 'operator') },
  });
const report = async (query = '') => (await gateway.api(`/admin/migration${query}`)).body;
const as = (agent, revision, more) => rawClient(gateway.mcp, { key: keyOf(agent), revision, name: agent, ...more });
const echo = (client, options) => client.call('crm__echo', { message: 'hi' }, options);
const agentsOf = (clients) => [...new Set(clients.map(({ agent }) => agent))];
const breaking = ({ wouldBreak }, least) =>
  agentsOf(wouldBreak.minRevision.find(({ revision }) => revision === least).clients);
const rows = async (query) => (await gateway.api(`/admin/audit?${query}`)).body;
const selecting = (header, contract) => ({
  headers: { [header]: contract, 'x-clavenar-idempotency-id': randomUUID() },
});

function change(more) {
  settings = { ...settings, ...more };
  return gateway.reload(settings);
}

describe('measuring', () => {
  beforeAll(async () => {
    const ide = await connect('legacy', gateway.mcp, {
      key: keyOf('ide'),
      name: 'editor',
      capabilities: { roots: {} },
    });
    for (const server of ['crm', 'wiki']) await ide.callTool({ name: `${server}__echo`, arguments: { message: 'hi' } });
    await ide.close();
    await echo(as('cron'));
    await as('probe', '2025-06-18').send('tools/list');
    await echo(
      as('sdk', MODERN, { name: 'executor' }),
      selecting('x-clavenar-server-execution-contract', 'clavenar.server-execution/v1'),
    );
    await echo(as('sdk'), selecting('x-clavenar-decision-contract', 'clavenar.decision/v1'));
    await gateway.close();
    gateway = await openGateway(settings, { dir: folder });
  });

  test('the report has each client and server, from before a restart', async () => {
    const found = JSON.parse((await cli('migration', '--json')).stdout);
    const clients = found.clients.map(({ agent, kind, calls, revisions, deprecatedFeatures }) =>
      [agent, kind, calls, ...revisions.map(({ revision }) => revision), ...deprecatedFeatures].join(' '),
    );
    expect(clients.sort()).toEqual([
      'cron unselected 1 none',
      `ide unselected 2 ${LEGACY} roots`,
      'probe control 0 2025-06-18',
      'sdk decision 1 none',
      `sdk server_execution 1 ${MODERN}`,
    ]);
    expect(found.servers).toMatchObject([
      { id: 'crm', transport: 'streamable-http', revision: LEGACY, daysToSunset: null },
      { id: 'notes', transport: 'stdio', revision: LEGACY, daysToSunset: null },
      { id: 'wiki', transport: 'sse', revision: LEGACY, daysToSunset: expect.toBeOneOf([29, 30]) },
    ]);
  });

  test('it says who would break, and what to do next', async () => {
    const found = await report();
    expect(agentsOf(found.wouldBreak.selectionRequired)).toEqual(['cron', 'ide']);
    expect(breaking(found, '2025-06-18')).toEqual(['cron']);
    expect(breaking(found, MODERN)).toEqual(['cron', 'ide', 'probe']);
    expect(found.next[0]).toContain('Move wiki to Streamable HTTP');
    const { stdout } = await cli('migration');
    expect(stdout).toMatch(/ide .*editor .*2025-11-25/);
    expect(stdout.trimEnd().endsWith(found.next.at(-1))).toBe(true);
  });
});

describe('moving servers under steady traffic', () => {
  /** The official 1.x client calls `server` without pause, and `wiki` between those calls. */
  async function traffic(server) {
    const client = await connect('legacy', gateway.mcp, { key: keyOf('ide'), name: 'editor' });
    const call = (name) =>
      client.callTool({ name, arguments: {} }).then(
        (result) =>
          result._meta?.['isthmus/verdict']?.code.replace(/upstream_unavailable|outcome_unknown/, 'down') ??
          JSON.parse(textOf(result)).era,
        (error) => error.message,
      );
    const seen = { phases: [], others: new Set() };
    let running = true;
    const loop = (async () => {
      for (let calls = 0; running && calls < 3000; calls++) {
        const ending = await call(`${server}__whoami`);
        if (ending !== seen.phases.at(-1)) seen.phases.push(ending);
        seen.others.add(await call('wiki__whoami'));
        await sleep(25);
      }
    })();
    onTestFinished(async () => {
      running = false;
      await loop;
      await client.close();
    });
    await expect.poll(() => seen.phases).toEqual(['legacy']);
    return seen;
  }

  async function approveOnce(server, seen) {
    await cli('servers', 'sync', server);
    await expect.poll(() => seen.phases.at(-1)).toBe(QUARANTINED);
    expect((await cli('servers', 'diff', server)).stdout).toContain('2.0.0');
    expect(await cli('servers', 'approve', server)).toMatchObject({ code: 0 });
    await expect.poll(() => seen.phases.at(-1)).toBe('modern');

    expect((await gateway.api(`/admin/servers/${server}/sync`, { body: {} })).body.state).toBe('approved');
    expect(await rows(`event=MCP_SERVER_APPROVED&server=${server}`)).toHaveLength(1);
    const [{ policy_decision }] = await rows(`event=upstream.outcome&server=${server}&limit=1`);
    expect(policy_decision).toMatchObject({ client_revision: LEGACY, upstream_revision: MODERN });
    expect([...seen.others]).toEqual(['legacy']);
  }

  test('an HTTP server is upgraded in place, quarantined, and approved once', async () => {
    const seen = await traffic('crm');
    await remote.crm.stop();
    await expect.poll(() => seen.phases.at(-1)).toBe('down');
    remote.crm = await openFixture('--era', 'modern', '--version', '2.0.0', '--port', new URL(remote.crm.url).port);
    await expect.poll(() => seen.phases.at(-1)).toBe(QUARANTINED);
    await approveOnce('crm', seen);
    expect(seen.phases).toEqual(['legacy', 'down', QUARANTINED, 'modern']);
  });

  test('so is a stdio server, whose old process serves until then', async () => {
    const seen = await traffic('notes');
    install('modern', '--version', '2.0.0');
    await approveOnce('notes', seen);
    expect(seen.phases).toEqual(['legacy', QUARANTINED, 'modern']);
  });

  test('a server that only leaves old SSE needs no approval', async () => {
    remote.newWiki = await openFixture('--era', 'legacy');
    await change({ mcpServers: { ...settings.mcpServers, wiki: { url: remote.newWiki.url } } });
    await expect
      .poll(async () => (await report()).servers.at(-1))
      .toMatchObject({ transport: 'streamable-http', daysToSunset: null });
    expect(textOf((await as('cron').call('wiki__echo', { message: 'hi' })).result)).toBe('hi');
  });
});

describe('retiring revisions', () => {
  test('for one agent, with a refusal that says what to change', async () => {
    await change({ agents: { ...settings.agents, cron: { key: keyOf('cron'), minRevision: '2025-06-18' } } });
    await expect.poll(async () => (await echo(as('cron'))).status).toBe(400);
    expect((await echo(as('cron'))).error).toMatchObject({
      code: -32022,
      message: expect.stringMatching(/2025-06-18 or later.*MCP-Protocol-Version/),
      data: { supported: [MODERN, LEGACY, '2025-06-18'] },
    });
    expect([(await echo(as('cron', '2025-06-18'))).status, (await echo(as('ide'))).status]).toEqual([200, 200]);
  });

  test('for all, only recorded in observe mode', async () => {
    await change({ minRevision: MODERN, mode: 'observe' });
    await expect.poll(async () => (await echo(as('ide', LEGACY))).headers.get('x-clavenar-mode')).toBe('observe');
    expect(textOf((await echo(as('ide', LEGACY))).result)).toBe('hi');
    await expect
      .poll(() => rows('event=MCP_REVISION_RETIRED&agent=ide'))
      .toMatchObject([{ authorized: true, policy_decision: { feature: LEGACY } }]);
  });

  test('for all, but for an agent that is given longer', async () => {
    await change({ mode: 'enforce' });
    await expect.poll(async () => (await echo(as('ide', LEGACY))).status).toBe(400);
    await expect(connect('legacy', gateway.mcp, { key: keyOf('ide') })).rejects.toThrow('drop initialize');
    await expect.poll(async () => (await rows('event=MCP_REVISION_RETIRED&agent=ide'))[0].authorized).toBe(false);
    expect((await echo(as('cron', '2025-06-18'))).status).toBe(200);
  });
});

test('once all has moved, the report says so', async () => {
  await remote.newWiki.stop();
  remote.newWiki = await openFixture('--era', 'modern', '--port', new URL(remote.newWiki.url).port);
  await cli('servers', 'sync', 'wiki');
  await cli('servers', 'diff', 'wiki');
  expect(await cli('servers', 'approve', 'wiki')).toMatchObject({ code: 0 });
  const since = new Date().toISOString();
  const client = await connect('modern', gateway.mcp, { key: keyOf('ide'), name: 'new-editor' });
  onTestFinished(() => client.close());
  for (const server of ['crm', 'notes', 'wiki']) {
    expect(textOf(await client.callTool({ name: `${server}__echo`, arguments: { message: 'hi' } }))).toBe('hi');
  }
  expect((await report(`?since=${since}`)).next).toEqual([expect.stringContaining('Nothing is left to move')]);
  expect((await gateway.api('/verify')).body.valid).toBe(true);
});
