// The two rows around every send: the one that permits it, and the one that says how it ended.
import type { Ledger, LedgerEvent } from '../ledger/ledger.js';
import type { Outcome } from '../protocol/call.js';
import { digestOf } from '../protocol/digest.js';
import { GatewayError } from '../protocol/errors.js';
import type { JsonObject } from '../protocol/json.js';
import type { Statement } from '../store/store.js';
import type { Assessment } from './assess.js';
import type { Claim, Docket } from './docket.js';
import type { Ending, Permit } from './governor.js';
import type { OpenCalls } from './open-calls.js';

/** Retains an answered call's outcome under its idempotency id. */
type Keep = (outcome: Outcome | GatewayError) => Statement;

const REASONINGS = {
  complete: 'The server answered.',
  tool_error: 'The tool reported an error.',
  error: 'The server answered with an error.',
  input_required: 'The server asked for input.',
  task: 'The server started a task.',
  refused: 'The gateway refused the answer of the server.',
  unsent: 'The call never reached its server.',
  uncertain: 'No answer came. The call may have run.',
};

export class Permits {
  constructor(
    private readonly ledger: Ledger,
    private readonly openCalls: OpenCalls,
    private readonly replica: string,
  ) {}

  /** Resolves once the row is durable and the claims are taken; to undefined if another request came first. */
  async grant(docket: Docket, assessment: Assessment, claims: Claim[], keep?: Keep): Promise<Permit | undefined> {
    const { ledger, openCalls } = this;
    if (!openCalls.marked) await openCalls.mark();
    const open = openCalls.open(docket.correlationId);
    try {
      const row = docket.allowance(this.replica);
      if (claims.length === 0) await ledger.append(row);
      else if (!(await docket.commit(row, claims))) {
        openCalls.end(open);
        return undefined;
      }
    } catch (error) {
      // A commit can succeed and its acknowledgement be lost.
      if (error instanceof GatewayError && error.code === 'store_unavailable') open.abandoned = true;
      else openCalls.end(open);
      throw error;
    }

    const sentAt = performance.now();
    return permitFor(docket, assessment, async (ending) => {
      try {
        const row = outcomeRow(docket, ending, performance.now() - sentAt);
        await openCalls.settle(open, row, consequences(ending, claims, keep));
      } catch (cause) {
        open.abandoned = true;
        throw new GatewayError(
          'completion_uncertain',
          'The outcome of the call could not be recorded. It may have run: check its effect before repeating it.',
          { cause, data: { correlation_id: docket.correlationId } },
        );
      }
    });
  }
}

export function permitFor(docket: Docket, assessment: Assessment, settle: Permit['settle']): Permit {
  const { args, inputResponses, observed } = assessment;
  return { kind: 'permit', correlationId: docket.correlationId, args, inputResponses, observed, settle };
}

function consequences(ending: Ending, claims: Claim[], keep: Keep | undefined): Statement[] | undefined {
  const name = nameOf(ending);
  if (name === 'unsent') return claims.flatMap((claim) => claim.giveBack ?? []);
  return keep && name !== 'uncertain' ? [keep(ending.outcome)] : undefined;
}

function nameOf({ outcome, answered }: Ending): keyof typeof REASONINGS {
  if (outcome instanceof GatewayError) {
    if (outcome.unsent) return 'unsent';
    return answered ? 'refused' : 'uncertain';
  }
  if (!answered) return 'uncertain';
  return outcome.kind === 'complete' && outcome.result.isError === true ? 'tool_error' : outcome.kind;
}

function outcomeRow(docket: Docket, ending: Ending, duration: number): LedgerEvent {
  const { outcome, findings } = ending;
  const name = nameOf(ending);
  const facts: JsonObject = {
    outcome: name,
    code: outcome instanceof GatewayError ? outcome.code : undefined,
    result_digest: outcome instanceof GatewayError ? undefined : digestOf(contentOf(outcome)),
    duration_ms: Math.round(duration),
    findings: findings.length > 0 ? findings : undefined,
  };
  const isLaterRound = name === 'unsent' && docket.call.round !== undefined;
  const reasoning = isLaterRound ? 'This round never reached its server. Earlier ones did.' : REASONINGS[name];
  return docket.row('upstream.outcome', true, reasoning, Object.assign(facts, ending.facts));
}

function contentOf(outcome: Outcome): JsonObject {
  if (outcome.kind === 'error') return outcome.error;
  return outcome.kind === 'input_required' ? outcome.inputRequests : outcome.result;
}
