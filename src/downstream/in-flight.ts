// Everything in progress for clients: to refuse overload quickly, to cancel by id, and to end streams.

import { setTimeout as sleep } from 'node:timers/promises';
import type { LiveSettings } from '../config/settings.js';
import type { CallContext } from '../governance/context.js';
import { activityOf, type Objection } from '../governance/interruptions.js';
import { GatewayError, RETRY_SOON } from '../protocol/errors.js';
import { stringifyJson } from '../protocol/json.js';
import type { RequestId } from '../protocol/messages.js';
import type { Clock } from '../util/clock.js';
import { InFlightMap } from '../util/in-flight-map.js';

export interface InFlightRequest {
  kind: 'calls' | 'streams';
  call: CallContext;
  id?: RequestId;
}

const RECHECK_INTERVAL = 5_000;
const UNSENT = { headers: RETRY_SOON, unsent: true };

export class InFlightRequests {
  draining = false;
  private readonly all = { calls: new InFlightMap<InFlightRequest>(), streams: new InFlightMap<InFlightRequest>() };
  private readonly perAgent = { calls: new Map<string, number>(), streams: new Map<string, number>() };
  private readonly bySession = new Map<string, InFlightMap<InFlightRequest>>();
  private lastTicket = 0;
  private readonly stopRechecking: () => void;

  constructor(
    private readonly settings: LiveSettings,
    private readonly clock: Clock,
  ) {
    this.stopRechecking = clock.every(RECHECK_INTERVAL, () => this.endExpiredStreams());
  }

  /** Returns the ticket with which to leave. */
  enter(request: InFlightRequest): number {
    const { kind } = request;
    const { agent, session } = request.call.caller.peer;
    const { limits } = this.settings.current;
    const own = this.perAgent[kind].get(agent) ?? 0;
    const ownLimit = kind === 'calls' ? 'callsPerAgent' : 'streamsPerAgent';
    if (this.draining) throw new GatewayError('overloaded', 'The gateway is shutting down. Try again.', UNSENT);
    if (own >= limits[ownLimit]) throw overloaded(`This agent has ${own} ${kind} open (limits.${ownLimit}).`);
    if (this.all[kind].size >= limits[kind])
      throw overloaded(`The gateway has ${limits[kind]} ${kind} open (limits.${kind}).`);
    const ticket = ++this.lastTicket;
    this.all[kind].set(ticket, request);
    this.perAgent[kind].set(agent, own + 1);
    if (session === undefined) return ticket;
    const ofSession = this.bySession.get(session) ?? new InFlightMap<InFlightRequest>();
    ofSession.set(ticket, request);
    this.bySession.set(session, ofSession);
    return ticket;
  }

  leave(ticket: number): void {
    const request = this.all.calls.take(ticket) ?? this.all.streams.take(ticket);
    if (!request) return;
    const counts = this.perAgent[request.kind];
    const { agent, session } = request.call.caller.peer;
    const own = (counts.get(agent) ?? 1) - 1;
    if (own === 0) counts.delete(agent);
    else counts.set(agent, own);
    if (session === undefined) return;
    const ofSession = this.bySession.get(session);
    if (ofSession?.take(ticket) && ofSession.size === 0) this.bySession.delete(session);
  }

  /** Cancels a session's request, or with no id all that it has open. */
  cancel(session: string, id: RequestId | undefined, reason: string): void {
    const wanted = id === undefined ? undefined : stringifyJson(id);
    for (const request of this.bySession.get(session) ?? []) {
      // The session's notification stream has no id.
      if (wanted === undefined || stringifyJson(request.id ?? null) === wanted)
        request.call.cancellation.cancel(reason);
    }
  }

  /** Aborts every call and stream that is objected to, a call that is held for review too. */
  abort(objection: Objection): void {
    for (const { call } of [...this.all.calls, ...this.all.streams]) {
      const error = objection(activityOf(call));
      if (error) call.abort(error);
    }
  }

  /** Ends the streams, gives calls until the deadline, then cancels the rest. `busy` counts work held elsewhere. */
  async drain(busy: () => number): Promise<void> {
    this.draining = true;
    this.stopRechecking();
    for (const { call } of this.all.streams) call.cancellation.cancel('The gateway is shutting down.');
    await this.settle(busy, this.settings.current.limits.drain);
    for (const { call } of this.all.calls) call.cancellation.cancel('The gateway shut down before the call ended.');
  }

  /** Waits a moment for calls that were cut short to record and send their failures. */
  awaitEndings(): Promise<void> {
    return this.settle(() => 0, 2_000);
  }

  private async settle(busy: () => number, limit: number): Promise<void> {
    const deadline = this.clock.now() + limit;
    while (this.all.calls.size + this.all.streams.size + busy() > 0 && this.clock.now() < deadline) await sleep(20);
  }

  /** A call may outlast its token, but a stream would do so for ever. */
  private endExpiredStreams(): void {
    for (const { call } of this.all.streams) {
      const { expiresAt = Number.POSITIVE_INFINITY } = call.caller.agent;
      if (expiresAt < this.clock.now()) call.cancellation.cancel('The token of this stream has expired.');
    }
  }
}

function overloaded(cause: string): GatewayError {
  return new GatewayError('overloaded', `${cause} Try again in a second.`, UNSENT);
}
