// Gives every interrupted call an `uncertain` outcome, at no cost to the calls that end well.
//
// A row that permits a send names its replica. Each replica stores one mark: a place in the ledger before which none
// of its calls is open. When a replica dies, any other reads the ledger from that mark and closes what was left open.

import type { Entry, Ledger, LedgerEvent } from '../ledger/ledger.js';
import { asString } from '../protocol/json.js';
import type { Statement, Store } from '../store/store.js';
import { InFlightMap } from '../util/in-flight-map.js';
import { spendOnce } from './executions.js';

/** One round, from just before its verdict is written until its outcome is. */
export interface OpenCall {
  ticket: number;
  correlationId: string;
  /** Its rows come after this one. */
  after: number;
  /** By `performance.now()`. */
  openedAt: number;
  /** Set when one of its writes failed, so that the ledger may or may not show it open. */
  abandoned: boolean;
}

type Mark = { replica: string; after_seq: number };

const PAGE = 1000;
/** A replica that is only reconnecting to the database looks dead for a moment. */
const CHECKS_UNTIL_DEAD = 3;
/** For how long a closed call is remembered, against another gateway that is about to close it too. */
const CLOSED_MS = 30 * 86_400_000;
const INHERITED_FACTS = [
  'server',
  'release',
  'shadow_of',
  'tool',
  'called_as',
  'target',
  'round',
  'client_revision',
  'upstream_revision',
  'mcp_protocol_version_source',
];

export class OpenCalls {
  /** Oldest first. */
  private readonly calls = new InFlightMap<OpenCall>();
  private head = 0;
  private absences = new Map<string, number>();
  private marking: Promise<void> | undefined;
  /** No call may open before this replica has a mark. */
  marked = false;

  constructor(
    private readonly store: Store,
    private readonly ledger: Ledger,
  ) {}

  open(correlationId: string): OpenCall {
    const call = { ticket: 0, correlationId, after: this.head, openedAt: performance.now(), abandoned: false };
    call.ticket = this.calls.add(call);
    return call;
  }

  end(call: OpenCall): void {
    this.calls.take(call.ticket);
  }

  /** Records how a call ended. If this replica was taken for dead and the call closed by another, the row is a late one. */
  async settle(call: OpenCall, outcome: LedgerEvent, alongside: Statement[] = []): Promise<void> {
    const { bus, database } = this.store;
    if ((await this.ledger.append(outcome, alongside, () => bus.mayHaveSeemedDead(call.openedAt))) === 'stale') {
      const mark = { replica: bus.replica, after_seq: call.after };
      const [row] = await this.unended(mark, call.correlationId);
      const isFirst = row && (await this.closeOnce(row, outcome));
      if (!isFirst) await this.ledger.append({ ...outcome, event: 'upstream.late_outcome' });
      // If these are lost, an idempotency id stays uncertain, which is the safe side.
      for (const { sql, params } of alongside) await database.run(sql, params);
    }
    this.end(call);
  }

  /** Moves this replica's mark up to its oldest open call. */
  mark(): Promise<void> {
    this.marking ??= this.writeMark().finally(() => {
      this.marking = undefined;
    });
    return this.marking;
  }

  /** Closes the calls that this replica abandoned, and those of replicas that have died. */
  async closeInterrupted(): Promise<void> {
    const { database, bus } = this.store;
    const absences = this.absences;
    this.absences = new Map();
    for (const call of this.calls) if (call.abandoned) await this.closeAbandoned(call);
    for (const mark of await database.all<Mark>('SELECT * FROM open_call_marks WHERE replica <> ?', [bus.replica])) {
      if (await bus.isAlive(mark.replica)) continue;
      const absent = (absences.get(mark.replica) ?? 0) + 1;
      if (absent < CHECKS_UNTIL_DEAD) this.absences.set(mark.replica, absent);
      else await this.closeAllOf(mark);
    }
  }

