// One release of a server, as the rest of the gateway sees it.

import { isDeepStrictEqual } from 'node:util';
import type { Limits, LiveSettings, ServerSettings, Settings } from '../config/settings.js';
import { digestOfText } from '../protocol/digest.js';
import type { JsonObject } from '../protocol/json.js';
import { type LogLevel, type Notification, reachesLevel } from '../protocol/messages.js';
import type { Revision } from '../protocol/revisions.js';
import type { Logger } from '../telemetry/telemetry.js';
import type { Clock } from '../util/clock.js';
import type { Round } from './adapters/call.js';
import type { Connection, ConnectionOwner } from './adapters/connection.js';
import { LegacyConnection } from './adapters/legacy.js';
import { STATE } from './adapters/outcomes.js';
import type { Parking } from './adapters/parking.js';
import { ownCapabilities } from './capabilities.js';
import { Connections } from './connections.js';
import { asUnsent, cancelled, RejectedRequest, timedOut, unknownState, withAddress } from './failures.js';
import type { Pool } from './pool.js';
import { loginOf } from './pool-keys.js';
import type { ProcessBudget } from './process-budget.js';
import { noteOldTransport, refuseAfterSunset } from './sse-sunset.js';
import type {
  Credentials,
  Exchange,
  Link,
  ListKind,
  Origin,
  Peer,
  Reply,
  Topic,
  Upstream,
  UpstreamEvent,
  UpstreamHooks,
  UpstreamRequest,
  UpstreamStatus,
  VersionReport,
} from './upstream.js';
import { atMost } from './waiting.js';
import { Watch } from './watch.js';

export interface ServerServices {
  settings: LiveSettings;
  clock: Clock;
  log: Logger;
  credentials: Credentials;
  record(event: UpstreamEvent): void;
  hooks(): UpstreamHooks;
  pool: Pool;
  processBudget: ProcessBudget;
  parking: Parking;
}

type OutsideCallListener = { peer: Peer; logLevel?: LogLevel; listener(notification: Notification): void };

export class Server implements Upstream, ConnectionOwner {
  heldUntil = 0;
  private connections: Connections;
  private readonly pids = new Set<number>();
  private readonly watches = new Set<Watch>();
  private readonly outsideCallListeners = new Set<OutsideCallListener>();

  constructor(
    public settings: ServerSettings,
    private readonly services: ServerServices,
  ) {
    this.connections = this.connect();
  }

  get revision(): Revision | undefined {
    return this.connections.dialer.known?.revision;
  }

  send(request: UpstreamRequest, exchange: Exchange): Promise<Reply> {
    return new Promise((resolve, reject) => {
      const round: Round = { request, exchange, resolve, reject };
      if (request.requestState?.startsWith(STATE.parked)) return this.resume(request.requestState, round);
      const connection = this.connections.ready(request.peer);
      if (connection) this.sendOn(connection, round, true);
      else
        this.acquire(round)
          .then((opened) => this.sendOn(opened, round, true))
          .catch(reject);
    });
  }

  abandon(requestState: string, reason: string): void {
    this.services.parking.take(requestState, this.settings.id)?.abandon(reason);
  }

  async watch(peer: Peer, topic: Topic, listener: (notification: Notification) => void): Promise<() => void> {
    if (topic.kind === 'asides') {
      // Listening for these starts no connection, and keeps none open.
      const entry = { peer, logLevel: topic.logLevel, listener };
      this.outsideCallListeners.add(entry);
      if (topic.logLevel) await this.privateConnection(peer)?.wantLogs(topic.logLevel);
      return () => void this.outsideCallListeners.delete(entry);
    }
    const watch = new Watch(
      this.services.clock,
      async (subscriber) => {
        const connection = await this.connections.acquire(peer);
        noteOldTransport(this.services, connection, peer, 'resources/subscribe');
        connection.markUsed();
        return connection.subscriptions.join(topic, peer, subscriber);
      },
      listener,
    );
    const end = (): void => {
      this.watches.delete(watch);
      watch.end();
    };
    this.watches.add(watch);
    await watch.start().catch((error) => {
      // With a remedy, the connection has broken, and the watch is already set to try again.
      if (error instanceof RejectedRequest && error.details.status && error.details.remedy) return;
      end();
      throw error;
    });
    return end;
  }

