// Grows a data folder's ledger to a number of rows, through the ledger's own code, with copies of its last real call.
import { randomUUID } from 'node:crypto';
import { openLedgerOf } from '../harness/open-ledger.js';

const CALLS_AT_ONCE = 500;

const [checkout, dataDir, wanted] = process.argv.slice(2);
const { ledger, close } = await openLedgerOf(checkout, dataDir);

async function lastEvent(event) {
  const [entry] = await ledger.query({ event, order: 'newest', limit: 1 });
  const { agent_id: agent, intent_category: category, policy_decision: facts, method, authorized, reasoning } = entry;
  return { event, agent, method, category, authorized, reasoning, facts };
}

const call = [await lastEvent('proxy.verdict'), await lastEvent('upstream.outcome')];
for (let rows = (await ledger.head()).seq; rows < Number(wanted); rows += CALLS_AT_ONCE * call.length) {
  const ids = Array.from({ length: CALLS_AT_ONCE }, () => randomUUID());
  await Promise.all(ids.flatMap((correlationId) => call.map((event) => ledger.append({ ...event, correlationId }))));
}
await close();
