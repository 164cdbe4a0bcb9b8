// What commands say to someone who makes a newcomer's slips, or who has none of the gateway's variables.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { rawClient } from '../support/clients.js';
import { OPERATOR_KEY, openFixture, openGateway } from '../support/in-process.js';
import { useHome } from './harness.js';

const home = useHome();
const SECRETS = ['OPERATOR_KEY', 'CI_KEY', 'MODEL_KEY', 'GUARD_KEY'];
const env = { ...Object.fromEntries(SECRETS.map((name) => [name, `the-${name}`])), HOOK: 'http://127.0.0.1:1/hook' };
let fixture, gateway, settings;

const local = (...args) => home.run([...args, '--data-dir', gateway.dataDir]);
const remote = (...args) => home.run([...args, '--url', gateway.url, '--token', env.OPERATOR_KEY]);

beforeAll(async () => {
  fixture = await openFixture();
  settings = {
    mcpServers: { crm: { url: fixture.url, tools: { exclude: ['crm__count', 'delete_*'], unchecked: 'crm__echo' } } },
    agents: { ci: { keys: ['${CI_KEY}'] } },
    operators: { security: { key: '${OPERATOR_KEY}' } },
    alerts: { slackWebhookUrl: '${HOOK}' },
    input: { llm: { url: 'http://127.0.0.1:1/v1', model: 'small', apiKey: '${MODEL_KEY}' } },
    workspaces: { finance: { policy: { rules: [{ name: 'ask-first', tool: 'crm__echo', action: 'review' }] } } },
  };
  gateway = await openGateway(settings, { env });
});
afterAll(() => Promise.all([gateway.stop(), fixture.stop()]));

describe("in a shell without the gateway's variables", () => {
  it('blocks, and shows the block as one with no end', async () => {
    expect(await local('block', 'agent', 'ci')).toMatchObject({ code: 0 });
    expect((await local('blocks')).stdout).toMatch(/^agent +ci +\(all\) +\S+ +\(no end\)/m);
    expect(await local('unblock', 'agent', 'ci')).toMatchObject({ code: 0 });
  });

  it.each([
    ['tool', 'echo', 'No tool of that name was called in the last day. Did you mean crm__echo?'],
    ['tool', 'crm__e*', 'It covers 1 tool called in the last day.'],
    ['server', 'crn', 'No server of that name was called in the last day.'],
    ['agent', 'cii', 'No agent known today has such a name.'],
  ])('says what a block of the %s %s covers', async (kind, name, text) => {
    await rawClient(gateway.mcp, { key: env.CI_KEY }).call('crm__echo', { message: 'Hi' });
    expect((await local('block', kind, name)).stdout).toContain(text);
    await local('unblock', kind, name);
  });

  it("does not pass this shell's view of a server for the gateway's", async () => {
    const mcpServers = { crm: { url: fixture.url, headers: { Authorization: '${CRM_TOKEN}' } } };
    const file = home.write('token.json', { ...settings, mcpServers });
    const { stdout, stderr } = await local('servers', 'diff', 'crm', '--config', file);
    expect(stderr).toContain('To see them as the running gateway does, pass --url.');
    expect(stdout).toMatch(/It has not been read.*CRM_TOKEN/);
  });

  it('still needs the keys to check a token, and does not advise a default for one', async () => {
    const { code, stderr } = await local('blocks', '--token', 'any');
    expect([code, stderr]).toEqual([2, expect.stringContaining('needs the variable OPERATOR_KEY')]);
    expect(stderr).not.toContain(':-default');
  });

  it("needs a classifier's key only to start servers", async () => {
    const scans = { classifiers: [{ url: 'http://127.0.0.1:1', headers: { Authorization: '${GUARD_KEY}' } }] };
    const file = home.write('guarded.json', { ...settings, scans });
    expect(await local('blocks', '--config', file)).toMatchObject({ code: 0 });
    expect((await local('servers', 'list', '--config', file)).stderr).toContain('needs the variable GUARD_KEY');
  });

  it('never serves or passes a check without them', async () => {
    expect((await home.run(['check', '--offline', '--config', gateway.file])).code).toBe(2);
    await expect(openGateway(settings)).rejects.toThrow('needs the variable');
  });
});

describe('policy test', () => {
  const tried = async (...args) =>
    (await local('policy', 'test', 'crm__echo', '--config', gateway.file, ...args)).stdout;

  it('judges an added agent in its own workspace', async () => {
    await remote('agents', 'add', 'payments', '--workspace', 'finance');
    expect(await tried('--agent', 'payments')).toMatch(/Verdict +review.*Workspace +finance/s);
    expect(await tried('--agent', 'ci')).not.toContain('Note');
  });

  it('says when it had to assume a workspace', async () => {
    expect(await tried('--agent', 'paymnets')).toMatch(/Note +No agent is named paymnets/);
    expect(await tried()).toMatch(/Note +No agent is named anonymous/);
    expect(await tried('--agent', 'someone', '--workspace', 'finance')).not.toContain('Note');
  });
});

