// Two releases of one server, a legacy one and a modern one, and callers that never pause.
import { expect, onTestFinished } from 'vitest';
import { startFaulty } from '../../fixtures/faulty/http.js';
import { MODERN, rawClient } from '../support/clients.js';

export const KEYS = { ann: 'key-of-ann-0123456789', ci: 'key-of-ci-0123456789' };
export const agents = { ann: { key: KEYS.ann }, ci: { key: KEYS.ci } };
export const tool = (name, description = 'Plain.') => ({ name, description, inputSchema: { type: 'object' } });

/** `find` answers with what `server.answer` returns. `server.ran()` gives the `id` argument of each call that it got. */
async function startRelease(era, version, tools) {
  const server = await startFaulty({ era, offers: { tools } });
  onTestFinished(server.stop);
  server.version = version;
  server.answer = () => ({ content: [{ type: 'text', text: version }] });
  server.misbehave = async ({ id, method, params, json }) =>
    method === 'tools/call' && json(200, { jsonrpc: '2.0', id, result: await server.answer(params) });
  server.ran = () => server.received('tools/call').map(({ params }) => params.arguments.id);
  return server;
}

export async function startReleases() {
  const one = await startRelease('legacy', 'one', [tool('find'), tool('pay')]);
  const two = await startRelease('modern', 'two', [tool('find', 'Better.'), tool('pay'), tool('merge')]);
  return { one, two };
}

export const clientOf = (gateway, agent) => rawClient(gateway.mcp, { revision: MODERN, key: KEYS[agent] });

/** The text of the answer, or the code of the refusal. */
export async function answerOf(gateway, agent, args = {}, name = 'crm__find') {
  const { result, error } = await clientOf(gateway, agent).call(name, args);
  return error?.data.code ?? result._meta?.['isthmus/verdict']?.code ?? result.content[0].text;
}

export async function approve(gateway, path = '/admin/servers/crm/next') {
  await gateway.api(`${path}/sync`, { body: {} });
  const { digest } = (await gateway.api(`${path}/diff`)).body;
  const approval = await gateway.api(`${path}/approve`, { body: { digest } });
  expect(approval.status, approval.text).toBe(200);
}

/** Each agent calls in two loops, on the gateways in `pool` in turn. */
export function callConstantly(pool) {
  const calls = [];
  let running = true;
  const loop = async (agent) => {
    while (running && calls.length < 20_000) {
      const call = { id: calls.length, agent, gateway: pool[calls.length % pool.length] };
      calls.push(call);
      call.done = answerOf(call.gateway, agent, { id: call.id }).catch(String);
      call.answer = await call.done;
    }
  };
  const loops = ['ann', 'ann', 'ci', 'ci'].map(loop);
  const stop = () => {
    running = false;
    return Promise.all(loops);
  };
  onTestFinished(stop);
  return {
    /** Resolves to who answered each agent, in the next 20 calls. */
    async sample() {
      const from = calls.length;
      await expect.poll(() => calls.length, { interval: 5 }).toBeGreaterThan(from + 20);
      const some = calls.slice(from);
      await Promise.all(some.map(({ done }) => done));
      return [...new Set(some.map(({ agent, answer }) => `${agent} ${answer}`))].sort();
    },
    /** As a load balancer does before a replica stops. */
    async takeOut(gateway) {
      pool.splice(pool.indexOf(gateway), 1);
      await Promise.all(calls.filter((call) => call.gateway === gateway).map(({ done }) => done));
    },
    /** Every call was answered by a release that ran it, and no release ran one twice. */
    async expectNoneLost(releases) {
      await stop();
      const ran = Object.fromEntries(releases.map((release) => [release.version, new Set(release.ran())]));
      expect(calls.filter(({ id, answer }) => !ran[answer]?.has(id)).map(({ answer }) => answer)).toEqual([]);
      for (const release of releases) expect(release.ran()).toHaveLength(ran[release.version].size);
    },
  };
}
