// Every change to a stored review. Each is one guarded statement in the transaction of its ledger row, so that it
// has one winner however many processes try it.
import type { WorkspaceSettings } from '../../config/settings.js';
import type { LedgerEvent } from '../../ledger/ledger.js';
import { isObject, type JsonObject, type RawJson } from '../../protocol/json.js';
import type { Activity } from '../interruptions.js';
import type { Claim } from '../refusal.js';
import type { GovernanceServices } from '../services.js';
import {
  approvalText,
  closedLookup,
  identityOf,
  isDenialUnheard,
  type ReviewRow,
  type Ruling,
  requestOf,
  reviewedActivity,
  rulingOf,
  viewOf,
} from './review.js';
import type { ReviewWaiters } from './waiters.js';

const ARGUMENTS = 'review-arguments';
const APPROVAL = 'approval';
/** How long an ended review can still be read. Its ledger rows stay. */
const HISTORY = 30 * 86_400_000;
const PENDING = `SELECT count(*) FROM reviews WHERE state = 'pending' AND expires_at > ?`;
const EVENTS = { approved: 'PendingApproved', denied: 'PendingDenied', expired: 'PendingExpired' };

export class ReviewRecords {
  constructor(
    private readonly services: GovernanceServices,
    private readonly waiters: ReviewWaiters,
  ) {}

  /** The review as it stands now: what has run out is expired first. */
  async find(column: 'id' | 'lookup', value: string): Promise<ReviewRow | undefined> {
    const [review] = await this.services.store.database.all<ReviewRow>(`SELECT * FROM reviews WHERE ${column} = ?`, [
      value,
    ]);
    if (review && isDenialUnheard(review) && review.expires_at <= this.services.clock.now()) await this.release(review);
    else if (review && this.isVoid(review)) await this.expire(review);
    else return review;
    return this.find(column, value);
  }

  /** False if the same call has just opened one, or too many are pending. */
  async open(review: ReviewRow, args: JsonObject | RawJson, row: LedgerEvent, displayName?: string): Promise<boolean> {
    const { settings, store, ledger, telemetry } = this.services;
    const { pendingReviews, pendingReviewsPerAgent } = settings.current.limits;
    const { id, lookup, binding, workspace, agent, request, requested_at: now, expires_at: expiresAt } = review;
    const sealed = store.keys.seal(ARGUMENTS, args, identityOf(review));
    const insert = {
      sql: `INSERT INTO reviews (id, lookup, binding, call_digest, workspace, agent, request, arguments, requested_at, expires_at, state)
            SELECT ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'pending'
            WHERE (${PENDING}) < ? AND (${PENDING} AND workspace = ? AND agent = ?) < ?
            ON CONFLICT DO NOTHING`,
      params: [
        ...[id, lookup, binding, review.call_digest, workspace, agent, request, sealed, now, expiresAt],
        ...[now, pendingReviews, now, workspace, agent, pendingReviewsPerAgent],
      ],
    };
    if (await ledger.appendIf([insert], row)) return false;
    const { tool, reasons } = requestOf(review);
    telemetry.alerts.review({ correlationId: id, tool, agent: displayName ?? agent, reasons });
    // With no chat service set up, this is all that tells an operator of the review.
    telemetry.log.info({ correlationId: id, tool, agent }, 'A call waits for review. Run "isthmus pending list".');
    return true;
  }

  /** Null once they are deleted. */
  argumentsOf(review: ReviewRow): JsonObject | null {
    if (review.arguments === null || (review.forget_at !== null && review.forget_at <= this.services.clock.now()))
      return null;
    const args = this.services.store.keys.open(ARGUMENTS, review.arguments, identityOf(review));
    return isObject(args) ? args : null;
  }

  /** Resolves to the decided review, or to undefined if it had just ended otherwise. */
  async decide(review: ReviewRow, state: 'approved' | 'denied', ruling: Ruling): Promise<ReviewRow | undefined> {
    const now = this.services.clock.now();
    const next: ReviewRow & { state: typeof state } = {
      ...review,
      state,
      decided_at: now,
      ruling: JSON.stringify(ruling),
      mac: null,
    };
    // A fresh term, so that a ruling in the review's last second still reaches its caller.
    next.expires_at = Math.ceil(now + this.termsOf(review).ttl);
    if (state === 'approved') next.mac = this.services.store.keys.mac(APPROVAL, approvalText(next));
    const note = ruling.note ? `: ${ruling.note}` : '.';
    const reasoning = `${state === 'approved' ? 'Approved' : 'Denied'} by ${ruling.decider}${note}`;
    return (await this.end(review, next, reasoning, { operator: ruling.decider })) ? next : undefined;
  }

  /** Denies these among the open reviews. Unused approvals count, since the caller of a decision runs the tool itself. */
  async cancel(isCovered: (activity: Activity) => boolean, ruling: Ruling): Promise<void> {
    const sql = `SELECT * FROM reviews WHERE state IN ('pending', 'approved') AND expires_at > ?`;
    const open = await this.services.store.database.all<ReviewRow>(sql, [this.services.clock.now()]);
    const covered = open.filter((review) => isCovered(reviewedActivity(review)));
    await Promise.all(covered.map((review) => this.decide(review, 'denied', ruling)));
  }