it('warns of a rule name that is not in force', async () => {
  expect((await remote('audit', '--would-stop', 'ask-frist')).stderr).toContain('No rule in force is named ask-frist');
  expect((await remote('audit', '--would-stop', 'ask-first')).stderr).toBe('');
});

it("reports a prefix where the server's own names belong", async () => {
  const { problems } = JSON.parse((await remote('servers', 'list', '--json')).stdout)[0];
  expect(problems.filter((text) => text.includes('leave out crm__'))).toEqual([
    expect.stringContaining('tools.exclude has "crm__count"'),
    expect.stringContaining('tools.unchecked has "crm__echo"'),
  ]);
  expect(problems.join()).not.toContain('delete_*');
});

it('tells a client that left out the prefix what form a name has', async () => {
  const { body } = await rawClient(gateway.mcp, { key: env.CI_KEY }).call('echo');
  expect(body.error.message).toContain('serverId__name');
});

it('says how old an empty diff is', async () => {
  expect((await remote('servers', 'diff', 'crm')).stdout).toMatch(/last read at \d{4}.*isthmus servers sync crm/);
});

it('shows no count of calls on a row about a server', async () => {
  const upgraded = await openFixture('--version', '9.0.0');
  onTestFinished(upgraded.stop);
  await gateway.reload({ ...settings, mcpServers: { crm: { url: fixture.url, next: { url: upgraded.url } } } });
  await remote('servers', 'approve', 'crm', '--next');
  await gateway.reload(settings);
  const rows = JSON.parse((await remote('audit', '--event', 'MCP_SERVER_APPROVED', '--json')).stdout);
  expect(rows[0].policy_decision.count).toBeGreaterThan(0);
  expect((await remote('audit', '--event', 'MCP_SERVER_APPROVED')).stdout).not.toMatch(/undefined|×/);
});

it('counts the rows of an export, and holds it to a head that was kept', async () => {
  const head = async () => /\d+:[0-9a-f]{64}/.exec((await remote('ledger', 'head')).stdout)[0];
  const kept = await head();
  await remote('block', 'tool', 'x', '--for', '1h');
  const file = join(home.dir, 'all.jsonl');
  const { stderr } = await remote('ledger', 'export', '--output', file);
  expect(stderr).toContain(`Wrote ${readFileSync(file, 'utf8').trim().split('\n').length - 1} rows`);
  await remote('unblock', 'tool', 'x');

  const verify = (...args) => home.run(['ledger', 'verify', ...args]);
  expect(await verify(file, '--head', kept)).toMatchObject({ code: 0 });
  expect(await verify(file, '--head', kept.replace(/:.*/, `:${'0'.repeat(64)}`))).toMatchObject({ code: 1 });
  expect(await verify(file, '--head', await head())).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('is not in this export'),
  });
  expect((await verify('nowhere')).stderr).toContain('nowhere does not exist');
});

it('says why a candidate at another origin was refused, and offers no approval', async () => {
  const guarded = createServer((_, response) => response.writeHead(401).end()).listen(0, '127.0.0.1');
  await once(guarded, 'listening');
  const next = { url: `http://127.0.0.1:${guarded.address().port}/mcp`, oauth: false };
  const other = await openGateway({ mcpServers: { crm: { url: fixture.url, headers: { 'X-Key': 'k' }, next } } });
  onTestFinished(() => other.stop().then(() => void guarded.close()));
  const { stdout } = await home.run(['servers', 'diff', 'crm', '--next', '--url', other.url, '--token', OPERATOR_KEY]);
  expect(stdout).toContain('inherits no headers');
  expect(stdout).not.toContain('To approve');
});

it('warns of a rule only if it matches in none of its workspaces, and of a server in none', async () => {
  const [crm, bank, spare] = Array(3).fill({ url: fixture.url });
  const file = home.write('teams.json', {
    mcpServers: { crm, bank, spare },
    policy: { rules: ['bank__echo', 'bnak__echo'].map((tool) => ({ name: tool, tool, action: 'deny' })) },
    workspaces: { default: { servers: ['crm'] }, finance: { servers: ['bank'] } },
  });
  expect((await home.json(['check', '--config', file])).warnings).toEqual([
    expect.stringContaining('no workspace with the server spare'),
    expect.stringContaining('Rule bnak__echo matches no listed tool.'),
  ]);
});

it('does not ask for the --config that was just given', async () => {
  const { stderr } = await home.run(['pending', 'list', '--config', home.write('unused.json', {})]);
  expect(stderr).toContain('Pass the --data-dir');
  expect(stderr).not.toContain('--config');
});

it.each([
  [{ publicUrl: 'https://mcp.example', allowAnonymous: false }, 401, false],
  [{ publicUrl: 'https://mcp.example' }, 200, true],
  [{ publicUrl: 'https://mcp.example', allowAnonymous: true }, 200, false],
  [{ allowAnonymous: false }, 200, false],
])('on loopback with %j, a call with no key gets %i', async (config, status, warns) => {
  const other = await openGateway(config);
  onTestFinished(other.stop);
  expect((await rawClient(other.mcp).send('tools/list')).status).toBe(status);
  expect(other.log().includes('Anyone who reaches publicUrl')).toBe(warns);
});
