// JSON-RPC over one transport: our ids, the requests in flight, and their deadlines.

import type { ByteHold } from '../capacity/bytes.js';
import { asGatewayError, type GatewayError } from '../protocol/errors.js';
import { type HeaderParam, mirroredHeaders } from '../protocol/headers.js';
import { type JsonObject, RawNumber } from '../protocol/json.js';
import type { Message, RequestId, RpcError } from '../protocol/messages.js';
import { isModern } from '../protocol/revisions.js';
import type { Clock } from '../util/clock.js';
import { InFlightMap } from '../util/in-flight-map.js';
import { cutOff, malformed, RejectedRequest, revisionRefused, revisionsOffered, timedOut } from './failures.js';
import { isSessionError, pingGetsSessionError } from './forgotten-session.js';
import { readLargeAnswer } from './large-answers.js';
import type { Receiver, Transport } from './transports/transport.js';

export type Answer = Extract<Message, { kind: 'result' | 'error' }>;
export type Incoming = Extract<Message, { kind: 'request' | 'notification' }>;
export type Extras = {
  envelopeExtras?: JsonObject;
  headerParams?: HeaderParam[];
  markedArguments?: JsonObject;
  traceHeaders?: Record<string, string>;
};

/** A request in flight. Exactly one of `answered` and `failed` is called, unless it is cancelled first. */
export interface Pending {
  readonly id: number;
  dueAt: number;
  /** Present if a large answer is counted to a caller, who can take parts of it as bytes. */
  readonly bytes?: ByteHold;
  answered(answer: Answer): void;
  failed(error: GatewayError): void;
  /** Called at `dueAt`. It must cancel the request, or move `dueAt`. */
  overdue(): void;
}

export interface ChannelListener {
  incoming(message: Incoming, carrier: Pending | undefined): void | Promise<void>;
  /** The request that an error without an id must be about, if there is only one. */
  soleRequest(): Pending | undefined;
  /** A request has ended. */
  settled(): void;
  lost(): void;
  interrupted(): void;
}

let lastId = 0;

/** Unique across connections, since a stateless server cannot tell those apart. */
export function nextId(): number {
  return ++lastId;
}

/** One of our ids or tokens, as a server echoed it. */
export function ownId(echoed: unknown): number {
  if (echoed instanceof RawNumber) return Number(echoed.text);
  return typeof echoed === 'number' || typeof echoed === 'string' ? Number(echoed) : Number.NaN;
}

export class RpcChannel implements Receiver {
  readonly pending = new InFlightMap<Pending>();
  readonly transport: Transport;
  /** Absent during the handshake. */
  listener: ChannelListener | undefined;
  /** Whether the transport has said that it is of no more use. */
  broken = false;
  /** When the server last sent anything. */
  heardAt = 0;
  /** Notifications that the server may yet refuse: how many, and the last request id before the latest of them. */
  private readonly notified = { count: 0, after: 0 };
  private isCheckingSession = false;
  private closing: Promise<void> | undefined;
  private cancelTimer: (() => void) | undefined;
  private wakeAt = Number.POSITIVE_INFINITY;

  constructor(
    readonly server: string,
    readonly clock: Clock,
    open: (receiver: Receiver) => Transport,
  ) {
    this.transport = open(this);
  }

  start(pending: Pending, method: string, params: JsonObject, extras: Extras = {}): void {
    const { transport } = this;
    if (this.closing) {
      const details = { unsent: true, remedy: 'resend' } as const;
      pending.failed(new RejectedRequest('upstream_unavailable', this.server, 'has just closed. Try again.', details));
      return;
    }
    this.pending.set(pending.id, pending);
    this.wakeBy(pending.dueAt);
    const headers =
      isModern(transport.revision) && transport.kind !== 'stdio'
        ? Object.assign(
            mirroredHeaders(method, params, extras.headerParams, extras.markedArguments),
            extras.traceHeaders,
          )
        : extras.traceHeaders;
    transport.request(
      pending.id,
      { jsonrpc: '2.0', id: pending.id, method, params, ...extras.envelopeExtras },
      headers,
    );
  }

  /** A request of the gateway's own. */
  request(method: string, params: JsonObject, timeout: number): Promise<Answer> {
    return new Promise((answered, failed) => {
      const id = nextId();
      const overdue = (): void => {
        this.cancel(id, 'No answer came in time.');
        failed(timedOut(this.server, timeout));
      };
      this.start({ id, dueAt: this.clock.now() + timeout, answered, failed, overdue }, method, params);
    });
  }

  notify(method: string, params?: JsonObject): Promise<boolean> {
    this.notified.count++;
    this.notified.after = lastId;
    return this.transport.post({ jsonrpc: '2.0', method, params });
  }

  respond(id: RequestId, response: { result: JsonObject } | { error: RpcError }): Promise<boolean> {
    return this.transport.post({ jsonrpc: '2.0', id, ...response });
  }

