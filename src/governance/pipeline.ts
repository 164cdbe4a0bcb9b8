// The life of one round of a call: request stages, commit, the server, and one exit that records how it ended.
import type { Outcome } from '../protocol/call.js';
import { asGatewayError, GatewayError, RETRY_SOON } from '../protocol/errors.js';
import type { JsonObject, RawJson } from '../protocol/json.js';
import { appendRefusal } from './content/storage.js';
import type { CallContext } from './context.js';
import { type Refusal, refusalFor } from './refusal.js';
import { RESULT, refusedAtEdge } from './stages/index.js';
import type { Replay, Stage, StageServices, Step } from './stages/stage.js';

/** How often one round may be judged. */
const MAX_ATTEMPTS = 100;
const CONTENDED: Refusal = {
  verdict: 'limited',
  code: 'overloaded',
  message: 'Too many identical calls compete with this one. Call again.',
  headers: RETRY_SOON,
};

/** `send` runs only once the verdict's row is durable, and this settles only once the ending's row is. */
export async function runRound(
  call: CallContext,
  services: StageServices,
  stages: readonly Stage[],
  send: () => Promise<Outcome>,
): Promise<Outcome> {
  const stop = await admit(call, services, stages);
  return record(call, services, stop ?? (await send().catch(asGatewayError)));
}

/** Runs the request stages and commits the verdict. Resolves to nothing if the call may be sent. Never rejects. */
async function admit(
  call: CallContext,
  services: StageServices,
  stages: readonly Stage[],
): Promise<Refusal | Replay | undefined> {
  try {
    while (call.attempt.number < MAX_ATTEMPTS) {
      const judgedUnder = services.settings.current;
      call.beginAttempt();
      let step = await runStages(stages, call, services);
      step ??= judgedUnder === services.settings.current ? await services.permits.commit(call) : 'again';
      if (step !== 'again') return step;
    }
    return CONTENDED;
  } catch (error) {
    return refusalFor(error);
  }
}

/** What the caller may have of a server's result or error. Rejects if it may have none. */
export async function judgeAnswer<Body extends JsonObject>(
  call: CallContext,
  services: StageServices,
  kind: Outcome['kind'],
  body: Body | RawJson,
): Promise<Body> {
  call.answer = { kind, body };
  const step = await runStages(RESULT, call, services);
  if (typeof step === 'object' && 'verdict' in step) throw errorFor(call, step, false);
  return call.answer.body as Body;
}

/** Counts and records a request that the edge could not read, or had no room for. Always rejects. */
export async function refuseAtEdge(call: CallContext, services: StageServices, fault: unknown): Promise<never> {
  if (!call.isRecorded) throw fault;
  throw await recordRefusal(call, services, (await admit(call, services, refusedAtEdge(fault))) as Refusal);
}

/** The one exit. A replay has its rows already, and a call with no permit had no effect to record. */
async function record(
  call: CallContext,
  services: StageServices,
  ending: Refusal | Replay | Outcome | GatewayError,
): Promise<Outcome> {
  if ('verdict' in ending) throw await recordRefusal(call, services, ending);
  const outcome = 'replay' in ending ? ending.replay : ending;
  await call.permit?.settle(outcome);
  if (!(outcome instanceof GatewayError)) return outcome;
  const mayHaveRun = call.permit !== undefined && !call.answered && !outcome.unsent;
  throw mayHaveRun && call.idempotencyId !== undefined ? neverAgain(outcome) : outcome;
}

/** Stays synchronous for as long as the stages do, so that a list costs no promise for each stage. */
function runStages(
  stages: readonly Stage[],
  call: CallContext,
  services: StageServices,
  from = 0,
): Step | Promise<Step> {
  for (let at = from; at < stages.length; at++) {
    const step = (stages[at] as Stage)(call, services);
    if (step instanceof Promise) {
      // The gateway may have ended the call while that stage waited.
      return step.then((ended) =>
        call.abortedBy ? refusalFor(call.abortedBy) : (ended ?? runStages(stages, call, services, at + 1)),
      );
    }
    if (step !== undefined) return step;
  }
  return undefined;
}

async function recordRefusal(call: CallContext, services: StageServices, refusal: Refusal): Promise<GatewayError> {
  if (call.isRecorded && !refusal.unrecorded) {
    const sum = services.refusalSums.add(call, refusal);
    if (sum !== undefined) {
      call.correlationId = sum;
      return errorFor(call, { ...refusal, data: { ...refusal.data, summed: true } }, true);
    }
    if (refusal.verdict !== 'limited') await services.reviewGate.joinReview(call);
    await appendRefusal(services, call, refusal);
  }
  return errorFor(call, refusal, true);
}

function errorFor(call: CallContext, refusal: Refusal, unsent: boolean): GatewayError {
  const { code, message, category, headers, cause } = refusal;
  const data = { ...(category && { intent_category: category }), ...refusal.data, correlation_id: call.correlationId };
  return new GatewayError(code, message, { data, headers, cause, unsent });
}

function neverAgain(failure: GatewayError): GatewayError {
  const message = `${failure.message} It will not be run again under this idempotency id.`;
  return new GatewayError('server_execution_uncertain', message, { cause: failure });
}