  tell(peer: Peer, { method, params }: Notification): void {
    const connection = this.privateConnection(peer);
    if (method === 'notifications/roots/list_changed') connection?.roots.changed(params);
    else void connection?.channel.notify(method, params);
  }

  async affinity(peer: Peer): Promise<string | undefined> {
    if (this.settings.isolation === 'shared') return undefined;
    if (!this.connections.poolKeyOf(peer)) await this.connections.acquire(peer);
    const poolKey = this.connections.poolKeyOf(peer);
    return poolKey?.agent === undefined ? undefined : digestOfText(`${this.settings.release.key} ${poolKey.key}`);
  }

  credentialKey(agent: string | undefined): string {
    const login = loginOf(this.settings, agent);
    return login === undefined ? 'shared' : `agent:${login}`;
  }

  async inspect({ agent, fresh }: { agent?: string; fresh?: boolean }): Promise<Link> {
    return this.linkTo(await this.connections.own(agent, fresh));
  }

  recycle(): void {
    this.connections.recycle();
  }

  recycleLogin(agent: string | undefined): void {
    this.connections.recycleLogin(agent);
  }

  get usesLogin(): boolean {
    return this.connections.dialer.logins.isWanted;
  }

  hold(): void {
    this.heldUntil = this.services.clock.now() + this.limits().inputTtl;
  }

  async programOrigin(): Promise<Origin | undefined> {
    return this.connections.dialer.program?.origin();
  }

  async versions(): Promise<VersionReport | undefined> {
    return this.connections.dialer.program?.versions();
  }

  status(): UpstreamStatus {
    const { dialer, health, lastSeenAt } = this.connections;
    const { type } = this.settings.transport;
    return {
      transport: dialer.known?.kind ?? (type === 'detect' ? 'unknown' : type),
      revision: this.revision,
      health: health.state,
      problem: health.problem && withAddress(health.problem, this.settings),
      login: this.usesLogin ? (loginOf(this.settings, '') === undefined ? 'shared' : 'agent') : undefined,
      lastSeenAt: lastSeenAt > 0 ? new Date(lastSeenAt).toISOString() : undefined,
      connections: this.services.pool.slots(this.settings.release.key).filter((slot) => slot.connection).length,
      pids: [...this.pids],
      confined: dialer.program?.confined,
      stderr: dialer.stderr,
    };
  }

  /** Its connections stay, unless its transport, revision or isolation has changed. */
  update(settings: ServerSettings, previous: Settings): void {
    const launch = (each: ServerSettings): unknown => [each.transport, each.revision, each.isolation, each.problem];
    const moved = !isDeepStrictEqual(launch(settings), launch(this.settings));
    this.settings = settings;
    if (!moved) {
      this.connections.settingsChanged(previous);
      return;
    }
    void this.connections.stop();
    this.connections = this.connect();
    this.services.hooks().mayHaveChanged(settings.release.key);
  }

  stop(): Promise<void> {
    for (const watch of this.watches) watch.end();
    return this.connections.stop();
  }

  /** After its connections have closed. */
  dropSockets(): Promise<void> {
    return this.connections.dialer.dropSockets();
  }

  limits(): Limits {
    return this.services.settings.current.limits;
  }

  ownCapabilities(): JsonObject {
    return ownCapabilities(this.services.settings.current, this.settings.id);
  }

  record(event: UpstreamEvent): void {
    this.services.record(event);
  }

  listChanged(connection: Connection, kind: ListKind): void {
    if (!connection.retired)
      this.services.hooks().listChanged(this.settings.release.key, kind, this.linkTo(connection));
  }

