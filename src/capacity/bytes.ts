// Bounds the bytes in flight: requests, results, and answers that their client has yet to read.
//
// A call that cannot be afforded is refused before it is sent. The size of its answer is known only later, so an
// answer waits for room: its own HTTP response is paused, and one from a pipe, which others may share, goes to disk.
// Requests and half-read answers are freed only by finishing, so however full an account is, it always takes in
// answers while it holds few whole ones. So an agent can pass its share, and that excess is not held against the others.
import { getHeapStatistics } from 'node:v8';
import type { LiveSettings } from '../config/settings.js';
import { GatewayError, RETRY_SOON } from '../protocol/errors.js';
import { LARGE_BYTES } from '../protocol/outline.js';

const MOST_BY_DEFAULT = 2 ** 30;
/** Large messages may fill this much of `limits.bytes`. The rest keeps other agents' small calls going. */
const LARGE_SHARE = 3 / 4;
/** The share of a bound that whole answers may always take. */
const ANSWER_SHARE = 1 / 4;
/** How many times its bound an account may have on disk. */
const SPOOL_FACTOR = 16;
const IDLE_ACCOUNTS = 1000;

/** What one agent holds, or all of them. */
class Account {
  held = 0;
  /** Of `held`, the whole answers. */
  answers = 0;
  /** Of `held`, what is past an agent's share. */
  excess = 0;
  spooled = 0;
  /** The holds that are partway through reading an answer, oldest first. */
  readonly reading = new Set<ByteHold>();

  takes(hold: ByteHold, bound: number): boolean {
    if (this.held < bound) return true;
    const [oldest] = this.reading;
    return this.answers < bound * ANSWER_SHARE && (hold === oldest || !this.reading.has(hold));
  }
}

export class ByteBudget {
  readonly total = new Account();
  /** Bounded by the calls in flight. */
  readonly waiting = new Map<ByteHold, () => void>();
  private readonly accounts = new Map<string, Account>();
  private readonly byDefault = Math.min(Math.floor(getHeapStatistics().heap_size_limit / 2), MOST_BY_DEFAULT);

  constructor(readonly settings: LiveSettings) {}

  get limit(): number {
    return this.settings.current.limits.bytes ?? this.byDefault;
  }

  get limitPerAgent(): number {
    return this.settings.current.limits.bytesPerAgent ?? Math.floor(this.limit / 4);
  }

  /** The agents' excess raises the bound on all of them, by as much as one result may hold. */
  get leeway(): number {
    return Math.min(this.total.excess, this.settings.current.limits.resultBytes);
  }

  /** For one request and its answer. It must be released. */
  hold(agent: string): ByteHold {
    return new ByteHold(this, agent);
  }

  accountOf(agent: string): Account {
    let account = this.accounts.get(agent);
    if (account) return account;
    if (this.accounts.size % IDLE_ACCOUNTS === 0) {
      for (const [name, { held, spooled }] of this.accounts) if (held + spooled === 0) this.accounts.delete(name);
    }
    account = new Account();
    this.accounts.set(agent, account);
    return account;
  }

  /** The agent that holds least goes first. */
  wake(): void {
    if (this.waiting.size === 0) return;
    const ready = [...this.waiting].filter(([hold]) => hold.hasRoom);
    for (const [hold, go] of ready.sort(([one], [other]) => one.account.held - other.account.held)) {
      if (hold.hasRoom && this.waiting.delete(hold)) go();
    }
  }
}

export class ByteHold {
  private request = 0;
  private partial = 0;
  private answer = 0;
  private spooled = 0;
  private released = false;

  constructor(
    private readonly budget: ByteBudget,
    readonly agent: string,
  ) {}

  get account(): Account {
    return this.budget.accountOf(this.agent);
  }

  get answerBytes(): number {
    return this.answer;
  }

  get spoolFolder(): string {
    return this.budget.settings.current.dataDir;
  }

