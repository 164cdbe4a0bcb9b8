// The steps between a request and its verdict, in order.
import type { Ledger } from '../ledger/ledger.js';
import { GatewayError } from '../protocol/errors.js';
import type { Alerts } from '../telemetry/telemetry.js';
import { assess } from './assess.js';
import { type Claim, Docket, type Refusal } from './docket.js';
import { type Executions, requestStateClaim } from './executions.js';
import type { Observed, Permit, Read, Replay, ToolCall, ToolUse } from './governor.js';
import { type Permits, permitFor } from './permit.js';
import type { Quotas } from './quotas.js';
import type { ReviewGate } from './reviews/gate.js';
import type { ReviewRecords } from './reviews/records.js';

export interface Court {
  ledger: Ledger;
  alerts: Alerts;
  quotas: Quotas;
  executions: Executions;
  gate: ReviewGate;
  records: ReviewRecords;
  permits: Permits;
}

/** A call is judged again after each wait, and whenever another request beats it to a claim. */
const MAX_HEARINGS = 100;
const MAX_TOOL_NAME = 1024;
const CONTENDED: Refusal = {
  verdict: 'limited',
  code: 'overloaded',
  message: 'Too many identical calls compete with this one. Call again.',
  headers: { 'retry-after': '1' },
};

export async function admit(court: Court, call: ToolCall): Promise<Permit | Replay> {
  const { quotas, executions, gate, records, permits } = court;
  const { agent, round } = call;
  const identified = call.idempotencyId !== undefined;
  const docket = new Docket(call, court.ledger);
  const uses = [call];

  if (!round && (agent.terms.rateLimit.length > 0 || call.callbackUrl !== undefined))
    await checkAtTheDoor(court, docket, uses);

  for (let hearing = 0; hearing < MAX_HEARINGS; hearing++) {
    const execution = identified ? await executions.find(call) : undefined;
    const replay = execution && (await executions.replay(docket, execution));
    if (replay) return replay;

    const assessment = assess(docket, uses);
    if (assessment.refusal) {
      if (!round) await gate.joinTrail(docket);
      throw await docket.refuse(assessment.refusal);
    }

    const mayHaveReview = !round && (assessment.reviewReasons || identified || docket.review);
    const approval = mayHaveReview ? await gate.pass(docket, assessment) : 'unneeded';
    if (approval === 'again') continue;

    const claims: Claim[] = [];
    if (identified) claims.push(executions.claim(docket, execution));
    if (approval !== 'unneeded') claims.push(records.claim(approval));
    if (round) claims.push(requestStateClaim(round));
    else claims.push(...quotas.budgetClaims(agent, uses));

    const keep = identified ? executions.keep.bind(executions, docket) : undefined;
    const permit = await permits.grant(docket, assessment, claims, keep);
    if (permit) return permit;
  }
  throw await docket.refuse(CONTENDED);
}

export async function admitRead(court: Court, read: Read): Promise<Permit> {
  const docket = new Docket(read, court.ledger);
  if (!read.round) await checkAtTheDoor(court, docket, []);

  const assessment = assess(docket, []);
  if (assessment.refusal) throw await docket.refuse(assessment.refusal);

  if (!read.recorded) return permitFor(docket, assessment, async () => {});
  // With nothing to claim, no other request can come first.
  return (await court.permits.grant(docket, assessment, [])) as Permit;
}

export async function decide(
  court: Court,
  call: ToolCall,
  uses: ToolUse[],
): Promise<{ correlationId: string; observed?: Observed }> {
  if (uses.some((use) => use.tool.length > MAX_TOOL_NAME)) {
    throw new GatewayError('invalid_request', `A tool's name may have ${MAX_TOOL_NAME} characters. Shorten it.`);
  }
  const docket = new Docket<ToolCall>({ ...call, hold: undefined }, court.ledger);
  await checkAtTheDoor(court, docket, uses);

  const assessment = assess(docket, uses);
  if (assessment.refusal) throw await docket.refuse(assessment.refusal);

  // An approval is not spent here: a decision is safe to repeat.
  await court.gate.pass(docket, assessment);

  await docket.commit(docket.allowance(), court.quotas.budgetClaims(call.agent, uses));
  return { correlationId: docket.correlationId, observed: assessment.observed };
}

/** What every new request passes first, repeats included: the rate limits, and the check of its callback URL. */
async function checkAtTheDoor({ quotas, alerts }: Court, docket: Docket, uses: ToolUse[]): Promise<void> {
  const limited = await quotas.limitRate(docket.call.agent, uses);
  if (limited) throw await docket.refuse(limited);

  const { callbackUrl } = docket.call as Partial<ToolCall>;
  const message = callbackUrl === undefined ? undefined : alerts.callbackProblem(callbackUrl);
  if (message === undefined) return;
  const reasoning = 'The callback URL is not acceptable.';
  throw await docket.refuse({ verdict: 'invalid', code: 'callback_refused', message, reasoning });
}
