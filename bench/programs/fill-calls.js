// Fills a data folder's ledger with a month of varied calls, through the ledger's own code. See harness/fill.js.
import { randomUUID } from 'node:crypto';
import { openLedgerOf } from '../harness/open-ledger.js';
import { callNumber, MONTH_MS } from '../harness/variety.js';

const CALLS_AT_ONCE = 500;
const IN_FLIGHT = 10;

const [checkout, dataDir, wanted] = process.argv.slice(2);
const { ledger, close } = await openLedgerOf(checkout, dataDir);

const [[verdict], [outcome]] = await Promise.all(
  ['proxy.verdict', 'upstream.outcome'].map((event) => ledger.query({ event, order: 'newest', limit: 1 })),
);

/** The rows of a real call, with other names and another ending. */
function rowsOf(number) {
  const { agent, ending, ...names } = callNumber(number);
  const correlationId = randomUUID();
  const copy = ({ policy_decision: facts, method, intent_category: category, reasoning }, changes) => {
    const authorized = ending !== 'deny';
    const row = { event: facts.event, agent, correlationId, method, category, authorized, reasoning };
    return { ...row, facts: { ...facts, ...names, ...changes } };
  };
  if (ending === 'deny') return [copy(verdict, { verdict: 'deny', code: 'policy_denied' })];
  return [copy(verdict), copy(outcome, { outcome: ending, duration_ms: (number * 7919) % 300 })];
}

const start = Date.now() - MONTH_MS;
for (let done = 0; done < Number(wanted); done += CALLS_AT_ONCE) {
  Date.now = () => start + Math.floor((done / Number(wanted)) * MONTH_MS);
  const appends = [];
  for (let from = done; from < done + CALLS_AT_ONCE; from += IN_FLIGHT) {
    const calls = Array.from({ length: IN_FLIGHT }, (_, at) => rowsOf(from + at));
    for (const step of [0, 1]) for (const rows of calls) if (rows[step]) appends.push(ledger.append(rows[step]));
  }
  await Promise.all(appends);
}
await close();
