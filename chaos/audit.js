// Holds three records against each other: the servers' effects, what the callers heard, and the ledger.
import { hash } from 'node:crypto';

const OUTCOME = 'upstream.outcome';
const LATE_OUTCOME = 'upstream.late_outcome';

/** The ledger as calls: the outcomes under each digest of arguments that was allowed, and the rounds left open. */
export function readLedger(rows) {
  const outcomesByArgs = new Map();
  const outcomesById = new Map();
  const open = new Set();
  const surplus = [];
  for (const { correlation_id: id, authorized, policy_decision: facts } of rows) {
    if (authorized && ['proxy.verdict', 'MCP_INPUT_ROUND'].includes(facts.event)) {
      if (!outcomesByArgs.has(facts.args_digest)) outcomesByArgs.set(facts.args_digest, []);
      outcomesById.set(id, outcomesByArgs.get(facts.args_digest));
      open.add(id);
    }
    if (facts.event === OUTCOME || facts.event === LATE_OUTCOME) outcomesById.get(id)?.push(facts.outcome);
    if (facts.event === OUTCOME && !open.delete(id)) surplus.push(id);
  }
  // The callers write their arguments with the keys in order, which is the form that the ledger digests.
  const outcomesOf = (args) => outcomesByArgs.get(`sha256:${hash('sha256', JSON.stringify(args))}`);
  return { outcomesOf, open: [...open], surplus };
}

/** Each promise, and the cases that break it. */
export function audit({ calls, effects, rows, verification, crashes }) {
  const { outcomesOf, open, surplus } = readLedger(rows);
  const runs = new Map();
  for (const { nonce } of effects) runs.set(nonce, (runs.get(nonce) ?? 0) + 1);
  const ran = ({ args }) => runs.has(args.nonce);
  const where = (isBroken) => calls.filter(isBroken).map(({ args }) => args.nonce);
  const allUnsent = (outcomes = []) => outcomes.length > 0 && outcomes.every((outcome) => outcome === 'unsent');
  return {
    'effect without a verdict row': where((call) => ran(call) && (call.args.forbidden || !outcomesOf(call.args))),
    'answer without an outcome row': where(({ answered, args }) => answered && !outcomesOf(args)?.includes('complete')),
    'executed twice': where(({ args }) => runs.get(args.nonce) > 1),
    'answer to the wrong caller': where(({ strays }) => strays.length > 0),
    'invalid chain': verification.valid && verification.rows_checked >= rows.length ? [] : [verification.problem],
    'interrupted call with no outcome': open,
    'two outcomes for one round': surplus,
    'effect recorded as never sent': where((call) => ran(call) && allUnsent(outcomesOf(call.args))),
    'caller left waiting': where(({ hung }) => hung),
    'gateway crashed': crashes,
  };
}

export function countOutcomes(rows, outcome) {
  return rows.filter(({ policy_decision: facts }) => facts.event === OUTCOME && facts.outcome === outcome).length;
}
