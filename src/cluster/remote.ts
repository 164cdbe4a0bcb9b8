// Calls from one replica to another, over a direct link or else the store's bus: a request, notifications, then one ending.
// All frames of a call go the same way.
//
// A call can be on its way to a replica while that one shuts down. So calls are numbered, and a replica's last message
// gives the highest number that it took from each sender. A call with a higher one provably did not run.

import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { Cancellation } from '../protocol/call.js';
import { asGatewayError, type ErrorCode, GatewayError } from '../protocol/errors.js';
import type { Json, JsonObject } from '../protocol/json.js';
import type { Notification } from '../protocol/messages.js';
import { packJson, unpackJson } from '../protocol/wire.js';
import type { Bus } from '../store/store.js';
import { withTimeout } from '../store/timeout.js';
import type { Exchange } from '../upstream/upstream.js';
import type { Link } from './link.js';
import { type Links, MAX_REPLICAS } from './links.js';

const TOPIC = 'remote';
/** Says that its sender may have missed or failed to send frames, so that nobody waits for them. */
const RESET_TOPIC = 'remote.reset';
const LEFT_TOPIC = 'remote.left';
const LIVENESS_INTERVAL = 1_000;
/** How long a replica that leaves waits for the endings that it owes. */
const ENDINGS_MS = 500;
/** Of one call's notifications that wait to be sent: past the first its server is slowed, past the second they are dropped. */
const BACKLOG = { slow: 16, full: 1_024 };

type Failure = { code: ErrorCode; message: string; data: JsonObject; headers: Record<string, string>; unsent: boolean };
type Frame = { id: string } & (
  | { type: 'call'; number: number; payload: Json }
  | { type: 'cancel'; reason: string }
  | { type: 'notify'; notification: Notification }
  | { type: 'end'; value?: Json; failure?: Failure }
  | { type: 'decline' }
);
/** The last frame on a link, in the place of the bus's last message. */
type LeftFrame = { type: 'left'; taken: number };
/** With no `link`, by the bus. */
type Route = { replica: string; link?: Link };
type Outgoing = Route & {
  number: number;
  exchange: Exchange;
  /** With nothing if the call was declined, and so did not run. */
  resolve(value: Json | undefined): void;
  reject(error: GatewayError): void;
};

/** `outgoing` and `incoming` are bounded by the calls and streams that the replicas admit. */
export class Remote {
  private readonly outgoing = new Map<string, Outgoing>();
  private readonly incoming = new Map<string, Route & { cancellation: Cancellation; answered: Promise<void> }>();
  private readonly lastTaken = new LRUCache<string, number>({ max: MAX_REPLICAS });
  private readonly left = new LRUCache<string, true>({ max: MAX_REPLICAS });
  private readonly timer: NodeJS.Timeout;
  private lastSent = 0;
  private owesReset = false;
  private closed = false;

  constructor(
    private readonly bus: Bus,
    private readonly serve: (payload: Json, exchange: Exchange) => Promise<Json>,
    private readonly links?: Links,
  ) {
    bus.subscribe(TOPIC, (frame, replica) => this.receive(unpackJson(frame) as Frame, { replica }));
    bus.subscribe(RESET_TOPIC, (_, from) => this.drop(({ replica }) => replica === from));
    bus.subscribe(LEFT_TOPIC, (lastTaken, replica) =>
      this.noteLeaving({ replica }, (lastTaken as Record<string, number>)[bus.replica] ?? 0),
    );
    links?.use({
      onFrame: (link, frame) => this.receive(unpackJson(frame) as Frame | LeftFrame, { replica: link.replica, link }),
      onClose: (closed) => this.drop(({ link }) => link === closed),
    });
    bus.onGap(() => this.reset());
    this.timer = setInterval(() => void this.checkLiveness().catch(() => this.reset()), LIVENESS_INTERVAL).unref();
  }

  async call(replica: string, payload: Json, exchange: Exchange): Promise<Json> {
    const link = await this.links?.to(replica);
    if (link?.isOpen) {
      const value = await this.callBy({ replica, link }, payload, exchange);
      if (value !== undefined) return value;
    }
    if (!(await this.bus.isAlive(replica).catch(throwUnsent))) throw notTaken();
    return (await this.callBy({ replica }, payload, exchange)) ?? null;
  }

  /** Never rejects: without the store, the others find this replica dead. */
  async close(): Promise<void> {
    if (this.closed) return;
    this.closed = true;
    clearInterval(this.timer);
    this.drop(() => true);
    const briefly = (work: Promise<unknown>): Promise<unknown> => withTimeout(work, ENDINGS_MS).catch(() => {});
    await briefly(Promise.all([...this.incoming.values()].map(({ answered }) => answered)));
    const leftFrame = (replica: string): LeftFrame => ({ type: 'left', taken: this.lastTaken.get(replica) ?? 0 });
    await Promise.all([
      this.bus.publish(LEFT_TOPIC, Object.fromEntries(this.lastTaken)).catch(() => {}),
      this.links && briefly(this.links.leave(leftFrame)),
    ]);
    this.links?.close();
  }

