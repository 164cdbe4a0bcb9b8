// One server's connections: opened on demand, checked before their first call, and replaced when lost.
//
// A server may take a lock or a port, or accept one session, so the gateway keeps no process or session beside a
// caller's. Its own connection, which reads the lists, is handed to the first caller that needs one. A new connection
// waits for those that are closing. Where a server keeps no state for a connection, none of this applies.

import { isDeepStrictEqual } from 'node:util';
import { serverIdOf } from '../config/releases.js';
import type { LiveSettings, Settings } from '../config/settings.js';
import { asGatewayError, GatewayError } from '../protocol/errors.js';
import type { JsonObject } from '../protocol/json.js';
import { isModern } from '../protocol/revisions.js';
import type { Connection, ConnectionOwner } from './adapters/connection.js';
import { Declaration, type Trials } from './adapters/declaration.js';
import { LegacyConnection } from './adapters/legacy.js';
import { ModernConnection } from './adapters/modern.js';
import type { Parking } from './adapters/parking.js';
import { handshakeCapabilities } from './capabilities.js';
import { Dialer, type DialerServices } from './dialer.js';
import { asUnsent, failure, unreachable } from './failures.js';
import { Health } from './health.js';
import { monitorWhileIdle } from './idle-monitor.js';
import { CLOSING_MS, type Pool, type Slot } from './pool.js';
import { ownPoolKey, type PoolKey, poolKeyOf } from './pool-keys.js';
import type { ProcessBudget } from './process-budget.js';
import { needsOtherSession, SessionReplacer } from './session-replacement.js';
import type { Peer } from './upstream.js';
import { atMost, STEADY_MS } from './waiting.js';

/** How often a caller starts over because its connection ended before it could be used. */
const ATTEMPTS = 3;

export interface ConnectionsServices extends DialerServices {
  /** The key under which the pool has these connections. */
  release: string;
  settings: LiveSettings;
  pool: Pool;
  processBudget: ProcessBudget;
  parking: Parking;
  checkConnection(connection: Connection): Promise<void>;
  mayHaveChanged(): void;
}

export class Connections {
  readonly dialer: Dialer;
  readonly health: Health;
  private readonly trials: Trials = new Map();
  private readonly sessions: SessionReplacer;
  private stopped = false;
  private readonly stopMonitor: (() => void) | undefined;

  constructor(
    private readonly owner: ConnectionOwner,
    private readonly services: ConnectionsServices,
  ) {
    this.dialer = new Dialer(owner.settings, services);
    this.health = new Health(services.clock);
    this.sessions = new SessionReplacer(services, {
      connect: (poolKey, capabilities, declaration) => this.connect(poolKey, capabilities, declaration),
      check: (slot, connection) => this.check(slot, connection),
    });
    const own = ownPoolKey(owner.settings, '');
    if (own.login !== undefined) this.health.awaitLogin();
    // Where each agent logs in for itself, the gateway has no connection of its own to restore.
    const restore = (): void => void (own.login === undefined && this.restoreLater(own, true));
    if (owner.settings.transport.type !== 'stdio') this.stopMonitor = monitorWhileIdle(this, services, restore);
  }

  /** When the server last sent anything. 0 if it never has. */
  get lastSeenAt(): number {
    const slots = this.services.pool.slots(this.services.release);
    return slots.reduce((time, { connection }) => Math.max(time, connection?.channel.heardAt ?? 0), this.health.seenAt);
  }

  /** Undefined until the server's era is known. */
  poolKeyOf(peer: Peer): PoolKey | undefined {
    const { known } = this.dialer;
    return known && poolKeyOf(this.owner.settings, isModern(known.revision), peer);
  }