  cancel(id: number, reason: string): void {
    if (!this.take(id, false)) return;
    const { kind, revision } = this.transport;
    // On modern HTTP the end of the stream says it; a handshake may not be cancelled.
    if (this.listener && (kind === 'stdio' || !isModern(revision))) {
      void this.notify('notifications/cancelled', { requestId: id, reason });
    }
    this.listener?.settled();
  }

  /** One timer serves every deadline. */
  wakeBy(time: number): void {
    if (time >= this.wakeAt) return;
    this.wakeAt = time;
    this.cancelTimer?.();
    this.cancelTimer = this.clock.after(time - this.clock.now(), () => this.wake());
  }

  close(error: GatewayError = cutOff(this.server, 'the gateway closed the connection')): Promise<void> {
    this.closing ??= this.transport.close();
    this.cancelTimer?.();
    for (const { id } of [...this.pending]) this.take(id, false)?.failed(error);
    return this.closing;
  }

  message(message: Message, carrier?: number): void | Promise<void> {
    this.heardAt = this.clock.now();
    if (message.kind === 'request' || message.kind === 'notification') {
      if (carrier === undefined) return this.incoming(message, undefined);
      const pending = this.pending.get(carrier);
      // What trails an answer on its own stream must not be taken for another call's.
      return pending && this.incoming(message, pending);
    }
    const id = message.id === undefined ? (carrier ?? this.unnamedId()) : ownId(message.id);
    if (id > this.notified.after) this.notified.count = 0;
    if (message.kind === 'error' && revisionsOffered(message.error)) {
      return this.failed(id, revisionRefused(this.server, message.error));
    }
    const pending = this.take(id, true);
    if (pending && this.doubtsSession(message)) void this.checkSession().then(() => pending.answered(message));
    else pending?.answered(message);
    this.listener?.settled();
  }

  holdOf(id: number): ByteHold | undefined {
    return this.pending.get(id)?.bytes;
  }

  /** The request ends at once, so that nothing which follows on the transport can fail it while a worker reads. */
  largeAnswer(id: number, bytes: Buffer, nesting: number, carrier?: number): void | Promise<void> {
    const { server } = this;
    this.heardAt = this.clock.now();
    const pending = this.take(id, true) as Required<Pending>;
    const { spooling, message } = readLargeAnswer(bytes, pending.bytes, carrier === id, { server, nesting });
    void message
      .then((answer) => {
        // The id was read from the ends of the message, which may name it twice.
        const isOwn = (answer.kind === 'result' || answer.kind === 'error') && ownId(answer.id) === id;
        if (isOwn) pending.answered(answer);
        else pending.failed(malformed(server, 'an answer with two ids'));
      })
      .catch((error: unknown) => pending.failed(asGatewayError(error)));
    this.listener?.settled();
    return spooling;
  }

  failed(id: number, error: GatewayError): void {
    const pending = this.take(id, false);
    if (!pending) return;
    if (error instanceof RejectedRequest && error.details.remedy) this.lost();
    pending.failed(error);
    this.listener?.settled();
  }

  closed(error: GatewayError): void {
    void this.close(error);
    this.lost();
    this.listener?.settled();
  }

  lost(): void {
    this.broken = true;
    this.listener?.lost();
  }

  interrupted(): void {
    this.listener?.interrupted();
  }

  private incoming(message: Incoming, carrier: Pending | undefined): void | Promise<void> {
    if (message.kind === 'request' && message.method === 'ping') void this.respond(message.id, { result: {} });
    else return this.listener?.incoming(message, carrier);
  }

  private doubtsSession(answer: Answer): boolean {
    const hasSession = this.listener !== undefined && this.transport.sessionless === false;
    return hasSession && !this.isCheckingSession && isSessionError(answer);
  }

  private async checkSession(): Promise<void> {
    this.isCheckingSession = true;
    const isForgotten = await pingGetsSessionError(this);
    this.isCheckingSession = false;
    if (isForgotten) this.lost();
  }

  /** Which request an error without an id is about. Some servers send one for each notification that they do not know. */
  private unnamedId(): number {
    if (this.notified.count > 0) {
      this.notified.count--;
      return Number.NaN;
    }
    const [request] = this.listener ? [this.listener.soleRequest()] : this.pending;
    return request?.id ?? Number.NaN;
  }

  private take(id: number, answered: boolean): Pending | undefined {
    const pending = this.pending.take(id);
    if (!pending) return undefined;
    this.transport.release?.(id, answered);
    return pending;
  }

  private wake(): void {
    this.wakeAt = Number.POSITIVE_INFINITY;
    const now = this.clock.now();
    for (const pending of this.pending) {
      if (pending.dueAt <= now) pending.overdue();
      else this.wakeBy(pending.dueAt);
    }
  }
}
