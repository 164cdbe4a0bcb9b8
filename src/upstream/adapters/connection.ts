// What a connection does in either era: it routes what the server says, shares subscriptions, and ends gracefully.
//
// Attribution. A question or a log message names no call. If it came on a call's own stream, it is that call's.
// Otherwise it may belong to any call in flight, or to a cancelled one that the server is still running. It is relayed
// only if all of those are one client's, since a wrong guess would show one client's data to another.

import type { Limits, ServerSettings } from '../../config/settings.js';
import type { Outcome } from '../../protocol/call.js';
import type { JsonObject } from '../../protocol/json.js';
import { type Notification, RPC, reachesLevel } from '../../protocol/messages.js';
import { RejectedRequest } from '../failures.js';
import type { PoolKey } from '../pool-keys.js';
import {
  type Answer,
  type ChannelListener,
  type Incoming,
  ownId,
  type Pending,
  type RpcChannel,
} from '../rpc-channel.js';
import type { Description, ListKind, Peer, Reply, UpstreamEvent, UpstreamRequest } from '../upstream.js';
import { LIST_KINDS } from '../upstream.js';
import { Call, type CallConnection, type Round } from './call.js';
import { type Subject, Subscriptions } from './subscriptions.js';

const LIST_CHANGES = new Map(LIST_KINDS.map((kind) => [`notifications/${kind}/list_changed`, kind]));
/** How long a server is taken to be still at work on a call that was cancelled. */
const CANCELLED_CALL_MS = 30_000;
const PROBE_MS = 5000;

export type ServerRequest = Extract<Incoming, { kind: 'request' }>;

/** The server that a connection belongs to. */
export interface ConnectionOwner {
  readonly settings: ServerSettings;
  limits(): Limits;
  /** What the gateway declares to a modern server when it asks for itself. */
  ownCapabilities(): JsonObject;
  record(event: UpstreamEvent): void;
  listChanged(connection: Connection, kind: ListKind): void;
  notifyOutsideCall(connection: Connection, notification: Notification): void;
  lost(connection: Connection): void;
}

export abstract class Connection implements ChannelListener, CallConnection {
  readonly subscriptions = new Subscriptions((subject, peer) => this.subscribe(subject, peer));
  readonly openedAt: number;
  usedAt: number;
  /** Whether it declared what the gateway's own connection does, and so is shown the same lists. */
  typical = true;
  /** Whether anything of a caller's has been sent on it. */
  used = false;
  private probing: Promise<boolean> | undefined;
  /** It takes no new call, and closes after the last. */
  retired = false;
  readonly closed: Promise<void>;
  private markClosed: (closing: Promise<void>) => void = () => {};
  /** Who last cancelled a call, and until when it may still run: the latest client, another agent, another session. */
  private abandoned: { peer: Peer; until: number }[] = [];

  constructor(
    readonly owner: ConnectionOwner,
    public poolKey: PoolKey,
    readonly channel: RpcChannel,
    public description: Description,
  ) {
    channel.listener = this;
    this.usedAt = this.openedAt = channel.clock.now();
    this.closed = new Promise((resolve) => {
      this.markClosed = resolve;
    });
  }

  abstract send(round: Round): void;
  /** A request of the gateway's own. */
  abstract request(method: string, params: JsonObject, timeout?: number): Promise<Outcome>;
  /** The cheapest request that a server must answer. */
  protected abstract readonly probeMethod: string;
  /** Brings `description` up to date, where the server can change it while a connection lasts. */
  abstract rediscover(): Promise<void>;
  abstract outcomeOf(answer: Answer, request: UpstreamRequest): Outcome;
  abstract replyOf(outcome: Outcome): Reply;
  /** Opens whatever stream list changes come on. */
  abstract follow(): Promise<void>;
  /** Resolves, once the server has agreed, to a function that ends it. */
  protected abstract subscribe(subject: Subject, peer: Peer): Promise<() => void>;

  /** Whether it is a process, a session or a stream. */
  get stateful(): boolean {
    return !this.channel.transport.sessionless;
  }

  /** Whether its lists are what anyone would be shown: they hold nothing of one agent's. */
  get pristine(): boolean {
    return this.typical && (!this.used || this.poolKey.agent === undefined);
  }

  /** Whether a request awaits its answer. */
  get busy(): boolean {
    return this.channel.pending.size > 0;
  }

  /** Whether it could be closed with nothing lost. */
  get idle(): boolean {
    return !this.busy && this.subscriptions.empty;
  }

  /** Before anything of a caller's is sent. */
  markUsed(): void {
    this.used = true;
    this.usedAt = this.channel.clock.now();
  }

