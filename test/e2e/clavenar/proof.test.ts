import { hash } from 'node:crypto';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { verifyExport } from '../../../src/ledger/export.js';
import { OPERATOR_KEY, openGateway, stdioFixture } from '../../support/in-process.js';
import { agents, caller, conforming, keyOf, rowCount } from './wire.js';

const settings = {
  mcpServers: { fx: stdioFixture('modern') },
  policy: { rules: [{ tool: 'shell', action: 'deny' }] },
  workspaces: { red: { servers: ['fx'] } },
  agents: agents({ ci: {}, scout: { workspace: 'red' } }),
  operators: { tester: { key: OPERATOR_KEY }, redhead: { key: keyOf('redhead'), workspaces: ['red'] } },
};

let gateway;
let echoed;
let scouted;
beforeAll(async () => {
  gateway = await openGateway(settings);
  const ci = caller(gateway, 'ci');
  echoed = (await ci.execute('fx__echo', { message: 'private words' })).correlationId;
  for (const tool of ['one', 'two', 'shell']) await ci.decide(tool);
  scouted = (await caller(gateway, 'scout').decide('three')).correlationId;
});
afterAll(() => gateway?.stop());

const get = async (path, token) => (await gateway.api(path, { token })).body;
const verify = async (query = '') => conforming('ledger-verify', await get(`/verify${query}`, keyOf('ci')));
const toolsIn = async (path, token) => (await get(path, token)).map((row) => row.policy_decision.tool);

/** Clavenar's hash, from what the audit routes show. */
function hashOf({ entry_hash: _, chain_version: __, correlation_id: ___, ...hashed }) {
  return hash('sha256', `${hashed.prev_hash}|${JSON.stringify(hashed)}`);
}

test('an agent may verify, and anyone can recompute the chain from the rows', async () => {
  const rows = await get('/admin/audit?order=oldest');
  expect(rows.map(hashOf)).toEqual(rows.map((row) => row.entry_hash));
  expect(rows.slice(1).map((row) => row.prev_hash)).toEqual(rows.slice(0, -1).map((row) => row.entry_hash));
  const head = { seq: rows.length, hash: rows.at(-1).entry_hash };
  expect(await verify()).toMatchObject({ valid: true, rows_checked: rows.length, head });
  expect(await get('/admin/ledger/head')).toMatchObject(head);
  expect(JSON.stringify(rows)).not.toContain('private words');
  expect((await gateway.api('/verify', { token: null })).status).toBe(401);
});

describe('the audit', () => {
  test('filters', async () => {
    expect(await toolsIn('/admin/audit?agent=ci&authorized=false')).toEqual(['shell']);
    expect(await toolsIn('/admin/audit?server=fx&event=upstream.outcome')).toEqual(['fx__echo']);
    expect(await toolsIn('/admin/audit?workspace=red&since=1h')).toEqual(['three']);
    expect(await toolsIn('/admin/audit?until=2020-01-01')).toEqual([]);
    expect(await get('/audit/ci/count?tool=two')).toEqual({ count: 1 });
    expect(await get('/admin/audit?agnet=ci')).toMatchObject({ error: 'invalid_request' });
    expect((await get('/admin/audit?since=yesterday')).message).toContain('2026-07-28');
  });

  test('pages', async () => {
    expect(await toolsIn('/audit/ci')).toEqual(['fx__echo', 'fx__echo', 'one', 'two', 'shell']);
    expect(await toolsIn('/audit/ci?limit=2&offset=1')).toEqual(['two', 'one']);
    const [{ seq }] = await get('/admin/audit?tool=one');
    expect(await toolsIn(`/admin/audit?after=${seq}&limit=2`)).toEqual(['two', 'shell']);
    expect(await toolsIn(`/admin/audit?before=${seq}&limit=1`)).toEqual(['fx__echo']);
  });

  test('shows an agent its own rows, and an operator those of their workspaces', async () => {
    expect(await toolsIn(`/audit/correlation/${echoed}`, keyOf('ci'))).toEqual(['fx__echo', 'fx__echo']);
    expect(await toolsIn(`/audit/correlation/${scouted}`, keyOf('ci'))).toEqual([]);
    expect(await toolsIn('/admin/audit', keyOf('redhead'))).toEqual(['three']);
    for (const [path, token] of [
      ['/audit/scout', keyOf('ci')],
      ['/admin/audit', keyOf('ci')],
      ['/admin/audit?workspace=default', keyOf('redhead')],
      ['/admin/ledger/export', keyOf('redhead')],
    ]) {
      expect((await get(path, token)).error).toBe('forbidden');
    }
  });
});