  notifyOutsideCall(connection: Connection, notification: Notification): void {
    const { method, params } = notification;
    for (const { peer, logLevel, listener } of this.outsideCallListeners) {
      if (peer.agent !== connection.poolKey.agent || this.privateConnection(peer) !== connection) continue;
      if (method !== 'notifications/message' || reachesLevel(params?.level, logLevel)) listener(notification);
    }
  }

  lost(connection: Connection): void {
    this.connections.lost(connection);
  }

  private connect(): Connections {
    const { settings, clock, log, credentials, pool, processBudget, parking, hooks } = this.services;
    const release = this.settings.release.key;
    return new Connections(this, {
      server: this.settings.id,
      release,
      settings,
      clock,
      log,
      credentials,
      pool,
      processBudget,
      parking,
      pids: this.pids,
      limits: () => this.limits(),
      ownCapabilities: () => this.ownCapabilities(),
      checkOrigin: async (origin) => hooks().checkOrigin(release, origin),
      programPins: async () => hooks().programPins(release),
      checkConnection: (connection) => hooks().checkConnection(release, this.linkTo(connection)),
      mayHaveChanged: () => hooks().mayHaveChanged(release),
    });
  }

  /** Sends once more, on a new connection, only where the refusal proves that the request did not run. */
  private sendOn(connection: Connection, round: Round, mayResend: boolean): void {
    const { request, exchange } = round;
    if (exchange.cancellation.reason !== undefined) throw cancelled(exchange.cancellation.reason, true);
    if (mayResend) noteOldTransport(this.services, connection, request.peer, request.method);
    const resend = async (refusal: RejectedRequest): Promise<void> => {
      const next = await this.acquire(round).catch((error) => Promise.reject(refusal.unsent ? error : refusal));
      const sameRevision = next.description.revision === connection.description.revision;
      if (refusal.details.remedy === 'renegotiate' && sameRevision) throw refusal;
      this.sendOn(next, round, false);
    };
    connection.markUsed();
    connection.send({
      request,
      exchange,
      resolve: round.resolve,
      reject: (error) => {
        if (mayResend && error instanceof RejectedRequest && error.details.remedy) resend(error).catch(round.reject);
        else round.reject(error);
      },
    });
  }

  /** The handshake goes on for others, even if this caller stops waiting. */
  private async acquire({ request, exchange }: Round): Promise<Connection> {
    const { id, timeout, transport } = this.settings;
    if (transport.type === 'sse') refuseAfterSunset(this.services, id);
    const waiting = new Promise<Connection>((resolve, reject) => {
      exchange.cancellation.onCancel((reason) => reject(cancelled(reason, true)));
      this.connections.acquire(request.peer).then(resolve, (error) => reject(asUnsent(error)));
    });
    return (await atMost(this.services.clock, timeout, waiting)) ?? Promise.reject(timedOut(id, timeout, true));
  }

  private resume(requestState: string, round: Round): void {
    const call = this.services.parking.take(requestState, this.settings.id, round.request.peer.agent);
    if (!call) throw unknownState(this.settings.id);
    call.resume(round);
  }

  /** The open legacy connection that is this peer's alone. */
  private privateConnection(peer: Peer): LegacyConnection | undefined {
    const connection = this.connections.ready(peer);
    return connection instanceof LegacyConnection && connection.poolKey.agent !== undefined ? connection : undefined;
  }

  private linkTo(first: Connection): Link {
    const { agent, login, inspecting } = first.poolKey;
    let connection = first;
    return {
      agent,
      inspecting,
      stateful: first.stateful,
      typical: first.typical,
      get identity() {
        return connection;
      },
      get open() {
        return !connection.retired;
      },
      get pristine() {
        return connection.pristine;
      },
      credentialKey: this.credentialKey(login),
      get description() {
        return connection.description;
      },
      request: (method, params) =>
        connection.request(method, params).catch(async (error) => {
          if (!inspecting || !(error instanceof RejectedRequest) || !error.details.remedy) throw error;
          connection = await this.connections.own(login);
          return connection.request(method, params);
        }),
    };
  }
}