  /** Whether the server still answers. Asking does not count as use. */
  responds(): Promise<boolean> {
    const answers = (method: string): Promise<boolean> =>
      this.request(method, {}, PROBE_MS).then(
        () => true,
        (error) =>
          !this.retired &&
          (error instanceof RejectedRequest ? (error.details.status ?? 500) < 500 : error.code === 'login_required'),
      );
    // Some servers ignore a request that they have no handler for.
    this.probing ??= answers(this.probeMethod)
      .then((answered) => answered || (!this.retired && answers('tools/list')))
      .finally(() => {
        this.probing = undefined;
      });
    return this.probing;
  }

  soleRequest(): Pending | undefined {
    const [request, ...others] = this.requests();
    const mayBeAnothers = request instanceof Call && this.callsOfOneClient(sameAgent).length === 0;
    return others.length > 0 || mayBeAnothers ? undefined : request;
  }

  retire(): void {
    if (this.retired) return;
    this.retired = true;
    this.subscriptions.breakAll();
    this.settled();
  }

  close(): Promise<void> {
    this.retired = true;
    this.markClosed(this.channel.close());
    return this.closed;
  }

  noteAbandoned(peer: Peer): void {
    const others = this.abandoned.filter((earlier) => !sameClient(earlier.peer, peer));
    const ofAnotherAgent = others.find((earlier) => !sameAgent(earlier.peer, peer));
    const ofAnotherSession = others.find((earlier) => sameAgent(earlier.peer, peer));
    const kept = [ofAnotherAgent, ofAnotherSession].filter((earlier) => earlier !== undefined);
    this.abandoned = [{ peer, until: this.channel.clock.now() + CANCELLED_CALL_MS }, ...kept];
  }

  /** The calls in flight, oldest first, if they are all one client's and no other's cancelled call may still run. Otherwise none. */
  callsOfOneClient(isSameCaller: typeof sameClient = sameClient): Call[] {
    const calls = [...this.channel.pending].filter((pending) => pending instanceof Call);
    const peer = calls[0]?.request.peer;
    const now = this.channel.clock.now();
    const alone = this.abandoned.every((earlier) => earlier.until <= now || isSameCaller(earlier.peer, peer));
    return alone && calls.every((call) => sameClient(call.request.peer, peer)) ? calls : [];
  }

  incoming(message: Incoming, carrier: Pending | undefined): void | Promise<void> {
    if (message.kind === 'request') return this.onRequest(message, carrier);
    const { method, params } = message;
    if (method === 'notifications/progress') return this.progress(params, carrier);
    if (method === 'notifications/message') return this.log({ method, params }, carrier);
    const kind = LIST_CHANGES.get(method);
    if (kind) this.owner.listChanged(this, kind);
    else this.onNotification({ method, params }, carrier);
  }

  settled(): void {
    if (!this.probing) this.usedAt = this.channel.clock.now();
    // After this turn, so that a last cancellation or answer is written first.
    if (this.retired && !this.busy) setImmediate(() => this.busy || void this.close());
  }

  lost(): void {
    if (this.retired) return;
    this.retire();
    this.owner.lost(this);
  }

  interrupted(): void {
    if (!this.poolKey.inspecting && !this.stateful) return;
    for (const kind of LIST_KINDS) if (this.description.capabilities[kind]) this.owner.listChanged(this, kind);
  }

  /** The requests that await an answer. */
  protected requests(): Pending[] {
    return [...this.channel.pending];
  }

  protected onRequest({ id }: ServerRequest, _carrier: Pending | undefined): void {
    void this.channel.respond(id, { error: { code: RPC.methodNotFound, message: 'Method not found' } });
  }

  /** Any notification but progress, a log message or a list change. */
  protected abstract onNotification(notification: Required<Notification>, carrier: Pending | undefined): void;

  private progress({ progressToken, ...params }: JsonObject, carrier: Pending | undefined): void | Promise<void> {
    const call = this.channel.pending.get(ownId(progressToken));
    if (!(call instanceof Call) || !call.request.wantsProgress) return;
    return call.notify({ method: 'notifications/progress', params }, call === carrier);
  }

  private log(notification: Required<Notification>, carrier: Pending | undefined): void | Promise<void> {
    const wants = (call: Pending): call is Call =>
      call instanceof Call && call.attached && reachesLevel(notification.params.level, call.request.logLevel);
    const call = (carrier ? [carrier] : this.callsOfOneClient(sameAgent)).findLast(wants);
    if (call) return call.notify(notification, call === carrier);
    if (!carrier) this.owner.notifyOutsideCall(this, notification);
  }
}

/** A legacy client is its session; a modern one is its agent. */
export function sameClient(one: Peer, other: Peer | undefined): boolean {
  return one.agent === other?.agent && one.session === other.session;
}

function sameAgent(one: Peer, other: Peer | undefined): boolean {
  return one.agent === other?.agent;
}