  /** Whether an answer may come into memory now. */
  get hasRoom(): boolean {
    const { total, limit, limitPerAgent, leeway } = this.budget;
    return this.account.takes(this, limitPerAgent) && total.takes(this, limit * LARGE_SHARE + leeway);
  }

  /** Throws `overloaded` if the other calls in flight leave no room for this one. */
  check(): void {
    const { total, limit, limitPerAgent, leeway } = this.budget;
    const { held, spooled } = this.account;
    if (held + spooled - this.request >= limitPerAgent) throw overloaded('This agent', limitPerAgent, 'bytesPerAgent');
    const bound = held < LARGE_BYTES ? limit : limit * LARGE_SHARE;
    if (total.held - this.request >= bound + leeway) throw overloaded('The gateway', limit, 'bytes');
  }

  addRequest(bytes: number): void {
    this.request += bytes;
    this.charge(bytes, 0);
  }

  /** Counts the answer as at least this large. */
  setAnswer(bytes: number): void {
    const more = Math.max(bytes - this.answer, 0);
    this.answer += more;
    this.charge(more, more);
  }

  /** Counts bytes that wait for the client to read them, or with a negative number, that it has read. */
  addUnread(bytes: number): void {
    this.answer += bytes;
    this.charge(bytes, bytes);
  }

  /** Says how much of a message has come so far, or 0 once it has ended. A promise asks its sender to wait. */
  setPartial(bytes: number): Promise<void> | undefined {
    if (this.released) return undefined;
    const more = bytes - this.partial;
    this.partial = bytes;
    for (const { reading } of [this.account, this.budget.total]) {
      if (bytes > 0) reading.add(this);
      else reading.delete(this);
    }
    this.stopWaiting()?.();
    this.charge(more, 0);
    return bytes === 0 || this.hasRoom ? undefined : new Promise<void>((go) => this.budget.waiting.set(this, go));
  }

  /** Counts an answer that goes to disk. False if too much is there already. */
  setSpooled(bytes: number): boolean {
    const { account, budget } = this;
    const isFull =
      account.spooled >= budget.limitPerAgent * SPOOL_FACTOR || budget.total.spooled >= budget.limit * SPOOL_FACTOR;
    if (bytes > 0 && (isFull || this.released)) return false;
    account.spooled += bytes - this.spooled;
    budget.total.spooled += bytes - this.spooled;
    this.spooled = bytes;
    return true;
  }

  /** Resolves once the spooled answer is counted as in memory; to false if nobody wants it any more. */
  unspool(): Promise<boolean> {
    return new Promise((resolve) => {
      const go = (): void => {
        this.setAnswer(this.spooled);
        this.setSpooled(0);
        resolve(!this.released);
      };
      if (this.released || this.hasRoom) go();
      else this.budget.waiting.set(this, go);
    });
  }

  release(): void {
    if (this.spooled > 0) this.setSpooled(0);
    if (this.partial > 0) void this.setPartial(0);
    const go = this.stopWaiting();
    this.charge(-this.request - this.answer, -this.answer);
    this.released = true;
    go?.();
  }

  private stopWaiting(): (() => void) | undefined {
    const go = this.budget.waiting.get(this);
    if (go) this.budget.waiting.delete(this);
    return go;
  }

  private charge(bytes: number, answers: number): void {
    if (this.released) return;
    const { account, budget } = this;
    account.held += bytes;
    account.answers += answers;
    budget.total.held += bytes;
    budget.total.answers += answers;
    const excess = Math.max(account.held - budget.limitPerAgent, 0);
    budget.total.excess += excess - account.excess;
    account.excess = excess;
    if (bytes < 0) budget.wake();
  }
}

function overloaded(holder: string, limit: number, setting: string): GatewayError {
  const message = `${holder} has as many bytes in flight as limits.${setting} allows (${limit}). Read the answers that wait, and try again in a second.`;
  return new GatewayError('overloaded', message, { headers: RETRY_SOON, unsent: true });
}
