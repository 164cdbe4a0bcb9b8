// `isthmus tools` and its routes.
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { tokensOf } from '../../src/operator/tools/tokens.js';
import { MODERN, rawClient } from '../support/clients.js';
import { runCommand } from '../support/command.js';
import { OPERATOR_KEY, openGateway, scratch } from '../support/in-process.js';
import { startPuppet } from '../support/puppet.js';

const ODD = 'pay*${HOME}';
let crm;
let vault;
let gateway;
let settings;
const raw = (key, path = '') => rawClient(gateway.mcp + path, { revision: MODERN, key });
const report = async (query = '', token = OPERATOR_KEY) => (await gateway.api(`/admin/tools?${query}`, { token })).body;
const column = (rows, key) => Object.fromEntries(rows.map((row) => [row.name, row[key]]));

beforeAll(async () => {
  const contacts = [
    { name: 'find', description: 'Finds a\ncontact. '.repeat(20) },
    { name: 'erase' },
    { name: 'merge' },
  ];
  [crm, vault] = await Promise.all([startPuppet([...contacts, { name: ODD }]), startPuppet([{ name: 'unseal' }])]);
  settings = {
    mcpServers: { crm: { url: crm.url }, vault: { url: vault.url } },
    toolsets: { reading: { tools: ['crm__find', 'crm__typo'] }, secrets: { tools: 'vault__*' } },
    workspaces: { sales: { servers: 'crm' } },
    agents: {
      ci: { key: 'ci' },
      seeker: { key: 'seeker', workspace: 'sales', discovery: 'search', alwaysList: 'crm__merge' },
    },
    operators: { all: { key: OPERATOR_KEY }, sales: { key: 'sales', role: 'viewer', workspaces: ['sales'] } },
    policy: { rules: [{ tool: 'crm__erase', action: 'deny' }] },
  };
  gateway = await openGateway(settings);
  const odd = (await raw('ci').send('tools/list')).result.tools.find(({ name }) => name.includes('pay')).name;
  for (const name of ['crm__find', 'crm__find', 'crm__erase', 'vault__unseal', odd]) await raw('ci').call(name);
  await raw('seeker').call('isthmus__call_tool', { name: 'crm__find' });
  return () => gateway.stop();
});
afterAll(() => Promise.all([crm.stop(), vault.stop()]));

test('a token is four characters of ASCII, or one of another script', () => {
  expect(tokensOf([{ a: 'x'.repeat(32) }, { a: '天气预报' }])).toBe(10 + 2 + 4);
});

test('tools, servers and toolsets have their tokens and calls', async () => {
  const { total, tools, servers, toolsets, sees, warnings } = await report();
  const [find] = (await raw('ci', '/toolsets/reading').send('tools/list')).result.tools;
  expect(tools[0]).toMatchObject({ name: 'crm__find', tokens: tokensOf([find]), calls: 3, refused: 0 });
  expect(column(tools, 'refused').crm__erase).toBe(1);
  expect(column(servers, 'calls')).toEqual({ crm: 5, vault: 1 });
  expect(total).toEqual({ tools: 5, tokens: servers[0].tokens + servers[1].tokens, calls: 6 });
  expect(toolsets[0]).toEqual({ name: 'reading', tools: 1, tokens: tools[0].tokens, calls: 3 });
  expect([sees, warnings]).toEqual([null, [expect.stringContaining('crm__typo')]]);
  expect((await report('since=2999-01-01')).used).toBeNull();
});

test("a chosen agent's figures are those of its own list and calls", async () => {
  const { sees, tools } = await report('agent=seeker');
  const listed = (await raw('seeker').send('tools/list')).result.tools;
  expect(sees).toMatchObject({ discovery: 'search', tools: 3, tokens: tokensOf(listed) });
  expect(column(tools, 'seen')).toMatchObject({ crm__merge: 'listed', crm__find: 'searchable', crm__erase: 'hidden' });
  expect(column(tools, 'calls')).toMatchObject({ crm__find: 1, crm__erase: 0 });
  expect((await report('agent=ci&toolset=secrets')).sees.tools).toBe(1);
  expect((await report('agent=cj')).warnings[0]).toContain('No agent is named cj');
});

test("a limited operator learns nothing of another workspace's", async () => {
  const own = await report('', 'sales');
  expect([own.total.calls, own.agents]).toEqual([1, ['seeker']]);
  expect(JSON.stringify(own)).not.toMatch(/vault|secrets/);
  expect((await gateway.api('/admin/tools/search?query=unseal', { token: 'sales' })).body.tools).toEqual([]);
  expect((await report('agent=ci', 'sales')).error).toBe('forbidden');
  expect((await gateway.api('/admin/tools/search?query=unseal&agent=ci', { token: 'sales' })).status).toBe(403);
});

test.each([
  ['?workspace=none', 404],
  ['?toolset=none', 404],
  ['?since=soon', 400],
  ['/search', 400],
  ['/search?query=x&limit=0', 400],
])('/admin/tools%s gets %i', async (rest, status) => {
  expect((await gateway.api(`/admin/tools${rest}`)).status).toBe(status);
});

test('tools search shows what the model gets, also before any gateway has run', async () => {
  const { result } = await raw('seeker').call('isthmus__search_tools', { query: 'look up contacts' });
  const search = ['tools', 'search', 'look', 'up', 'contacts', '--agent', 'seeker'];
  const { stdout } = await runCommand([...search, '--json', '--url', gateway.url, '--token', OPERATOR_KEY]);
  expect(JSON.parse(stdout).tools).toEqual(result.structuredContent.tools);

  const dir = scratch();
  writeFileSync(join(dir, 'isthmus.json'), JSON.stringify(settings));
  const fresh = await runCommand([...search, '--config', join(dir, 'isthmus.json'), '--data-dir', join(dir, 'data')]);
  rmSync(dir, { recursive: true });
  expect(fresh.stdout).toMatch(/^TOOL +DESCRIPTION\ncrm__find +Finds a contact\. Finds.*…\n/);
});

test('tools list offers what an agent used as a toolset, which works as pasted', async () => {
  const { stdout } = await runCommand(['tools', 'list', '--agent', 'ci', '--data-dir', gateway.dataDir]);
  expect(stdout).toMatch(/^crm__erase +\d+ +1 +1 +hidden$/m);
  expect(stdout).toContain('The list of ci has 4 tools');
  expect(await gateway.reload({ ...settings, ...parse(stdout.slice(stdout.indexOf('\ntoolsets:'))) })).toBe(true);
  const { tools } = (await raw('ci', '/toolsets/used-by-ci').send('tools/list')).result;
  expect(tools.map(({ name }) => name)).toEqual(['crm__find', expect.stringContaining('pay'), 'vault__unseal']);
});
