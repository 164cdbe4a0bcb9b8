// Keeps operators' reads off the call path.
//
// A job that can read more than a few hundred rows goes to one thread of low priority, with its own connections. Jobs
// take turns there between slices, so that a long one holds up no other, and all of them together use one core at most.
// Each has a channel: the thread sends a value only when asked for one, and drops the job when the channel closes.
import { once } from 'node:events';
import { MessageChannel } from 'node:worker_threads';
import { GatewayError, RETRY_SOON } from '../protocol/errors.js';
import type { Store } from '../store/store.js';
import type { Logger } from '../telemetry/telemetry.js';
import { WorkerPool } from '../util/workers.js';
import { type Job, runJob } from './jobs.js';
import type { Criteria } from './ledger.js';
import type { Step, Task } from './reader-thread.js';
import { spanOf } from './search.js';
import { type StoredPart, storeIndex, unindexed } from './segments.js';
import { lastSeq, type Source, storedSpan } from './table.js';

/** Reading this many rows costs the main thread about as much as a few calls do. */
export const MAX_ROWS_INLINE = 500;
const MAX_RUNNING = 32;
/** Running and waiting. */
export const MAX_JOBS = 128;
const INDEX_EVERY_MS = 5000;
/** While the ledger grows faster than this, indexing leaves the processor to the calls. */
const BUSY_ROWS_A_SECOND = 1000;
/** How long after an operator's job the next one is likely. */
const KEEP_THREAD_MS = 60_000;

export class Reader {
  private readonly thread = new WorkerPool<Task, void>(import.meta.url, 'reader-thread', 1, MAX_RUNNING);
  private readonly tasks = new Set<Promise<unknown>>();
  private readonly jobs = new Set<AbortController>();
  private readonly timer = setInterval(() => this.indexLater(true), INDEX_EVERY_MS).unref();
  private indexing?: Promise<void>;
  private lastLook = { seq: 0, at: performance.now() };
  private keepThreadUntil = 0;
  private closed = false;

  constructor(
    private readonly source: Source,
    private readonly store: Store,
    private readonly linked: () => Promise<void>,
    private readonly log: Logger,
  ) {}

  async result<Value>(job: Job, signal?: AbortSignal): Promise<Value> {
    let result: Value | undefined;
    for await (const value of this.values<Value>(job, signal)) result = value;
    return result as Value;
  }

  async *values<Value>(job: Job, signal?: AbortSignal): AsyncGenerator<Value> {
    if (this.jobs.size >= MAX_JOBS) {
      const message = `${MAX_JOBS} searches and exports of the ledger are under way. Try again when some have ended.`;
      throw new GatewayError('overloaded', message, { headers: RETRY_SOON });
    }
    const running = new AbortController();
    const cancel = (): void => running.abort(new GatewayError('cancelled', 'The read of the ledger was cancelled.'));
    if (signal?.aborted) cancel();
    if (this.closed) running.abort(shuttingDown());
    signal?.addEventListener('abort', cancel);
    this.jobs.add(running);
    let isSmall = true;
    try {
      if (!this.closed) await this.linked();
      isSmall = await this.isSmall(job);
      const values = isSmall ? runJob(job, this.source, running.signal) : this.inThread(job, running);
      yield* values as AsyncGenerator<Value>;
    } catch (error) {
      throw running.signal.reason ?? error;
    } finally {
      this.jobs.delete(running);
      signal?.removeEventListener('abort', cancel);
      if (!isSmall && job.kind !== 'index') {
        this.keepThreadUntil = performance.now() + KEEP_THREAD_MS;
        this.indexLater(false);
      }
    }
  }

  async close(): Promise<void> {
    this.closed = true;
    clearInterval(this.timer);
    for (const running of this.jobs) running.abort(shuttingDown());
    // Only once its jobs have stopped: ending a thread inside SQLite can end the process.
    await Promise.all([...this.tasks, this.indexing]);
    await this.thread.close();
  }

  /** Goes on at quiet times, and whenever a long job has shown the need. It gives way to the next job. */
  private indexLater(onlyIfQuiet: boolean): void {
    if (this.closed) return;
    this.indexing ??= this.index(onlyIfQuiet)
      .catch((err) => this.log.debug({ err }, 'The ledger was not indexed to its end.'))
      .finally(() => {
        this.indexing = undefined;
      });
  }

  private async index(onlyIfQuiet: boolean): Promise<void> {
    const { from, to } = await unindexed(this.source);
    if ((onlyIfQuiet && (await this.isBusy())) || from > to) return;
    // Written here, since a thread of low priority must not hold SQLite's lock.
    for await (const parts of this.values<StoredPart[]>({ kind: 'index' })) {
      await storeIndex(this.store.database, parts);
      if (this.jobs.size > 1 || (onlyIfQuiet && (await this.isBusy()))) break;
    }
    // The thread holds about 50 MB, which is not worth keeping for the next part of the index.
    if (this.jobs.size === 0) await Promise.all(this.tasks);
    if (this.jobs.size + this.tasks.size === 0 && performance.now() > this.keepThreadUntil) await this.thread.close();
  }

  private async isBusy(): Promise<boolean> {
    const before = this.lastLook;
    this.lastLook = { seq: await lastSeq(this.source.database), at: performance.now() };
    return this.lastLook.seq - before.seq > (BUSY_ROWS_A_SECOND * (this.lastLook.at - before.at)) / 1000;
  }

  private async isSmall(job: Job): Promise<boolean> {
    const filter: Criteria = 'filter' in job ? job.filter : {};
    if (filter.correlationId !== undefined) return true;
    const { from, to } = spanOf(filter, await storedSpan(this.source.database));
    const readsArchives = job.kind === 'verify' && job.knownHead !== undefined && from > 1 && job.knownHead.seq < from;
    return to - from < MAX_ROWS_INLINE && !readsArchives;
  }

  private async *inThread(job: Job, running: AbortController): AsyncGenerator<unknown> {
    const { signal } = running;
    signal.throwIfAborted();
    const { port1: port, port2 } = new MessageChannel();
    // At once, though the values' consumer may be waiting on a slow client.
    signal.addEventListener('abort', () => port.close());
    const task: Promise<unknown> = this.thread
      .run(job.kind, { job, access: this.store.access(), port: port2 }, { transferList: [port2] })
      .catch((error) => running.abort(error))
      .finally(() => this.tasks.delete(task));
    this.tasks.add(task);
    try {
      for (;;) {
        port.postMessage('next');
        const [step] = (await once(port, 'message', { signal })) as [Step];
        if ('code' in step) throw new GatewayError(step.code, step.message, { cause: step.cause });
        if (step.done) return;
        yield step.value;
      }
    } finally {
      port.close();
    }
  }
}

function shuttingDown(): GatewayError {
  return new GatewayError('overloaded', 'The gateway is shutting down. Try again.');
}