  /** Lets the next identical call open a review of its own. */
  async release(denied: ReviewRow): Promise<void> {
    await this.services.store.database.run('UPDATE reviews SET lookup = NULL WHERE id = ?', [denied.id]);
  }

  /** One execution's hold on an approval. */
  claim(review: ReviewRow): Claim {
    const lookup = closedLookup(review);
    const take = {
      sql: `UPDATE reviews SET state = 'spent', mac = NULL, lookup = ? WHERE id = ? AND state = 'approved'`,
      params: [lookup, review.id],
    };
    // With no idempotency id, an identical call may have opened a review of its own by then.
    if (lookup === null) return { take };
    const restore = `UPDATE reviews SET state = 'approved', mac = ? WHERE id = ? AND state = 'spent'`;
    return { take, giveBack: { sql: restore, params: [review.mac, review.id] } };
  }

  /** Whether a review that is stored as open has run out, or holds an approval that the gateway did not sign. */
  isVoid(review: ReviewRow): boolean {
    if (review.state !== 'pending' && review.state !== 'approved') return false;
    return review.expires_at <= this.services.clock.now() || this.isForged(review);
  }

  async expireDue(): Promise<void> {
    const sql = `SELECT * FROM reviews WHERE state IN ('pending', 'approved') AND expires_at <= ? LIMIT 100`;
    const due = await this.services.store.database.all<ReviewRow>(sql, [this.services.clock.now()]);
    await Promise.all(due.map((review) => this.expire(review)));
  }

  /** So that another agent of the same name can use none of them. */
  async expireAllOf(agent: string, workspace: string): Promise<void> {
    const sql = `SELECT * FROM reviews WHERE state IN ('pending', 'approved') AND workspace = ? AND agent = ?`;
    const open = await this.services.store.database.all<ReviewRow>(sql, [workspace, agent]);
    await Promise.all(open.map((review) => this.end(review, this.expired(review), 'Its agent was removed.')));
  }

  async sweep(): Promise<void> {
    const { database } = this.services.store;
    await this.expireDue();
    await database.run('UPDATE reviews SET arguments = NULL, forget_at = NULL WHERE forget_at <= ?', [
      this.services.clock.now(),
    ]);
    await database.run(
      `DELETE FROM reviews WHERE state IN ('spent', 'denied', 'expired') AND expires_at <= ? AND arguments IS NULL`,
      [this.services.clock.now() - HISTORY],
    );
  }

  private isForged(review: ReviewRow): boolean {
    const { keys } = this.services.store;
    return review.state === 'approved' && !keys.verifyMac(APPROVAL, approvalText(review), review.mac ?? '');
  }

  private expired(review: ReviewRow): ReviewRow & { state: 'expired' } {
    return {
      ...review,
      state: 'expired',
      mac: null,
      decided_at: review.decided_at ?? this.services.clock.now(),
    };
  }

  private async expire(review: ReviewRow): Promise<void> {
    const next = this.expired(review);
    if (review.state === 'pending') await this.end(review, next, 'Nobody decided in time.');
    else if (this.isForged(review)) await this.end(review, next, 'The stored approval has no valid signature.');
    else if (requestOf(review).contract !== 'decision') await this.end(review, next, 'The approval went unused.');
    else {
      // The caller of a decision runs the tool itself, so nothing says that this approval went unused.
      const { sql, params } = this.claim(review).take;
      await this.services.store.database.run(sql, params);
    }
  }

  private async end(
    review: ReviewRow,
    next: ReviewRow & { state: keyof typeof EVENTS },
    reasoning: string,
    facts: JsonObject = {},
  ): Promise<boolean> {
    const { id, agent, workspace, state, decided_at: decidedAt, expires_at: expiresAt, ruling, mac } = next;
    const { method, callbackUrl, facts: callFacts } = requestOf(review);
    const authorized = state === 'approved';
    // A block speaks for itself while it lasts, and must not refuse a call after that.
    const awaitsCaller = authorized || (state === 'denied' && !rulingOf(next).byBlock);
    const forgetAt = Math.ceil((decidedAt ?? this.services.clock.now()) + this.termsOf(review).keepArguments);
    const update = {
      sql: `UPDATE reviews SET state = ?, lookup = ?, decided_at = ?, expires_at = ?, ruling = ?, mac = ?, forget_at = ?
            WHERE id = ? AND state = ?`,
      params: [
        ...[state, awaitsCaller ? review.lookup : closedLookup(review), decidedAt, expiresAt, ruling, mac, forgetAt],
        ...[id, review.state],
      ],
    };
    const row = { event: EVENTS[state], agent, workspace, correlationId: id, method, authorized, reasoning };
    if (await this.services.ledger.appendIf([update], { ...row, facts: { ...callFacts, ...facts } })) return false;

    if (callbackUrl !== undefined && review.state === 'pending') {
      const { decision, decider_note, decided_at } = viewOf(next);
      const body = { correlation_id: id, decision: decision as string, decider_note, decided_at: decided_at as string };
      this.services.telemetry.alerts.callback(callbackUrl, body);
    }
    await this.waiters.announce(id);
    return true;
  }

  /** A review can outlive its workspace. */
  private termsOf(review: ReviewRow): WorkspaceSettings['approvals'] {
    const { workspaces } = this.services.settings.current;
    return (workspaces.get(review.workspace) ?? (workspaces.get('default') as WorkspaceSettings)).approvals;
  }
}
