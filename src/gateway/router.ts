// Reaches a server from the replica that holds the caller's state: a parked call, a task, or an isolated connection.
// With one gateway that is always this one.
import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { Cancellation } from '../protocol/call.js';
import { digestOf } from '../protocol/digest.js';
import { asGatewayError, GatewayError } from '../protocol/errors.js';
import type { Json } from '../protocol/json.js';
import type { Notification } from '../protocol/messages.js';
import type { Revision } from '../protocol/revisions.js';
import type { Bus, Store } from '../store/store.js';
import type { Exchange, Peer, Reply, Topic, Upstream, UpstreamRequest, Upstreams } from '../upstream/upstream.js';
import { Remote } from './remote.js';

/** `home` is set when what follows must come back to the replica that served this. */
export type RoutedReply = Reply & { home?: string };

type Listener = (notification: Notification) => void;
type Errand = { server: string } & (
  | { op: 'send'; request: UpstreamRequest }
  | { op: 'watch'; peer: Peer; topic: Topic }
  | { op: 'abandon'; requestState: string; reason: string }
  | { op: 'tell'; peer: Peer; notification: Notification }
);

const WATCHING = 'isthmus/watching';
const REWATCH_DELAY = 1_000;

export class Router {
  readonly #bus: Bus;
  readonly #replicated: boolean;
  readonly #remote: Remote;
  readonly #owners: LRUCache<string, string>;
  #lent = 0;

  constructor(
    private readonly upstreams: Upstreams,
    { bus, database }: Store,
  ) {
    this.#bus = bus;
    this.#replicated = database.dialect === 'postgres';
    this.#remote = new Remote(bus, (errand, exchange) => this.#run(errand as Errand, exchange));
    this.#owners = new LRUCache({
      max: 50_000,
      dispose: (owner, name, reason) => {
        if (reason === 'evict' && owner === bus.replica) bus.release(name).catch(() => {});
      },
    });
    bus.onGap(() => this.#owners.clear());
  }

  async send(server: string, request: UpstreamRequest, exchange: Exchange, home?: string): Promise<RoutedReply> {
    const owner = home ?? (this.#replicated ? await this.#ownerOf(server, request.peer) : this.#bus.replica);
    const reply =
      owner === this.#bus.replica
        ? await this.#upstream(server).send(request, exchange)
        : ((await this.#remote.call(owner, { op: 'send', server, request }, exchange)) as Reply);
    return reply.local ? { ...reply, home: owner } : reply;
  }

  abandon(server: string, requestState: string | undefined, reason: string, home: string = this.#bus.replica): void {
    if (requestState !== undefined) this.#post(home, { op: 'abandon', server, requestState, reason }).catch(() => {});
  }

  tell(server: string, peer: Peer, notification: Notification): void {
    this.#ownerOf(server, peer)
      .then((owner) => this.#post(owner, { op: 'tell', server, peer, notification }))
      .catch(() => {});
  }

  /** Resolves once subscribed. A watch on another replica moves when that replica dies. */
  async watch(server: string, peer: Peer, topic: Topic, listener: Listener, home?: string): Promise<() => void> {
    const owner = home ?? (await this.#ownerOf(server, peer));
    if (owner === this.#bus.replica) return this.#upstream(server).watch(peer, topic, listener);

    const cancellation = new Cancellation();
    const { ended } = await this.#watchOn(owner, { op: 'watch', server, peer, topic }, listener, cancellation);
    void ended.then(async () => {
      while (!cancellation.cancelled) {
        await sleep(REWATCH_DELAY, undefined, { ref: false });
        const stop = await this.watch(server, peer, topic, listener).catch(() => undefined);
        if (stop) return void cancellation.onCancel(stop);
      }
    });
    return () => cancellation.cancel('The watch ended.');
  }

  revisionOf(server: string): Revision | undefined {
    return this.upstreams.get(server)?.revision;
  }

  /** Ends the connections of an agent, or of one of its sessions, on this replica. */
  disconnect(agent: string, session?: string): void {
    this.upstreams.disconnect(agent, session);
  }

  /** Calls that this replica is running for others. */
  get lent(): number {
    return this.#lent;
  }

  close(): void {
    this.#remote.close();
  }

  #upstream(server: string): Upstream {
    const upstream = this.upstreams.get(server);
    if (upstream) return upstream;
    throw new GatewayError('upstream_unavailable', `Server ${server} is no longer configured. List the tools again.`, {
      unsent: true,
    });
  }

  async #ownerOf(server: string, peer: Peer): Promise<string> {
    if (!this.#replicated) return this.#bus.replica;
    try {
      const affinity = await this.#upstream(server).affinity(peer);
      if (affinity === undefined) return this.#bus.replica;
      const name = digestOf([server, affinity]);
      const known = this.#owners.get(name);
      if (known !== undefined && (known === this.#bus.replica || (await this.#bus.isAlive(known)))) return known;
      const owner = await this.#bus.claim(name);
      this.#owners.set(name, owner);
      return owner;
    } catch (error) {
      const { code, message } = asGatewayError(error);
      throw new GatewayError(code, message, { unsent: true, cause: error });
    }
  }

  #watchOn(
    owner: string,
    errand: Errand,
    listener: Listener,
    cancellation: Cancellation,
  ): Promise<{ ended: Promise<unknown> }> {
    return new Promise((subscribed, failed) => {
      const notify = (notification: Notification): void =>
        notification.method === WATCHING ? subscribed({ ended }) : listener(notification);
      const ended = this.#remote.call(owner, errand, { cancellation, notify }).catch(failed);
    });
  }

  #post(owner: string, errand: Errand): Promise<Json> {
    const exchange = { cancellation: new Cancellation(), notify: (): void => {} };
    return owner === this.#bus.replica ? this.#run(errand, exchange) : this.#remote.call(owner, errand, exchange);
  }

  async #run(errand: Errand, exchange: Exchange): Promise<Json> {
    const upstream = this.#upstream(errand.server);
    if (errand.op === 'send') {
      this.#lent++;
      return upstream.send(errand.request, exchange).finally(() => this.#lent--);
    }
    if (errand.op === 'abandon') upstream.abandon(errand.requestState, errand.reason);
    else if (errand.op === 'tell') upstream.tell(errand.peer, errand.notification);
    else {
      const stop = await upstream.watch(errand.peer, errand.topic, exchange.notify);
      void exchange.notify({ method: WATCHING });
      await new Promise((cancelled) => exchange.cancellation.onCancel(cancelled));
      stop();
    }
    return null;
  }
}