test('an export verifies with the public key alone, and not once it is edited', async () => {
  const { public_key: key } = await verify();
  const check = async (query, edit = (text) => text) =>
    verifyExport(edit((await gateway.api(`/admin/ledger/export${query}`)).text).split('\n'), key);
  expect(await check('?since=1d')).toMatchObject({ valid: true, rowsChecked: await rowCount(gateway) });
  expect(await check('?until=2020-01-01')).toMatchObject({ valid: true, rowsChecked: 0 });
  expect((await check('', (text) => text.replace('"shell"', '"ls"'))).valid).toBe(false);
});

describe('tampering', () => {
  /** The rows are put back after the test. */
  function tamper(sql) {
    const database = new Sqlite(join(gateway.dataDir, 'isthmus.db'));
    database.exec(`CREATE TEMP TABLE kept AS SELECT * FROM ledger; ${sql}`);
    onTestFinished(() => void database.exec('DELETE FROM ledger; INSERT INTO ledger SELECT * FROM kept').close());
  }

  test.each([
    ['an edited row', `UPDATE ledger SET reasoning = 'Fine.' WHERE seq = 4`],
    ['a removed row', 'DELETE FROM ledger WHERE seq = 4'],
    [
      'reordered rows',
      'UPDATE ledger SET seq = -seq WHERE seq IN (4, 5); UPDATE ledger SET seq = 9 + seq WHERE seq < 0',
    ],
  ])('%s is found and named, and stops an export', async (_, sql) => {
    tamper(sql);
    expect(await verify()).toMatchObject({ valid: false, first_invalid_seq: 4, rows_checked: 3 });
    expect(await gateway.api('/admin/ledger/export')).toMatchObject({ status: 409, body: { error: 'ledger_invalid' } });
  });

  test('a row that was edited and hashed again fails its signature', async () => {
    const [last] = await get('/admin/audit?limit=1');
    const forged = hashOf({ ...last, reasoning: 'Fine.' });
    tamper(`UPDATE ledger SET reasoning = 'Fine.', entry_hash = '${forged}' WHERE seq = ${last.seq}`);
    expect(await verify()).toMatchObject({
      first_invalid_seq: last.seq,
      problem: expect.stringContaining('signature'),
    });
  });

  test('a cut tail shows against a head kept elsewhere', async () => {
    const { seq, hash } = (await verify()).head;
    expect((await verify(`?head=${seq}:${hash}`)).valid).toBe(true);
    tamper(`DELETE FROM ledger WHERE seq = ${seq}`);
    expect((await verify()).valid).toBe(true);
    expect(await verify(`?head=${seq}:${hash}`)).toMatchObject({ valid: false, first_invalid_seq: seq });
  });
});

test('a change of settings is a row, and later verdicts name the new policy', async () => {
  const policyDigest = async () =>
    (await gateway.facts((await caller(gateway, 'ci').decide('one')).correlationId))[0].policy_digest;
  const first = await policyDigest();
  expect(first).toMatch(/^sha256:/);
  await gateway.reload({ ...settings, policy: { default: 'deny' } });
  expect(await policyDigest()).not.toBe(first);
  expect(await get('/admin/audit/count?event=MCP_SETTINGS_CHANGED')).toEqual({ count: 2 });
});
