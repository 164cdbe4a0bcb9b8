// Reaches a server from the replica that holds the caller's state: a parked call, a task, or an isolated connection.
// With one gateway that is always this one. A `server` here is the key of a release, or an id for the running one.

import { setTimeout as sleep } from 'node:timers/promises';
import type { ByteBudget } from '../capacity/bytes.js';
import { serverIdOf } from '../config/releases.js';
import { Cancellation } from '../protocol/call.js';
import { GatewayError } from '../protocol/errors.js';
import type { Json } from '../protocol/json.js';
import type { Notification } from '../protocol/messages.js';
import type { Revision } from '../protocol/revisions.js';
import type { Store } from '../store/store.js';
import type { Exchange, Peer, Reply, Topic, Upstream, UpstreamRequest, Upstreams } from '../upstream/upstream.js';
import type { Links } from './links.js';
import { Owners } from './owners.js';
import { Remote, throwUnsent } from './remote.js';

/** `home` is set when what follows must come back to the replica that served this. */
export type RoutedReply = Reply & { home?: string };

type Listener = (notification: Notification) => void;
/** Where a remote call goes. With a `claim`, it goes there only for as long as that replica holds the claim. */
type Address = { replica: string; claim?: string };
type RemoteCall = { server: string; claim?: string } & (
  | { op: 'send'; request: UpstreamRequest; takesBytes?: boolean }
  | { op: 'watch'; peer: Peer; topic: Topic }
  | { op: 'abandon'; requestState: string; reason: string }
  | { op: 'tell'; peer: Peer; notification: Notification }
);

const WATCHING = 'isthmus/watching';
const REWATCH_DELAY = 1_000;
/** Owners tried for one remote call. */
const ATTEMPTS = 4;

export class Router {
  private readonly here: string;
  private readonly replicated: boolean;
  private readonly remote: Remote;
  private readonly owners: Owners;
  private readonly resigned = new Cancellation();
  /** Calls that this replica is running for others. */
  callsForOthers = 0;

  constructor(
    private readonly upstreams: Upstreams,
    { bus, database }: Store,
    private readonly budget: ByteBudget,
    links: Links,
  ) {
    this.here = bus.replica;
    this.replicated = database.dialect === 'postgres';
    this.remote = new Remote(bus, (remoteCall, exchange) => this.serve(remoteCall as RemoteCall, exchange), links);
    this.owners = new Owners(bus);
  }

  send(server: string, request: UpstreamRequest, exchange: Exchange, home?: string): Promise<RoutedReply> {
    if (continues(request) && home === undefined && !this.upstreams.get(server)) server = serverIdOf(server);
    return this.atOwner(server, request.peer, home, async ({ replica, claim }) => {
      const reply =
        replica === this.here
          ? await this.upstream(server, continues(request)).send(request, exchange)
          : ((await this.remote.call(
              replica,
              { op: 'send', server, claim, request, takesBytes: exchange.bytes !== undefined },
              exchange,
            )) as Reply);
      if (reply.local) return { ...reply, home: replica };
      if (isUnfinished(request, reply)) this.upstreams.get(server)?.hold();
      return reply;
    });
  }

  abandon(server: string, requestState: string | undefined, reason: string, home: string = this.here): void {
    if (requestState !== undefined) this.post(home, { op: 'abandon', server, requestState, reason }).catch(() => {});
  }

  tell(server: string, peer: Peer, notification: Notification): void {
    this.atOwner(server, peer, undefined, ({ replica, claim }) =>
      this.post(replica, { op: 'tell', server, claim, peer, notification }),
    ).catch(() => {});
  }

  /** Resolves once subscribed. A watch on another replica's connection follows it to its next owner. */
  watch(server: string, peer: Peer, topic: Topic, listener: Listener, home?: string): Promise<() => void> {
    return this.atOwner(server, peer, home, async ({ replica, claim }) => {
      if (replica === this.here) return this.upstream(server, topic.kind === 'task').watch(peer, topic, listener);

      const cancellation = new Cancellation();
      const remoteCall: RemoteCall = { op: 'watch', server, claim, peer, topic };
      const { ended } = await this.watchOn(replica, remoteCall, listener, cancellation);
      void ended.then(async () => {
        await sleep(REWATCH_DELAY, undefined, { ref: false });
        while (!cancellation.cancelled) {
          const stop = await this.watch(server, peer, topic, listener, home).catch(() => undefined);
          if (stop) return void cancellation.onCancel(stop);
          await sleep(REWATCH_DELAY, undefined, { ref: false });
        }
      });
      return () => cancellation.cancel('The watch ended.');
    });
  }

  revisionOf(server: string): Revision | undefined {
    return this.upstreams.get(server)?.revision;
  }

  /** Ends the connections of an agent, or of one of its sessions, on this replica. */
  disconnect(agent: string, session?: string): void {
    this.upstreams.disconnect(agent, session);
  }

  /** Leaves this replica's isolated connections to the others. Its calls, parked calls and tasks go on. */
  async resign(): Promise<void> {
    this.resigned.cancel('The gateway is shutting down.');
    if (this.replicated) await this.owners.resign();
  }

