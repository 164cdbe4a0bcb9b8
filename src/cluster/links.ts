// Direct connections between the replicas that have an `advertiseUrl`. They tell each other their addresses over the bus.
// A replica dials another when it first has a call for it, with CONNECT on the gateway's own port.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { request as httpRequest, type IncomingMessage, type Server } from 'node:http';
import { request as httpsRequest } from 'node:https';
import type { Socket } from 'node:net';
import { LRUCache } from 'lru-cache';
import type { Settings } from '../config/settings.js';
import type { Json } from '../protocol/json.js';
import type { Store } from '../store/store.js';
import type { Telemetry } from '../telemetry/telemetry.js';
import type { Clock } from '../util/clock.js';
import { Link, type Side } from './link.js';

const TOPIC = 'remote.address';
/** What CONNECT asks for. It names no host, since the gateway is no proxy. */
const TARGET = 'replica.isthmus.invalid:443';
const CHALLENGE = 'isthmus-challenge';
const DIAL_MS = 2_000;
const REDIAL_MS = 10_000;
/** Other replicas that are remembered, past ones included. */
export const MAX_REPLICAS = 10_000;
/** Connections that have yet to prove anything. */
const MAX_UNAUTHENTICATED = 256;

type Announcement = { url: string; asks: boolean };
type Peer = { url: string; link?: Link; dialing?: Promise<Link | undefined>; failedAt?: number };
type LinkUser = { onFrame(link: Link, frame: Json): void; onClose(link: Link): void };

export class Links {
  private readonly peers = new LRUCache<string, Peer>({ max: MAX_REPLICAS });
  private readonly open = new Set<Link>();
  private readonly unauthenticated = new Set<Link>();
  private user: LinkUser | undefined;
  private closed = false;

  constructor(
    private readonly settings: Pick<Settings, 'advertiseUrl' | 'tls'>,
    private readonly store: Pick<Store, 'bus' | 'keys'>,
    private readonly telemetry: Pick<Telemetry, 'log' | 'metrics'>,
    private readonly clock: Clock,
  ) {}

  use(user: LinkUser): void {
    this.user = user;
  }

  /** For a server that is listening. Without `advertiseUrl` it does nothing, and no link is ever made. */
  async advertise(server: Server): Promise<void> {
    const { advertiseUrl: url } = this.settings;
    if (url === undefined) return;
    const { bus } = this.store;
    server.on('connect', (request, socket, early) => this.accept(request, socket as Socket, early));
    bus.subscribe(TOPIC, (payload, from) => {
      const { url: theirs, asks } = payload as Announcement;
      if (!this.peers.has(from)) this.peers.set(from, { url: theirs });
      // A failure of the bus is followed by a gap.
      if (asks) bus.send(from, TOPIC, { url, asks: false }).catch(() => {});
    });
    const announce = (): Promise<void> => bus.publish(TOPIC, { url, asks: true }).catch(() => {});
    bus.onGap(() => {
      // What waits on a link may have been given up by its sender, if this replica seemed dead.
      for (const link of this.open) link.close();
      void announce();
    });
    this.telemetry.metrics.gauge('isthmus_replica_links', () => this.count());
    await announce();
  }

  /** The open link to a replica, or nothing if its calls are to go over the bus. Never rejects. */
  to(replica: string): Link | Promise<Link | undefined> | undefined {
    const peer = this.peers.get(replica);
    if (!peer || this.closed) return undefined;
    if (peer.link?.isOpen) return peer.link;
    if (peer.failedAt !== undefined && this.clock.now() - peer.failedAt < REDIAL_MS) return undefined;
    peer.dialing ??= this.connect(replica, peer).finally(() => {
      peer.dialing = undefined;
    });
    // No call waits for an address that has failed before.
    return peer.failedAt === undefined ? peer.dialing : undefined;
  }

  /** Makes no further link, and gives each replica that has dialed this one a last frame. Resolves once they hang up. */
  async leave(lastFrame: (replica: string) => Json): Promise<void> {
    this.closed = true;
    for (const link of this.unauthenticated) link.close();
    const accepted = [...this.open].filter(({ side }) => side === 'acceptor');
    for (const link of accepted) void link.send(lastFrame(link.replica));
    await Promise.all(accepted.map(({ closed }) => closed));
  }

