// A review as it is stored, and as it is shown.
import { asString, type JsonObject } from '../../protocol/json.js';
import type { Activity } from '../interruptions.js';
import type { Contract } from '../selection.js';
import { PENDING_CONTRACT } from '../selection.js';

export interface ReviewRow {
  /** The correlation id of the call that opened it. */
  id: string;
  /** How a repeat finds it. A call with no idempotency id finds it until it is used or expired, or has heard its denial. */
  lookup: string | null;
  /** The digest of all that an approval is bound to. */
  binding: string;
  /** The same for every review of one agent's tool and arguments. A review from an earlier version has none. */
  call_digest: string | null;
  workspace: string;
  agent: string;
  /** A ReviewRequest. This and `ruling` are JSON, since PostgreSQL's text cannot hold every string. */
  request: string;
  /** Sealed. */
  arguments: string | null;
  /** `spent` is an approval that can release nothing more. */
  state: 'pending' | 'approved' | 'spent' | 'denied' | 'expired';
  requested_at: number;
  expires_at: number;
  decided_at: number | null;
  ruling: string | null;
  mac: string | null;
  /** When the arguments are deleted. */
  forget_at: number | null;
}

export type ReviewRequest = {
  tool: string;
  method: string;
  contract: Contract;
  idempotencyId?: string;
  reasons: string[];
  callbackUrl?: string;
  /** What an approval would let run: the tool, or each of a batch. A review from an earlier version has none. */
  uses?: Activity['uses'];
  /** For the review's later rows. */
  facts: JsonObject;
};

export type Ruling = { decider?: string; note?: string; byBlock?: true };

/** Clavenar's pending view. Reviewers and admins also get `arguments`, until they are deleted. */
export type ReviewView = {
  contract: typeof PENDING_CONTRACT;
  status: 'pending' | 'approved' | 'denied' | 'expired';
  pending_id: string;
  correlation_id: string;
  tenant: string;
  agent_id: string;
  tool_type: string;
  method: string;
  review_reasons: string[];
  requested_at: string;
  expires_at: string;
  decided_at: string | null;
  decision: 'allow' | 'deny' | null;
  decider: string | null;
  decider_note: string | null;
  arguments?: JsonObject | null;
};

export function requestOf(review: ReviewRow): ReviewRequest {
  return JSON.parse(review.request);
}

export function rulingOf(review: ReviewRow): Ruling {
  return JSON.parse(review.ruling ?? '{}');
}

export function reviewedActivity(review: ReviewRow): Activity {
  const { tool, facts, uses = [{ kind: 'tool', name: tool, server: asString(facts.server) }] } = requestOf(review);
  return { agent: review.agent, workspace: review.workspace, uses };
}

/** What the seal on the arguments covers, so that the reviewer sees the very call that an approval releases. */
export function identityOf({ id, binding, workspace, agent, request }: ReviewRow): string {
  return JSON.stringify([id, binding, workspace, agent, request]);
}

/** What an approval's MAC covers. */
export function approvalText(review: ReviewRow): string {
  return JSON.stringify([identityOf(review), review.expires_at, review.ruling]);
}

/** What `lookup` becomes once the review can release nothing. */
export function closedLookup(review: ReviewRow): string | null {
  return requestOf(review).idempotencyId === undefined ? null : review.lookup;
}

/** Whether it holds a denial for a caller with no idempotency id, who has yet to hear it. */
export function isDenialUnheard(review: ReviewRow): boolean {
  return review.state === 'denied' && review.lookup !== closedLookup(review);
}

export function viewOf(review: ReviewRow): ReviewView {
  const { tool, method, reasons } = requestOf(review);
  const { decider = null, note = null } = rulingOf(review);
  const status = review.state === 'spent' ? 'approved' : review.state;
  const decisions = { pending: null, approved: 'allow', denied: 'deny', expired: 'deny' } as const;
  return {
    contract: PENDING_CONTRACT,
    status,
    pending_id: review.id,
    correlation_id: review.id,
    tenant: review.workspace,
    agent_id: review.agent,
    tool_type: tool,
    method,
    review_reasons: reasons,
    requested_at: new Date(review.requested_at).toISOString(),
    expires_at: new Date(review.expires_at).toISOString(),
    decided_at: review.decided_at === null ? null : new Date(review.decided_at).toISOString(),
    decision: decisions[status],
    decider,
    decider_note: note,
  };
}