  close(): Promise<void> {
    return this.remote.close();
  }

  /** With `orRunning`, the server's running release stands in for one that has ended. It finds a parked call too. */
  private upstream(server: string, orRunning = false): Upstream {
    const upstream = this.upstreams.get(server) ?? (orRunning ? this.upstreams.get(serverIdOf(server)) : undefined);
    if (upstream) return upstream;
    const message = `Server ${serverIdOf(server)} is no longer configured. List the tools again.`;
    throw new GatewayError('upstream_unavailable', message, { unsent: true });
  }

  private atOwner<T>(
    server: string,
    peer: Peer,
    home: string | undefined,
    go: (to: Address) => Promise<T>,
  ): Promise<T> {
    return home === undefined && this.replicated
      ? this.atClaimant(server, peer, go)
      : go({ replica: home ?? this.here });
  }

  /** Turns to the next owner only where the last one provably did nothing. */
  private async atClaimant<T>(server: string, peer: Peer, go: (to: Address) => Promise<T>): Promise<T> {
    const claim = await this.upstream(server).affinity(peer).catch(throwUnsent);
    if (claim === undefined) return go({ replica: this.here });
    for (let attempt = 1; ; attempt++) {
      try {
        return await go({ replica: await this.owners.of(claim).catch(throwUnsent), claim });
      } catch (error) {
        const hasMoved = error instanceof GatewayError && error.code === 'replica_gone' && error.unsent;
        if (!hasMoved || attempt === ATTEMPTS) throw error;
        this.owners.forget(claim);
      }
    }
  }

  private watchOn(
    owner: string,
    remoteCall: RemoteCall,
    listener: Listener,
    cancellation: Cancellation,
  ): Promise<{ ended: Promise<unknown> }> {
    return new Promise((subscribed, failed) => {
      const notify = (notification: Notification): void =>
        notification.method === WATCHING ? subscribed({ ended }) : listener(notification);
      const ended = this.remote.call(owner, remoteCall, { cancellation, notify }).catch(failed);
    });
  }

  private post(owner: string, remoteCall: RemoteCall): Promise<Json> {
    const exchange = { cancellation: new Cancellation(), notify: (): void => {} };
    return owner === this.here ? this.run(remoteCall, exchange) : this.remote.call(owner, remoteCall, exchange);
  }

  /** A call counts from its arrival, so that a drain does not stop its server while its claim is looked up. */
  private serve(remoteCall: RemoteCall, exchange: Exchange): Promise<Json> {
    if (remoteCall.op !== 'send') return this.run(remoteCall, exchange);
    this.callsForOthers++;
    return this.run(remoteCall, exchange).finally(() => this.callsForOthers--);
  }

  private async run(remoteCall: RemoteCall, exchange: Exchange): Promise<Json> {
    const { server, claim } = remoteCall;
    // To ask who owns a free claim is to take it, which a replica without the release must not do.
    const mayOwn = claim !== undefined && this.upstreams.get(server) !== undefined;
    if (mayOwn && !(await this.owners.isOwn(claim).catch(throwUnsent))) throw moving();
    // This replica may have changed to another release since it made the claim, while the sender has not yet.
    const handOver = async (error?: unknown): Promise<never> => {
      const isUnsent = error === undefined || (error instanceof GatewayError && error.unsent);
      if (claim === undefined || !isUnsent || this.upstreams.get(server)) throw error;
      await this.owners.release(claim).catch(throwUnsent);
      throw moving();
    };
    if (claim !== undefined && !this.upstreams.get(server)) return handOver();
    const upstream = this.upstream(server, true);
    if (remoteCall.op === 'send') {
      const bytes = remoteCall.takesBytes ? this.budget.hold(remoteCall.request.peer.agent) : undefined;
      return upstream
        .send(remoteCall.request, { ...exchange, bytes })
        .catch(handOver)
        .finally(() => bytes?.release());
    }
    if (remoteCall.op === 'abandon') upstream.abandon(remoteCall.requestState, remoteCall.reason);
    else if (remoteCall.op === 'tell') upstream.tell(remoteCall.peer, remoteCall.notification);
    else {
      const stop = await upstream.watch(remoteCall.peer, remoteCall.topic, exchange.notify);
      void exchange.notify({ method: WATCHING });
      const { cancellation } = exchange;
      const withdraw = remoteCall.claim && this.resigned.onCancel((reason) => cancellation.cancel(reason));
      await new Promise((cancelled) => cancellation.onCancel(cancelled));
      if (withdraw) withdraw();
      stop();
    }
    return null;
  }
}

function continues({ requestState, method }: UpstreamRequest): boolean {
  return requestState !== undefined || method.startsWith('tasks/');
}

function isUnfinished({ method }: UpstreamRequest, { outcome }: Reply): boolean {
  return outcome.kind === 'input_required' || outcome.kind === 'task' || method === 'tasks/get';
}

function moving(): GatewayError {
  const message = 'The connection to the server is moving to another gateway replica. Call again.';
  return new GatewayError('replica_gone', message, { unsent: true });
}
