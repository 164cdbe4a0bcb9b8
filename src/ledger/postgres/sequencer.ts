// Links the rows that wait into the one chain.
//
// A pass reads the head and the parcels that wait, links them here, and stores the result in one statement, on condition
// that nobody else has made a pass meanwhile. So there is one sequencer at a time, with no election and no lock to lose:
// every replica tries five times a second, and whenever it is about to read.
import { setTimeout as sleep } from 'node:timers/promises';
import { storeUnavailable } from '../../store/failure.js';
import { knowsLatestSecret } from '../../store/secret.js';
import type { Database, Keys, Statement } from '../../store/store.js';
import { STATEMENT_TIMEOUT_MS } from '../../store/timeout.js';
import type { Logger } from '../../telemetry/telemetry.js';
import { headOf, SELECT_HEAD, type StoredHead } from '../head.js';
import type { Head } from '../ledger.js';
import { type Form, Linker, selectForms } from '../link.js';
import { type Draft, draftOf } from '../row.js';
import { TAMPERED } from '../verify.js';
import { isGenuine, Progress, type Run, type WaitingParcel } from './runs.js';

const PASS_EVERY_MS = 200;
const PURPOSE = 'ledger-sequencer';
/** A pass runs on the main thread, so it takes this many parcels at most, and stops at the one that passes this size. */
const MAX_PARCELS = 1000;
const MAX_BYTES = 512 * 1024;
const PROBLEMS_NAMED = 5;

const READ = `
  WITH head AS (${SELECT_HEAD}), waiting AS (
    SELECT *, sum(octet_length(drafts)) OVER (ORDER BY ticket) - octet_length(drafts) AS bytes_before
    FROM ledger_waiting ORDER BY ticket LIMIT ${MAX_PARCELS})
  SELECT (SELECT to_json(head) FROM head) AS head,
    (SELECT to_json(ledger_sequencer) FROM ledger_sequencer WHERE id = 1) AS state,
    (SELECT max(ticket) FROM ledger_waiting) AS newest,
    (SELECT coalesce(json_agg(waiting ORDER BY ticket), '[]') FROM waiting WHERE bytes_before < ${MAX_BYTES}) AS parcels,
    (SELECT coalesce(json_agg(forms), '[]') FROM (${selectForms('(SELECT seq FROM head)')}) AS forms
     WHERE EXISTS (SELECT FROM waiting)) AS forms`;
const STORE = `
  WITH won AS (
    INSERT INTO ledger_sequencer VALUES (1, ?, ?, ?) ON CONFLICT (id) DO UPDATE
    SET replica = excluded.replica, progress = excluded.progress, mac = excluded.mac
    WHERE ledger_sequencer.mac = ? RETURNING id),
  taken AS (
    DELETE FROM ledger_waiting WHERE ticket = ANY (string_to_array(?, ',')::bigint[]) AND EXISTS (SELECT FROM won)),
  forms AS (
    INSERT INTO ledger_forms SELECT forms.* FROM won, json_populate_recordset(NULL::ledger_forms, ?::json) AS forms
    ON CONFLICT (id) DO UPDATE SET (method, intent_category, reasoning, facts) =
      (excluded.method, excluded.intent_category, excluded.reasoning, excluded.facts)),
  linked AS (
    INSERT INTO ledger SELECT seq, agent_id, correlation_id, written_at, authorized, packed.id, '', '', '',
      policy_decision, entry_hash, mac, form FROM won, json_populate_recordset(NULL::ledger, ?::json) AS packed)
  SELECT id FROM won`;

type State = { progress: string; mac: string };
type View = {
  head: StoredHead | null;
  state: State | null;
  newest: number | null;
  parcels: WaitingParcel[];
  forms: Form[];
};
/** `deferred` leaves the rows to a replica that has a secret which this one lacks. */
type Result = 'finished' | 'unfinished' | 'deferred';

export class Sequencer {
  /** This gateway's runs that have parcels which it has not seen linked. */
  private readonly watched = new Set<Run>();
  private readonly timer = setInterval(() => this.catchUpUnasked(), PASS_EVERY_MS).unref();
  private current: Promise<unknown> = Promise.resolve();
  private next?: Promise<void>;
  private failing = false;

  constructor(
    private readonly database: Database,
    private readonly keys: Keys,
    private readonly replica: string,
    private readonly log: Logger,
  ) {}

  /** No later parcel shows that a run's last ones were removed, so its own gateway looks for them. */
  watch(run: Run): void {
    this.watched.add(run);
  }

  /** Resolves once all that waits now is linked. Those who ask during a pass share the next. */
  catchUp(): Promise<void> {
    if (this.next) return this.next;
    this.next = this.current.then(() => {
      this.next = undefined;
      return this.linkAll();
    });
    this.current = Promise.allSettled([this.next]);
    return this.next;
  }

  async close(): Promise<void> {
    clearInterval(this.timer);
    await this.current;
  }

