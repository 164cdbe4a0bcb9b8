// One request on its way to a verdict, and the ledger rows that tell of it.
import type { WorkspaceSettings } from '../config/settings.js';
import type { Ledger, LedgerEvent } from '../ledger/ledger.js';
import { digestOf } from '../protocol/digest.js';
import { type ErrorCode, GatewayError } from '../protocol/errors.js';
import type { JsonObject } from '../protocol/json.js';
import type { Statement } from '../store/store.js';
import type { Call, Read, ToolCall } from './governor.js';
import { rulebookOf } from './rulebook.js';

export interface Refusal {
  verdict: 'deny' | 'review' | 'limited' | 'invalid';
  code: ErrorCode;
  message: string;
  /** For the ledger, where `message` might quote what a peer sent. */
  reasoning?: string;
  category?: string;
  data?: JsonObject;
  headers?: Record<string, string>;
}

/** Something that a call must take, in the transaction of the row that lets it go. */
export interface Claim {
  /** Changes no row if there is nothing left to take. */
  take: Statement;
  /** For a call that provably never reached its server. */
  giveBack?: Statement;
  /** What it means that there was nothing to take. Absent: another request came first, so look again. */
  refusal?(): Refusal | Promise<Refusal>;
}

export class Docket<Request extends ToolCall | Read = ToolCall | Read> {
  /** Becomes the first call's, once this request is found to repeat or resume one. */
  correlationId: string;
  workspace: WorkspaceSettings;
  readonly argsDigest: string;
  /** What policy and the scans last found. */
  assessed: JsonObject | undefined;
  /** The id of the call's review, once it has one. */
  review: string | undefined;
  /** When the hold ends, once it has begun. */
  heldUntil: number | undefined;

  constructor(
    readonly call: Request,
    private readonly ledger: Ledger,
  ) {
    this.correlationId = call.round?.correlationId ?? call.correlationId;
    this.workspace = call.agent.workspace;
    this.argsDigest = digestOf(call.args);
  }

  get recorded(): boolean {
    return (this.call as Partial<Read>).recorded !== false;
  }

  /** Adds to `facts` what every row of the call says. */
  row(event: string, authorized: boolean, reasoning: string, facts: JsonObject, category?: string): LedgerEvent {
    const call: Call & Partial<ToolCall & Read> = this.call;
    facts.server = call.server;
    facts.tool = call.tool;
    facts.target = call.target;
    facts.round = call.round?.number;
    return {
      event,
      agent: call.agent.id,
      workspace: this.workspace.name,
      correlationId: this.correlationId,
      method: call.method,
      category,
      authorized,
      reasoning,
      facts: Object.assign({}, call.facts, facts),
    };
  }

  verdictFacts(verdict: Refusal['verdict'] | 'allow'): JsonObject {
    const { contract, idempotencyId } = this.call as Partial<ToolCall>;
    const facts = {
      verdict,
      contract,
      idempotency_id: idempotencyId,
      args_digest: this.argsDigest,
      policy_digest: rulebookOf(this.workspace).policy.digest,
    };
    return Object.assign(facts, this.assessed);
  }

  /** The row that lets the call go. A further round is no new verdict, so it has an event of its own. */
  allowance(replica?: string): LedgerEvent {
    const facts = this.verdictFacts('allow');
    facts.replica = replica;
    const reasoning = facts.would ? `Allowed under observation; enforcement would ${facts.would} it.` : 'Allowed.';
    return this.row(this.call.round ? 'MCP_INPUT_ROUND' : 'proxy.verdict', true, reasoning, facts, 'Routine');
  }

  /** Writes the row and takes the claims, all or none. False means that another request came first. */
  async commit(row: LedgerEvent, claims: Claim[]): Promise<boolean> {
    const takes = claims.map((claim) => claim.take);
    const failed = await this.ledger.appendIf(takes, row);
    if (!failed) return true;
    const refusal = await claims[takes.indexOf(failed)]?.refusal?.();
    if (refusal) throw await this.refuse(refusal);
    return false;
  }

  /** Records the refusal, and resolves to the error to throw. */
  async refuse(refusal: Refusal): Promise<GatewayError> {
    const { verdict, code, message, reasoning = message, category } = refusal;
    const facts = { ...this.verdictFacts(verdict), code };
    if (this.recorded) await this.ledger.append(this.row('proxy.verdict', false, reasoning, facts, category ?? code));
    return this.errorFor(refusal);
  }

  errorFor({ code, message, category, data, headers }: Refusal): GatewayError {
    return new GatewayError(code, message, {
      data: { ...(category && { intent_category: category }), ...data, correlation_id: this.correlationId },
      headers,
      unsent: true,
    });
  }
}
