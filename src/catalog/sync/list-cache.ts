// One cached reading of a server's lists, and when it is read again.

import { asGatewayError, type GatewayError } from '../../protocol/errors.js';
import type { ListKind } from '../../upstream/upstream.js';
import { LIST_KINDS } from '../../upstream/upstream.js';
import type { Clock } from '../../util/clock.js';
import type { Listing } from '../collections.js';
import { settlesWithin } from '../deadlines.js';

/** How long a list waits for a reading, counted from that reading's start, before what is known is served. */
const SHORT_WAIT = 1000;
const FIRST_WAIT = 5000;
/** The least time between readings that a failure or an unknown name asks for. */
const PAUSE = 1000;
const MAX_BACKOFF = 30_000;
const UP_BUT_UNLISTED = ['upstream_timeout', 'upstream_invalid_response', 'result_too_large'];

export interface ListCacheOwner {
  read(): Promise<Listing>;
  /** After each reading, good or bad. */
  settled(previous: Listing | undefined): void;
}

export class ListCache {
  listing: Listing | undefined;
  failure: GatewayError | undefined;
  syncedAt: string | undefined;
  /** The server may have changed since the last reading began, so the next call must wait for another. */
  due = false;
  /** Lists that no client holds as current, so that the next reading's changes to them need no announcement. */
  readonly announced = new Set<ListKind>(LIST_KINDS);
  private startedAt = Number.NEGATIVE_INFINITY;
  private settledAt: number | undefined;
  private running: Promise<void> | undefined;
  /** The reading in flight is one that was due. */
  private checking = false;
  private queued: Promise<void> | undefined;
  private cancelTimer: (() => void) | undefined;
  private backoff = 0;
  private scheduledAt = 0;
  private closed = false;

  constructor(
    private readonly clock: Clock,
    private readonly owner: ListCacheOwner,
  ) {}

  /** Joins the reading in flight, unless that is already out of date. Never rejects: see `failure`. */
  refresh(): Promise<void> {
    if (!this.running) return this.start();
    if (!this.due) return this.running;
    this.queued ??= this.running.then(() => {
      this.queued = undefined;
      return this.running ?? this.start();
    });
    return this.queued;
  }

  /** Reads again in the background, ever more slowly if the server keeps failing or announcing changes. */
  refreshSoon(): void {
    if (this.cancelTimer || this.closed) return;
    const now = this.clock.now();
    if (!this.failure && now - this.scheduledAt > this.backoff + PAUSE) this.backoff = 0;
    this.scheduledAt = now;
    this.cancelTimer = this.clock.after(this.backoff, () => {
      this.cancelTimer = undefined;
      void this.refresh();
    });
    this.backoff = Math.min(Math.max(this.backoff * 2, this.failure ? PAUSE / 2 : 25), MAX_BACKOFF);
  }

  /** What a list waits for, if anything. */
  beforeList(maxTtl: number): Promise<unknown> | undefined {
    const fresh = this.failure ? this.age() < PAUSE : !this.due && this.remaining(maxTtl) > 0 && !this.checking;
    return fresh ? undefined : this.waitFor(this.refresh(), this.settledAt === undefined ? FIRST_WAIT : SHORT_WAIT);
  }

  /** What a search waits for, if anything. As for a call, the server's own cache hint plays no part. */
  beforeSearch(maxTtl: number): Promise<unknown> | undefined {
    return this.due || this.settledAt === undefined || this.age() >= maxTtl ? this.beforeList(maxTtl) : undefined;
  }

  /** What a call waits for, if anything. The server's own cache hint is for lists alone: it is often 0. */
  beforeCall(maxTtl: number): Promise<unknown> | undefined {
    if (this.due || this.checking || this.settledAt === undefined) return this.refresh();
    const age = this.age();
    if (age >= maxTtl) return this.failure ? this.waitFor(this.refresh(), SHORT_WAIT) : this.refresh();
    if (age >= maxTtl / 2) void this.refresh();
    return undefined;
  }

  keepFresh(maxTtl: number): void {
    if (!this.running && this.age() >= Math.max(maxTtl / 2, PAUSE)) void this.start();
  }

  /** What a name that was not found waits for, if anything. */
  afterMiss(): Promise<unknown> | undefined {
    if (this.age() < PAUSE && !this.due && !this.running) return undefined;
    return this.waitFor(this.refresh(), this.settledAt === undefined ? FIRST_WAIT : SHORT_WAIT);
  }

  /** For how much longer the listing may be reused. */
  remaining(maxTtl: number): number {
    if (!this.listing || this.failure || this.due) return 0;
    return Math.max(Math.ceil(Math.min(maxTtl, this.listing.ttlMs) - this.age()), 0);
  }

  close(): void {
    this.closed = true;
    this.cancelTimer?.();
  }

  private age(): number {
    // A clock that is set back must not keep a list fresh for that much longer.
    return Math.abs(this.clock.now() - (this.settledAt ?? Number.NEGATIVE_INFINITY));
  }

  private waitFor(reading: Promise<void>, longest: number): Promise<unknown> | undefined {
    const left = this.startedAt + longest - this.clock.now();
    return left > 0 ? settlesWithin(this.clock, Math.min(left, longest), reading) : undefined;
  }

  private start(): Promise<void> {
    if (this.closed) return Promise.resolve();
    this.cancelTimer?.();
    this.cancelTimer = undefined;
    this.checking = this.due;
    this.due = false;
    this.startedAt = this.clock.now();
    const previous = this.listing;
    this.running = this.owner
      .read()
      .then(
        (listing) => {
          this.listing = { ...listing, lists: { ...previous?.lists, ...listing.lists } };
          this.failure = undefined;
          this.syncedAt = new Date(this.clock.now()).toISOString();
        },
        (error) => {
          this.failure = asGatewayError(error);
          // What answers next may be another program. A server that is up but cannot list does not stall its calls.
          this.due ||= !UP_BUT_UNLISTED.includes(this.failure.code);
        },
      )
      .then(() => {
        this.running = undefined;
        this.checking = false;
        this.settledAt = this.clock.now();
        if (!this.closed) this.owner.settled(previous);
      });
    return this.running;
  }
}