  private catchUpUnasked(): void {
    if (this.next) return;
    this.catchUp().then(
      () => {
        this.failing = false;
      },
      (err) => {
        if (!this.failing) this.log.warn({ err }, 'Ledger rows cannot be linked. They are safe, and wait.');
        this.failing = true;
      },
    );
  }

  private async linkAll(): Promise<void> {
    const deadline = performance.now() + STATEMENT_TIMEOUT_MS;
    let through: number | undefined;
    for (;;) {
      // Before the read, so that each of these parcels is either in it or linked.
      const committed = new Map([...this.watched].map((run) => [run, run.committed]));
      const view = (await this.database.all<View>(READ))[0] as View;
      const [oldest] = view.parcels;
      if (oldest ? oldest.ticket > (through ?? Infinity) : committed.size === 0) return;
      through ??= view.newest ?? 0;
      const result = await this.pass(view, committed);
      if (result === 'finished' || (result === 'deferred' && !oldest)) return;
      if (result === 'unfinished') continue;
      if (performance.now() > deadline) {
        throw storeUnavailable(new Error('Rows wait that are signed with a newer secret. Add it to previousSecrets.'));
      }
      await sleep(PASS_EVERY_MS);
    }
  }

  private async pass(view: View, committed: Map<Run, number>): Promise<Result> {
    const { database, keys } = this;
    const { state, parcels } = view;
    const genuine = parcels.filter((parcel) => isGenuine(parcel, keys));
    const isStateGenuine = !state || keys.verifyMac(PURPOSE, state.progress, state.mac);
    const isAllGenuine = isStateGenuine && genuine.length === parcels.length;
    if (!isAllGenuine && !(await knowsLatestSecret(database, keys))) return 'deferred';

    const head = headOf(view.head);
    // A chain that no sequencer has touched is empty, or ends in a row from before forms.
    const fresh = { hash: view.head?.form ? undefined : head.hash, runs: [] };
    const { hash, runs } = state ? (isStateGenuine ? JSON.parse(state.progress) : { runs: [] }) : fresh;
    const progress = new Progress(runs);
    if (hash !== head.hash)
      progress.problems.push("The end of the chain, or the sequencer's record of it, was changed.");
    if (genuine.length < parcels.length) progress.problems.push('A parcel was edited or forged, and is left out.');
    const drafts = genuine.flatMap((parcel) => progress.take(parcel));
    const isWhole = (parcels.at(-1)?.ticket ?? null) === view.newest;
    if (isWhole) for (const [run, number] of committed) progress.expect(run.id, number, run.seen);
    if (progress.problems.length > 0) drafts.push(reportOf(progress.problems));

    if (parcels.length > 0 || drafts.length > 0) {
      if (!(await this.store(view, drafts, progress))) return 'unfinished';
      const { problems } = progress;
      if (problems.length > 0)
        this.log.error({ problems: problems.slice(0, PROBLEMS_NAMED) }, 'The ledger was tampered with.');
    }
    if (!isWhole) return 'unfinished';
    for (const [run, number] of committed) {
      run.seen = number;
      if (run.committed === number) this.watched.delete(run);
    }
    return 'finished';
  }

  /** False if another replica was first. */
  private async store(view: View, drafts: Draft[], progress: Progress): Promise<boolean> {
    const linker = new Linker(headOf(view.head), view.forms, this.keys);
    const { rows, forms } = linker.link(drafts);
    const state = stateAt(linker.head, progress, this.keys);
    const won = await this.database.all(STORE, [
      this.replica,
      state.progress,
      state.mac,
      view.state?.mac ?? null,
      view.parcels.map(({ ticket }) => ticket).join(),
      JSON.stringify(forms),
      JSON.stringify(rows),
    ]);
    return won.length > 0;
  }
}

/** Has the sequencer go on from the chain that is being copied from this other database. */
export async function adoptChain(from: Database, keys: Keys): Promise<Statement> {
  const [head] = await from.all<StoredHead>(SELECT_HEAD);
  const { progress, mac } = stateAt(headOf(head), new Progress([]), keys);
  return { sql: "INSERT INTO ledger_sequencer VALUES (1, '', ?, ?)", params: [progress, mac] };
}

/** What the sequencer keeps between passes. It names the head, so an earlier state cannot be put back unseen. */
function stateAt({ hash }: Head, runs: Progress, keys: Keys): State {
  const progress = JSON.stringify({ hash, runs });
  return { progress, mac: keys.mac(PURPOSE, progress) };
}

function reportOf(problems: string[]): Draft {
  return draftOf({
    event: TAMPERED,
    agent: 'isthmus',
    method: 'ledger/link',
    authorized: false,
    reasoning: `The ledger was tampered with while rows waited to be linked. ${problems.slice(0, PROBLEMS_NAMED).join(' ')}`,
    facts: { problems: problems.length },
  });
}