  private async callBy(route: Route, payload: Json, exchange: Exchange): Promise<Json | undefined> {
    if (this.left.has(route.replica)) throw notTaken();
    const id = randomUUID();
    const number = ++this.lastSent;
    const ended = new Promise<Json | undefined>((resolve, reject) =>
      this.outgoing.set(id, { number, exchange, resolve, reject, ...route }),
    );
    this.send(route, { id, type: 'call', number, payload }).catch(() => this.outgoing.get(id)?.reject(lostContact()));
    const withdraw = exchange.cancellation.onCancel((reason) => void this.post(route, { id, type: 'cancel', reason }));
    return ended.finally(() => {
      withdraw();
      this.outgoing.delete(id);
    });
  }

  /** A route keeps its sender's order, so every ending that the replica sent that way has come by now. */
  private noteLeaving({ replica, link }: Route, taken: number): void {
    this.left.set(replica, true);
    for (const call of this.outgoing.values()) {
      if (call.replica === replica && call.link === link) call.reject(call.number > taken ? notTaken() : lostContact());
    }
    link?.close();
  }

  private receive(frame: Frame | LeftFrame, from: Route): void {
    const outgoing = frame.type === 'left' ? undefined : this.outgoing.get(frame.id);
    if (frame.type === 'left') this.noteLeaving(from, frame.taken);
    else if (frame.type === 'call') this.take(frame.id, frame.number, from, frame.payload);
    else if (frame.type === 'cancel') this.incoming.get(frame.id)?.cancellation.cancel(frame.reason);
    else if (frame.type === 'notify') void outgoing?.exchange.notify(frame.notification);
    else if (frame.type === 'decline') outgoing?.resolve(undefined);
    else if (frame.failure)
      outgoing?.reject(new GatewayError(frame.failure.code, frame.failure.message, frame.failure));
    else outgoing?.resolve(frame.value ?? null);
  }

  private take(id: string, number: number, from: Route, payload: Json): void {
    if (this.closed) return;
    // Its connections may be another's by now, and the sender may have given up. The bus can tell, and a link cannot.
    if (from.link && this.bus.mayHaveSeemedDead(from.link.openedAt)) {
      void this.post(from, { id, type: 'decline' });
      return;
    }
    this.lastTaken.set(from.replica, Math.max(number, this.lastTaken.get(from.replica) ?? 0));
    const cancellation = new Cancellation();
    this.incoming.set(id, { cancellation, answered: this.answer(id, from, payload, cancellation), ...from });
  }

  private async answer(id: string, route: Route, payload: Json, cancellation: Cancellation): Promise<void> {
    let backlog = 0;
    const notify = (notification: Notification): void | Promise<void> => {
      if (backlog >= BACKLOG.full) return;
      const sent = this.post(route, { id, type: 'notify', notification }).then(() => void backlog--);
      if (++backlog > BACKLOG.slow) return sent;
    };
    const ending = await this.serve(payload, { cancellation, notify }).then(
      (value) => ({ value }),
      (error: unknown) => {
        const { code, message, data, headers, unsent } = asGatewayError(error);
        return { failure: { code, message, data, headers, unsent } };
      },
    );
    await this.post(route, { id, type: 'end', ...ending });
    this.incoming.delete(id);
  }

  private send({ replica, link }: Route, frame: Frame): Promise<void> {
    return link ? link.send(packJson(frame)) : this.bus.send(replica, TOPIC, packJson(frame));
  }

  private post(route: Route, frame: Frame): Promise<void> {
    return this.send(route, frame).catch(() => this.reset());
  }

  /** Gives up every call, here and on the other side. */
  private reset(): void {
    this.owesReset = true;
    this.drop(() => true);
  }

  private async checkLiveness(): Promise<void> {
    if (this.owesReset) {
      this.owesReset = false;
      await this.bus.publish(RESET_TOPIC, null);
    }
    const others = new Set([...this.outgoing.values(), ...this.incoming.values()].map(({ replica }) => replica));
    for (const other of others) {
      if (await this.bus.isAlive(other)) continue;
      // Its last messages come by another connection than this news, and may still be on their way.
      await sleep(LIVENESS_INTERVAL, undefined, { ref: false });
      if (!(await this.bus.isAlive(other))) this.drop(({ replica }) => replica === other);
    }
  }

  private drop(isLost: (route: Route) => boolean): void {
    for (const [id, call] of this.outgoing) {
      if (!isLost(call)) continue;
      this.outgoing.delete(id);
      void this.post(call, { id, type: 'cancel', reason: 'The replicas lost contact.' });
      call.reject(lostContact());
    }
    for (const call of this.incoming.values()) {
      if (isLost(call)) call.cancellation.cancel('The replicas lost contact.');
    }
  }
}

/** For a failure that came before anything was sent. */
export function throwUnsent(cause: unknown): never {
  const { code, message, data, headers } = asGatewayError(cause);
  throw new GatewayError(code, message, { data, headers, unsent: true, cause });
}

function notTaken(): GatewayError {
  const message = 'The gateway replica that held this call has stopped. Start the call again.';
  return new GatewayError('replica_gone', message, { unsent: true });
}

function lostContact(): GatewayError {
  const message = 'The gateway replica that held this call was lost. The call may have run: check before repeating it.';
  return new GatewayError('replica_gone', message);
}
