import { execFileSync, spawnSync } from 'node:child_process';
import { hash, randomUUID } from 'node:crypto';
import { rmSync } from 'node:fs';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { startFixture } from '../../../fixtures/servers/start.js';
import { MODERN, textOf } from '../../support/clients.js';
import { scratch, startGateway } from '../../support/gateway.js';
import { agents, caller, execution, rule, statsOf } from './wire.js';

const REPLAYED = 'x-clavenar-server-execution-replayed';
const dir = scratch();
let server;
let settings;
let gateway;
beforeAll(async () => {
  server = await startFixture('--era', 'modern');
  settings = {
    mcpServers: { fx: { url: server.url } },
    policy: { rules: [{ tool: 'fx__count', when: 'has(args.doubtful)', action: 'review' }] },
    agents: agents({ ci: {}, other: {}, thrifty: { budget: { calls: 1, per: '1h' } } }),
  };
  gateway = await startGateway(settings, { dir });
});
afterAll(async () => {
  await Promise.all([gateway?.stop(), server?.stop()]);
  rmSync(dir, { recursive: true });
});

const ci = (revision, options) => caller(gateway, 'ci', { revision, ...options });
const effects = async () => (await statsOf(server)).count;
const sleeping = async () => (await statsOf(server)).sleeping;
const errorOf = async (sent) => (await sent).body.error;

test('fifty concurrent posts of one id cause one effect', async () => {
  const [id, before] = [randomUUID(), await effects()];
  const answers = await Promise.all(Array.from({ length: 50 }, () => ci().execute('fx__count', {}, id)));
  expect(await effects()).toBe(before + 1);
  expect(answers.filter(({ headers }) => headers.get(REPLAYED) === 'false')).toHaveLength(1);
  for (const { status, result, body } of answers) {
    if (status === 200) expect(textOf(result)).toBe(String(before + 1));
    else expect([status, body.error]).toEqual([409, 'server_execution_uncertain']);
  }
});

test('a repeat replays to every revision, whatever the key order, and other arguments conflict', async () => {
  const id = randomUUID();
  const first = await ci(MODERN).execute('fx__count', { a: 1, b: 2 }, id);
  for (const revision of [MODERN, '2025-11-25', '2025-06-18', undefined]) {
    const { body, result, text, headers, correlationId } = await ci(revision).execute('fx__count', { b: 2, a: 1 }, id, {
      id: 'again',
    });
    expect([body.id, textOf(result), correlationId]).toEqual(['again', textOf(first.result), first.correlationId]);
    expect(result.resultType).toBe(revision === MODERN ? 'complete' : undefined);
    expect(Object.fromEntries(headers)).toMatchObject({
      [REPLAYED]: 'true',
      'x-clavenar-execution-id': first.headers.get('x-clavenar-execution-id'),
      'x-clavenar-result-sha256': `sha256:${hash('sha256', text)}`,
    });
  }
  expect(await errorOf(ci().execute('fx__count', { a: 2 }, id))).toBe('server_execution_idempotency_conflict');
  expect(await errorOf(ci().execute('fx__stats', { a: 1, b: 2 }, id))).toBe('server_execution_idempotency_conflict');
  const others = await caller(gateway, 'other').execute('fx__count', { a: 1, b: 2 }, id);
  expect(Number(textOf(others.result))).toBe(Number(textOf(first.result)) + 1);
});

test('a stock client gets the same protection through _meta', async () => {
  const params = { _meta: { 'isthmus/idempotency-id': randomUUID() } };
  const call = async () => textOf((await ci(MODERN).stock.call('fx__count', {}, { params })).result);
  expect(await call()).toBe(await call());
});

test.each([MODERN, '2025-11-25'])('a client on %s that disconnects does not lose its result', async (revision) => {
  const [id, leaving] = [randomUUID(), new AbortController()];
  const args = { ms: 1500 };
  const left = ci(revision).execute('fx__sleep', args, id, { signal: leaving.signal });
  await expect.poll(sleeping).toBe(1);
  leaving.abort();
  await expect(left).rejects.toThrow('aborted');
  await expect
    .poll(async () => (await ci().execute('fx__sleep', args, id)).result?.content)
    .toEqual([{ type: 'text', text: 'Slept 1500 ms.' }]);
});