  /** The peer's connection, if it is open and checked: the path of nearly every call. */
  ready(peer: Peer): Connection | undefined {
    const poolKey = this.poolKeyOf(peer);
    const slot = poolKey && this.services.pool.find(this.services.release, poolKey);
    if (!slot?.checked) return undefined;
    if (this.dialer.recheckDue) void this.recheck(peer);
    const { connection } = slot;
    return connection instanceof LegacyConnection && needsOtherSession(connection, peer) ? undefined : connection;
  }

  async acquire(peer: Peer): Promise<Connection> {
    const own = ownPoolKey(this.owner.settings, peer.agent);
    for (let attempt = 0; attempt <= ATTEMPTS; attempt++) {
      const wanted = this.poolKeyOf(peer) ?? own;
      const slot = this.slot(wanted, false, peer);
      const connection = await slot.opening;
      if (slot.poolKey.key !== this.poolKeyOf(peer)?.key) {
        // The handshake found another era than the pool key was chosen for, or the gateway's own went to another caller.
        if (!wanted.inspecting) this.services.pool.retire(slot);
        continue;
      }
      if (connection instanceof LegacyConnection && !connection.retired) {
        const second = await this.sessions.secondFor(slot, connection, peer);
        if (second) return second;
        await this.sessions.replaceFor(slot, connection, peer);
      }
      if (!slot.checked && !connection.retired) {
        await this.check(slot, connection).catch((error) => {
          // A session that was handed over may have expired while it waited.
          if (attempt > 0 || !connection.channel.broken) throw error;
        });
      }
      if (!connection.retired) return connection;
    }
    throw this.unsteady();
  }