  /** The last row that comes before every open call, of any replica. */
  async lastBeforeOpen(): Promise<number> {
    let { seq: last } = await this.ledger.head();
    for (const mark of await this.store.database.all<Mark>('SELECT * FROM open_call_marks')) {
      const [oldest] = await this.unended(mark);
      if (oldest) last = Math.min(last, oldest.seq - 1);
    }
    return last;
  }

  /** With calls still open, the mark stays for a successor. */
  async close(): Promise<void> {
    if (this.calls.size > 0) return;
    this.marked = false;
    await this.deleteMark(this.store.bus.replica);
  }

  private async writeMark(): Promise<void> {
    this.head = (await this.ledger.head()).seq;
    const [oldest] = this.calls;
    await this.store.database.run(
      `INSERT INTO open_call_marks (replica, after_seq) VALUES (?, ?) ON CONFLICT (replica)
       DO UPDATE SET after_seq = excluded.after_seq WHERE open_call_marks.after_seq <> excluded.after_seq`,
      [this.store.bus.replica, oldest?.after ?? this.head],
    );
    this.marked = true;
  }

  private async deleteMark(replica: string): Promise<void> {
    await this.store.database.run('DELETE FROM open_call_marks WHERE replica = ?', [replica]);
  }

  private async closeAbandoned(call: OpenCall): Promise<void> {
    const { correlationId, after } = call;
    // While a retry is under way, the open row may be the retry's.
    const retrying = (): boolean =>
      [...this.calls].some((other) => other.correlationId === correlationId && !other.abandoned);
    if (retrying()) return;
    const mark = { replica: this.store.bus.replica, after_seq: after };
    const [row] = await this.unended(mark, correlationId);
    if (retrying()) return;
    if (row) await this.closeOnce(row, uncertainOutcome(row));
    this.end(call);
  }

  private async closeAllOf(mark: Mark): Promise<void> {
    const { bus } = this.store;
    const { seq: head } = await this.ledger.head();
    // It may yet come back, and what it begins then is its own to end.
    if (await bus.isAlive(mark.replica)) return;
    await this.ledger.fence(mark.replica);
    for (const row of await this.unended(mark)) {
      if (row.seq <= head) await this.closeOnce(row, uncertainOutcome(row));
    }
    if (!(await bus.isAlive(mark.replica))) await this.deleteMark(mark.replica);
  }

  /** Writes the outcome of a permit that was found to have none. False if another gateway has closed it since. */
  private async closeOnce(permit: Entry, outcome: LedgerEvent): Promise<boolean> {
    const guard = spendOnce(`outcome of ${permit.id}`, Date.now() + CLOSED_MS);
    return (await this.ledger.appendIf([guard], outcome)) === undefined;
  }

  /** The replica's permits that have no outcome, oldest first. A call has one round open at a time. */
  private async unended({ replica, after_seq: from }: Mark, correlationId?: string): Promise<Entry[]> {
    const open = new Map<string | null, Entry>();
    for (let after = from; ; ) {
      const page = await this.ledger.query({ correlationId, after, order: 'oldest', limit: PAGE });
      for (const row of page) {
        if (row.policy_decision.event === 'upstream.outcome') open.delete(row.correlation_id);
        else if (row.authorized && row.policy_decision.replica === replica) open.set(row.correlation_id, row);
        after = row.seq;
      }
      if (page.length < PAGE) return [...open.values()].sort((one, other) => one.seq - other.seq);
    }
  }
}

function uncertainOutcome({ agent_id, correlation_id, method, policy_decision: facts }: Entry): LedgerEvent {
  return {
    event: 'upstream.outcome',
    agent: agent_id,
    workspace: asString(facts.workspace),
    correlationId: correlation_id ?? undefined,
    method,
    authorized: true,
    reasoning: 'The call was interrupted before its outcome was recorded. It may have run.',
    facts: { ...Object.fromEntries(INHERITED_FACTS.map((name) => [name, facts[name]])), outcome: 'uncertain' },
  };
}