test('input rounds under one id are not conflicts, and the last one replays', async () => {
  const [id, client] = [randomUUID(), ci(MODERN, { capabilities: { elicitation: {} } })];
  let params = {};
  const round = () => client.execute('fx__ask', { rounds: 2 }, id, { params });
  const first = await round();
  let { result } = first;
  for (const answer of ['one', 'two']) {
    const [question] = Object.keys(result.inputRequests);
    const inputResponses = { [question]: { action: 'accept', content: { answer } } };
    params = { requestState: result.requestState, inputResponses };
    ({ result } = await round());
  }
  expect(result.structuredContent.answers.map(({ content }) => content.answer)).toEqual(['one', 'two']);
  const repeat = await round();
  expect([repeat.headers.get(REPLAYED), repeat.correlationId]).toEqual(['true', first.correlationId]);
  expect(repeat.result.structuredContent).toEqual(result.structuredContent);
});

test('results, reviews and budgets outlive a kill, and what it interrupted never runs again', async () => {
  const [done, held, interrupted] = [randomUUID(), randomUUID(), randomUUID()];
  const { result } = await ci().execute('fx__count', {}, done);
  const { correlationId: review } = await ci().execute('fx__count', { doubtful: true }, held);
  expect((await caller(gateway, 'thrifty').execute('fx__stats')).status).toBe(200);
  const long = () => ci().execute('fx__sleep', { ms: 50_000 }, interrupted);
  const cut = long().catch((error) => error);
  await expect.poll(sleeping).toBe(1);
  const running = await long();
  expect(running).toMatchObject({ status: 409, body: { error: 'server_execution_uncertain' } });

  await gateway.kill('SIGKILL');
  expect(await cut).toBeInstanceOf(TypeError);
  gateway = await startGateway(settings, { dir });

  const before = await effects();
  expect(textOf((await ci(MODERN).execute('fx__count', {}, done)).result)).toBe(textOf(result));
  expect(await errorOf(long())).toBe('server_execution_uncertain');
  expect(await errorOf(caller(gateway, 'thrifty').execute('fx__stats'))).toBe('quota_exceeded');
  expect((await rule(gateway, review, 'allow')).body.arguments).toEqual({ doubtful: true });
  expect(textOf((await ci().execute('fx__count', { doubtful: true }, held)).result)).toBe(String(before + 1));
  await expect
    .poll(() => gateway.facts(running.correlationId))
    .toContainEqual(expect.objectContaining({ outcome: 'uncertain' }));
});

test('a call that never left leaves its id usable, and one whose result is forgotten does not', async () => {
  let own = await startFixture('--era', 'modern');
  const config = { mcpServers: { fx: { url: own.url } }, idempotency: { retention: '200ms' }, agents: settings.agents };
  const brief = await startGateway(config);
  onTestFinished(() => Promise.all([brief.stop(), own.stop()]));
  const id = randomUUID();
  const post = () => caller(brief, 'ci').execute('fx__count', {}, id);

  await own.stop();
  expect(await post()).toMatchObject({ status: 502, error: { data: { code: 'upstream_unavailable' } } });
  own = await startFixture('--era', 'modern', '--port', new URL(own.url).port);
  await expect.poll(async () => (await post()).status).toBe(200);
  await expect.poll(() => errorOf(post())).toBe('server_execution_result_expired');
  expect((await statsOf(own)).count).toBe(1);
});

const hasPrlimit = spawnSync('prlimit', ['--version']).status === 0;
test.skipIf(!hasPrlimit)('a store that cannot grow refuses calls and loses nothing (needs prlimit)', async () => {
  const limitFiles = (size) => execFileSync('prlimit', [`--pid=${gateway.pid}`, `--fsize=${size}:`]);
  const [kept, refused] = [randomUUID(), randomUUID()];
  const { result } = await ci().execute('fx__count', {}, kept);
  const before = await effects();

  limitFiles(0);
  onTestFinished(() => void limitFiles('unlimited'));
  expect(await ci().execute('fx__count', {}, refused)).toMatchObject({
    status: 503,
    body: { error: 'server_execution_storage_unavailable' },
  });
  expect((await ci().decide('search')).status).toBe(503);
  expect((await ci().send({}, 'fx__count')).error.data.code).toBe('store_unavailable');
  expect((await gateway.api('/readyz')).status).toBe(503);
  expect(await effects()).toBe(before);

  limitFiles('unlimited');
  expect(textOf((await ci().send(execution(kept), 'fx__count')).result)).toBe(textOf(result));
  expect(textOf((await ci().execute('fx__count', {}, refused)).result)).toBe(String(before + 1));
  expect((await gateway.api('/verify')).body.valid).toBe(true);
});