  close(): void {
    for (const link of this.open) link.close();
  }

  private async connect(replica: string, peer: Peer): Promise<Link | undefined> {
    const { log } = this.telemetry;
    // A dead replica's address may be anybody's by now.
    if (!(await this.store.bus.isAlive(replica).catch(() => false))) return undefined;
    try {
      peer.link = await this.dial(replica, new URL(peer.url));
      peer.failedAt = undefined;
      log.info({ replica, url: peer.url }, 'Calls for another replica now go there directly.');
      return peer.link;
    } catch (error) {
      const message = 'Another replica is not reached at its advertiseUrl, so its calls go through the database.';
      if (peer.failedAt === undefined) log.warn({ replica, url: peer.url, cause: (error as Error).message }, message);
      peer.failedAt = this.clock.now();
      return undefined;
    }
  }

  private async dial(replica: string, url: URL): Promise<Link> {
    const challenge = randomUUID();
    const { cert, key } = this.settings.tls ?? {};
    const request = (url.protocol === 'https:' ? httpsRequest : httpRequest)(url, {
      method: 'CONNECT',
      path: TARGET,
      headers: { [CHALLENGE]: challenge },
      agent: false,
      timeout: DIAL_MS,
      cert,
      key,
      // A certificate seldom names a single replica. The sealed frames prove who is there, and keep their content secret.
      rejectUnauthorized: false,
    });
    request.on('timeout', () => request.destroy(new Error(`no answer in ${DIAL_MS} ms`))).end();
    const [{ statusCode, headers }, socket] = (await once(request, 'connect')) as [IncomingMessage, Socket];
    socket.setTimeout(0);
    if (statusCode !== 200 || this.closed) {
      socket.destroy();
      throw new Error(`it answered HTTP ${statusCode}`);
    }
    return new Promise((resolve, reject) => {
      const link = this.start(socket, 'dialer', `${challenge} ${headers[CHALLENGE]}`, () => {
        if (link.replica === replica) resolve(link);
        else link.close('another replica is at that address');
      });
      void link.closed.then((cause) => reject(new Error(cause)));
      void link.send(this.store.bus.replica);
    });
  }

  private accept({ url, headers }: IncomingMessage, socket: Socket, early: Buffer): void {
    if (url !== TARGET || early.length > 0 || this.closed || this.unauthenticated.size >= MAX_UNAUTHENTICATED) {
      socket.destroy();
      return;
    }
    const challenge = randomUUID();
    // It names itself second, so the dialer sends no call on a link that this replica has yet to count as open.
    const link = this.start(socket, 'acceptor', `${headers[CHALLENGE]} ${challenge}`, () => {
      void link.send(this.store.bus.replica);
    });
    socket.write(`HTTP/1.1 200 OK\r\n${CHALLENGE}: ${challenge}\r\n\r\n`);
  }

  private start(socket: Socket, side: Side, challenges: string, onName: () => void): Link {
    const link = new Link(socket, this.store.keys, side, challenges, {
      onName: () => {
        this.unauthenticated.delete(link);
        this.open.add(link);
        onName();
      },
      onFrame: (frame) => this.user?.onFrame(link, frame),
      onClose: () => {
        this.unauthenticated.delete(link);
        if (this.open.delete(link)) this.user?.onClose(link);
      },
    });
    this.unauthenticated.add(link);
    return link;
  }

  private async count(): Promise<{ labels: { state: string }; value: number }[]> {
    const peers = [...this.peers];
    const failed = peers.filter(([, { failedAt }]) => failedAt !== undefined);
    const alive = await Promise.all(failed.map(([replica]) => this.store.bus.isAlive(replica)));
    return [
      { labels: { state: 'open' }, value: peers.filter(([, { link }]) => link?.isOpen).length },
      { labels: { state: 'failed' }, value: alive.filter(Boolean).length },
    ];
  }
}