  /** The gateway's own connection. With `fresh`, its handshake is repeated. A caller's that is just starting does as well. */
  async own(agent: string | undefined, fresh = false): Promise<Connection> {
    const { pool, release } = this.services;
    const poolKey = ownPoolKey(this.owner.settings, agent);
    const old = pool.find(release, poolKey);
    const starting = old ? undefined : this.callersSlots(poolKey).find((slot) => !slot.checked);
    const callers = starting && (await starting.opening.catch(() => undefined));
    if (callers?.pristine && !callers.retired) return callers;
    const open = old?.connection;
    // Its reader checks a first or fresh connection. One that was merely started again is checked by its first call.
    const readInFull = fresh || this.dialer.known === undefined;
    if (fresh) this.dialer.forget();
    if (open && (!fresh || (open instanceof ModernConnection && open.hasTasks))) {
      await open.rediscover().catch((error) => {
        if (!open.retired) throw error;
      });
    } else if (old && open) pool.retire(old);

    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const slot = this.slot(poolKey, fresh);
      const connection = await slot.opening;
      if (readInFull && slot.poolKey.inspecting && !slot.checking) slot.checked = true;
      if (!connection.retired) return connection;
    }
    throw this.unsteady();
  }

  lost(connection: Connection): void {
    const { server, log, mayHaveChanged } = this.services;
    if (this.stopped) return;
    log.warn({ server }, 'Lost a connection to the server.');
    if (connection.channel.transport.kind !== 'stdio') this.dialer.forget();
    if (connection.poolKey.inspecting)
      this.restoreLater(connection.poolKey, this.services.clock.now() - connection.openedAt > STEADY_MS);
    mayHaveChanged();
  }

  recycle(): void {
    for (const slot of this.services.pool.slots(this.services.release)) this.services.pool.retire(slot);
  }

  recycleLogin(agent: string | undefined): void {
    const { pool, release } = this.services;
    const slots = pool.slots(release).filter((slot) => !slot.retired);
    for (const slot of slots) if (slot.poolKey.login === agent) pool.retire(slot);
    if (agent !== undefined && slots.every((slot) => slot.retired)) this.health.awaitLogin();
  }

  /** A legacy server has to be told anew when the settings relay more, or less. */
  settingsChanged(previous: Settings): void {
    const { pool, release, settings } = this.services;
    if (isModern(this.dialer.known?.revision)) return;
    for (const slot of pool.slots(release)) {
      const declared = (all: Settings): JsonObject => handshakeCapabilities(all, this.owner.settings, slot.poolKey);
      if (isDeepStrictEqual(declared(previous), declared(settings.current))) continue;
      pool.retire(slot);
      this.services.mayHaveChanged();
    }
  }

  /** Calls in flight run to their end. */
  stop(): Promise<void> {
    this.stopped = true;
    this.health.stop();
    this.stopMonitor?.();
    this.recycle();
    return this.dialer.close();
  }

  private slot(poolKey: PoolKey, insist: boolean, peer?: Peer): Slot {
    const { pool, server, release } = this.services;
    if (this.stopped) throw failure('upstream_unavailable', server, 'is being stopped. Try again.', true);
    const slot = pool.find(release, poolKey);
    if (slot?.connection) return slot;
    const own = this.dialer.known?.stateful
      ? pool.find(release, ownPoolKey(this.owner.settings, poolKey.login))
      : undefined;
    if (!insist && !own?.connection) this.health.admit();
    if (slot) return slot;

    const capabilities = this.capabilitiesFor(poolKey, peer);
    // A server that was told of no roots may never ask again.
    const missedRoots =
      own?.connection instanceof LegacyConnection && own.connection.roots.requested && peer?.capabilities.roots;
    const suits =
      isModern(this.dialer.known?.revision) || (isDeepStrictEqual(own?.capabilities, capabilities) && !missedRoots);
    if (own && suits) return pool.handOver(own, poolKey);
    if (own) pool.retire(own);
    return pool.add(release, poolKey, capabilities, () => this.open(poolKey, capabilities, peer?.agent));
  }

  private capabilitiesFor(poolKey: PoolKey, peer?: Peer): JsonObject {
    return handshakeCapabilities(this.services.settings.current, this.owner.settings, poolKey, peer?.capabilities);
  }

  /** The callers' connections that another under this login would compete with. */
  private callersSlots({ login }: PoolKey): Slot[] {
    return this.dialer.known?.stateful ? this.services.pool.callersSlots(this.services.release, login) : [];
  }

  /** `agent` is the caller that needs it, if one does. */
  private async open(poolKey: PoolKey, capabilities: JsonObject, agent?: string): Promise<Connection> {
    const { owner, services, dialer, health } = this;
    const isProcess = owner.settings.transport.type === 'stdio';
    let [since, before] = [services.clock.now(), dialer.known?.revision];
    const connect = (): Promise<Connection> => {
      [since, before] = [services.clock.now(), dialer.known?.revision];
      return this.connect(poolKey, capabilities);
    };
    const start = (): Promise<Connection> =>
      services.processBudget.start({ server: services.server, agent }, () => !this.stopped, connect);
    try {
      const connection = await this.afterRetired(isProcess ? start : connect);
      void connection.closed.then(() => health.seen(connection.channel.heardAt));
      health.up();
      if (before !== undefined && before !== connection.description.revision) this.revisionChanged();
      return connection;
    } catch (thrown) {
      const error = asGatewayError(thrown);
      // A full budget says nothing of the server's health.
      if (this.stopped || (isProcess && error.code === 'overloaded')) throw error;
      if (error.code === 'MCP_SERVER_QUARANTINED') {
        health.untried();
        throw error;
      }
      if (error.code === 'login_required') {
        // That one agent has no login says nothing against those that have.
        if (poolKey.login === undefined) health.awaitLogin(error);
        else if (health.state !== 'up') health.awaitLogin();
        throw error;
      }
      if (error.code === 'upstream_unavailable' && (await this.servesAnother(poolKey))) {
        const message = `${error.message} It does serve another connection. If it takes only one, set "isolation: shared".`;
        throw new GatewayError(error.code, message, { data: error.data, headers: error.headers, unsent: true });
      }
      if (health.problem?.message !== error.message) services.log.warn({ server: services.server }, error.message);
      if (health.down(error, services.clock.now() - since))
        this.restoreLater(ownPoolKey(owner.settings, poolKey.login));
      throw error;
    }
  }

  /** Those of the server's other releases count. One that is still busy is waited for only if that proves needed. */
  private async afterRetired(connect: () => Promise<Connection>): Promise<Connection> {
    const { pool, server, clock } = this.services;
    const retired = pool
      .slots()
      .filter((slot) => serverIdOf(slot.release) === server)
      .filter(({ retired, connection }) => (retired || connection?.retired) && connection?.stateful !== false);
    const closed = (ms: number, slots: Slot[]): Promise<unknown> =>
      atMost(clock, ms, Promise.all(slots.map((slot) => slot.closed)));
    const busy = retired.filter(({ connection }) => connection?.busy);
    if (retired.length > busy.length)
      await closed(
        CLOSING_MS,
        retired.filter((slot) => !busy.includes(slot)),
      );
    return connect().catch(async (error) => {
      if (busy.length === 0 || asGatewayError(error).code !== 'upstream_unavailable') throw error;
      await closed(this.owner.settings.timeout, busy);
      return connect();
    });
  }

  private async connect(poolKey: PoolKey, capabilities: JsonObject, chosen?: Declaration): Promise<Connection> {
    const { owner, services } = this;
    const { channel, description, declared } = await this.dialer.connect(poolKey, capabilities);
    const modern = isModern(description.revision);
    const declaration = chosen ?? new Declaration(declared ?? {}, this.trials);
    const connection = modern
      ? new ModernConnection(owner, poolKey, channel, description)
      : new LegacyConnection(owner, poolKey, channel, description, services.parking, declaration);
    connection.typical =
      modern || isDeepStrictEqual(capabilities, this.capabilitiesFor(ownPoolKey(owner.settings, poolKey.login)));
    if (!modern) await channel.notify('notifications/initialized');
    if (!channel.broken) await connection.follow();
    if (!channel.broken) return connection;
    await connection.close();
    throw unreachable(services.server, 'it went away after its handshake');
  }

  private async servesAnother(poolKey: PoolKey): Promise<boolean> {
    const other = this.callersSlots(poolKey).find((slot) => slot.connection)?.connection;
    return other !== undefined && (other.channel.transport.kind === 'stdio' || other.responds());
  }

  /** One check serves all who wait for the slot. */
  private check(slot: Slot, connection: Connection): Promise<void> {
    slot.checking ??= this.runCheck(slot, connection);
    return slot.checking;
  }

  private async runCheck(slot: Slot, connection: Connection): Promise<void> {
    try {
      await this.services.checkConnection(connection);
      slot.checked = true;
    } catch (error) {
      // The gateway's own connection stays, to be read from; its next call checks again.
      if (slot.poolKey.inspecting) slot.checking = undefined;
      else this.services.pool.retire(slot);
      throw asUnsent(error);
    }
  }

  private async recheck(peer: Peer): Promise<void> {
    if (await this.dialer.becameModern(ownPoolKey(this.owner.settings, peer.agent))) this.revisionChanged();
  }

  private revisionChanged(): void {
    const { pool, server, release, log, mayHaveChanged } = this.services;
    const revision = this.dialer.known?.revision;
    log.info({ server, revision }, 'The server speaks another revision now.');
    for (const slot of pool.slots(release)) {
      if (slot.connection && slot.connection.description.revision !== revision) pool.retire(slot);
    }
    mayHaveChanged();
  }

  private restoreLater(poolKey: PoolKey, steady = false): void {
    const restore = async (): Promise<void> => {
      if (this.callersSlots(poolKey).length > 0) return;
      const connection = await this.slot(poolKey, true).opening;
      this.health.up();
      connection.interrupted();
    };
    // A failure is logged, and the next try set, where the connection is opened.
    this.health.retryLater(() => void restore().catch(() => {}), steady);
  }

  private unsteady(): Error {
    return unreachable(this.services.server, 'its connections end as soon as they open');
  }
}
