// A modern server whose calls of `wait` stay in flight until the test lets them go.
import { expect } from 'vitest';
import { startFaulty } from '../../fixtures/faulty/http.js';

const tools = ['wait', 'act', 'risky', 'rationed'].map((name) => ({ name, inputSchema: { type: 'object' } }));

/** The other tools answer at once, and count in `effects`. */
export async function startGate({ port = 0, era = 'modern' } = {}) {
  const waiting = [];
  const misbehave = (request) => request.params?.name === 'wait' && waiting.push(request);
  const gate = await startFaulty({ era, port, offers: { tools }, misbehave });
  return Object.assign(gate, {
    /** Resolves to the next call that arrives. */
    async next() {
      await expect.poll(() => waiting.length).toBeGreaterThan(0);
      const request = waiting.shift();
      const answer = (text = 'done') => ({
        jsonrpc: '2.0',
        id: request.id,
        result: { content: [{ type: 'text', text }] },
      });
      return { ...request, answer, finish: (text) => request.json(200, answer(text)) };
    },
  });
}

/** The gateway's code for a refusal, however it is worded, or `ok`. */
export const codeOf = ({ result, error }) =>
  error?.data?.code ?? error ?? result._meta?.['isthmus/verdict']?.code ?? 'ok';

export const underId = (id) => ({ params: { _meta: { 'isthmus/idempotency-id': id } } });

/** The params that accept every question of a round. */
export const accepting = ({ result: { requestState, inputRequests } }) => ({
  params: {
    requestState,
    inputResponses: Object.fromEntries(Object.keys(inputRequests).map((key) => [key, ACCEPT])),
  },
});
export const ACCEPT = { action: 'accept', content: { answer: 'yes' } };

export function isRunning(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
