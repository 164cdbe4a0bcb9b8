// Opens channels to one server as it is configured, and remembers what it speaks.

import type { ServerSettings } from '../config/settings.js';
import { causeOf } from '../net/errors.js';
import { asGatewayError, GatewayError, messageOf } from '../protocol/errors.js';
import type { JsonObject } from '../protocol/json.js';
import { isModern } from '../protocol/revisions.js';
import { asUnsent, failure, unreachable } from './failures.js';
import { type Handshake, type Negotiated, Negotiation } from './negotiation.js';
import { ConnectionLogins } from './oauth/connection-login.js';
import type { PoolKey } from './pool-keys.js';
import { Program, type ProgramServices } from './program.js';
import { RpcChannel } from './rpc-channel.js';
import { secretsOf } from './transports/environment.js';
import { HttpClient } from './transports/http-client.js';
import { OldSse } from './transports/old-sse.js';
import type { Command } from './transports/processes.js';
import { Stdio } from './transports/stdio.js';
import { StreamableHttp } from './transports/streamable-http.js';
import type { Receiver, Transport, TransportContext, TransportKind } from './transports/transport.js';
import type { Credentials, Origin } from './upstream.js';

const REMEMBER_MS = 15 * 60_000;
const UNPROVEN_MS = 60_000;
const STDERR_CHARS = 8192;
/** What a handshake may end in, which for its caller all mean that the server is not there. */
const UNAVAILABLE = ['outcome_unknown', 'upstream_timeout', 'upstream_invalid_response', 'result_too_large'];

export interface DialerServices extends TransportContext, ProgramServices {
  credentials: Credentials;
  checkOrigin(origin: Origin): Promise<void>;
  ownCapabilities(): JsonObject;
}

export class Dialer {
  /** What the last handshake found. */
  known: Negotiated | undefined;
  /** Present for a stdio server. */
  readonly program: Program | undefined;
  readonly logins: ConnectionLogins;
  private knownUntil = 0;
  private recheckAt = Number.POSITIVE_INFINITY;
  private client: HttpClient | undefined;
  private stderrTail = '';
  private closed = false;
  /** Channels whose handshake is under way. */
  private readonly handshaking = new Set<RpcChannel>();

  constructor(
    private readonly settings: ServerSettings,
    private readonly services: DialerServices,
  ) {
    const { transport } = settings;
    this.logins = new ConnectionLogins(settings, services.credentials);
    if (transport.type === 'stdio')
      this.program = new Program(transport, services, (text) => this.noteStderr(`${text}\n`));
  }

  get stderr(): string | undefined {
    const { transport } = this.settings;
    if (transport.type !== 'stdio' || this.stderrTail === '') return undefined;
    const secrets = secretsOf(transport);
    return secrets.reduce((text, secret) => text.replaceAll(secret, '[hidden]'), this.stderrTail).slice(-STDERR_CHARS);
  }

  /** Whether a server that is in use as a legacy one should be asked again. */
  get recheckDue(): boolean {
    return this.services.clock.now() >= this.recheckAt;
  }

  /** The next handshake starts with a probe. */
  forget(): void {
    this.knownUntil = 0;
  }

  async connect(poolKey: PoolKey, capabilities: JsonObject): Promise<Handshake> {
    const { id, problem } = this.settings;
    if (problem) throw failure('upstream_unavailable', id, `is down until its settings are fixed. ${problem}`, true);
    const { known } = this;
    const legacy =
      known && !isModern(known.revision) && this.services.clock.now() < this.knownUntil ? known : undefined;
    return this.negotiate(poolKey, capabilities, async (negotiation) => {
      const handshake = await negotiation.connect(legacy);
      await this.checkFetched(handshake);
      const { revision } = handshake.description;
      this.known = negotiatedIn(handshake);
      if (legacy && !isModern(revision)) return handshake;
      this.knownUntil = this.services.clock.now() + REMEMBER_MS;
      // A running process cannot change its revision; a later one is probed anyway.
      const settled =
        isModern(revision) ||
        this.settings.revision !== 'auto' ||
        this.known.kind === 'stdio' ||
        this.settings.transport.type === 'sse';
      this.recheckAt = settled ? Number.POSITIVE_INFINITY : negotiation.unproven ? 0 : this.knownUntil;
      return handshake;
    });
  }

  /** Probes on a channel of its own, so that a server which is still legacy keeps its connections. */
  async becameModern(poolKey: PoolKey): Promise<boolean> {
    this.recheckAt = this.services.clock.now() + UNPROVEN_MS;
    const found = await this.negotiate(poolKey, {}, (negotiation) => negotiation.probe()).catch(() => undefined);
    if (found && 'channel' in found) {
      await found.channel.close();
      this.known = negotiatedIn(found);
      this.recheckAt = Number.POSITIVE_INFINITY;
      return true;
    }
    if (found && !found.unproven) this.recheckAt = this.knownUntil = this.services.clock.now() + REMEMBER_MS;
    return false;
  }

  /** Ends the handshakes under way, and allows no more. */
  async close(): Promise<void> {
    this.closed = true;
    await Promise.all([...this.handshaking].map((channel) => channel.close()));
  }

  async dropSockets(): Promise<void> {
    await this.client?.pool.destroy();
  }

  /** A launcher may fetch a package or an image as it starts, so only now is it certain what runs. */
  private async checkFetched({ channel }: Handshake): Promise<void> {
    if (!this.program?.launch) return;
    try {
      await this.services.checkOrigin(await this.program.origin());
    } catch (error) {
      await channel.close();
      throw error;
    }
  }

  private async negotiate<T>(
    poolKey: PoolKey,
    legacy: JsonObject,
    run: (negotiation: Negotiation) => Promise<T>,
  ): Promise<T> {
    const channels: RpcChannel[] = [];
    const open = async (kind: TransportKind): Promise<RpcChannel> => {
      const channel = await this.open(kind, poolKey.login);
      channels.push(channel);
      this.handshaking.add(channel);
      return channel;
    };
    const capabilities = { modern: this.services.ownCapabilities(), legacy };
    try {
      return await run(new Negotiation(this.settings, open, capabilities));
    } catch (thrown) {
      const error = asGatewayError(thrown);
      if (!UNAVAILABLE.includes(error.code)) throw asUnsent(error);
      const [cause] = error.message.split(/(?<=\.) /);
      const message = `${cause} Its handshake failed: check its settings, and its log.`;
      throw new GatewayError('upstream_unavailable', message, {
        data: error.data,
        headers: error.headers,
        unsent: true,
      });
    } finally {
      for (const channel of channels) this.handshaking.delete(channel);
    }
  }

  private async open(kind: TransportKind, agent: string | undefined): Promise<RpcChannel> {
    const { id } = this.settings;
    if (this.program) await this.services.checkOrigin(await this.program.origin());
    const command = await this.program?.command();
    if (this.closed) throw failure('upstream_unavailable', id, 'is being stopped. Try again.', true);
    try {
      return new RpcChannel(id, this.services.clock, (receiver) => this.transport(kind, agent, receiver, command));
    } catch (error) {
      throw unreachable(id, error instanceof Error ? causeOf(error) : messageOf(error));
    }
  }

  private noteStderr(text: string): void {
    // Twice what is shown, so that a secret cut in two at the start is never part of that.
    this.stderrTail = (this.stderrTail + text).slice(-2 * STDERR_CHARS);
  }

  private transport(kind: TransportKind, agent: string | undefined, receiver: Receiver, command?: Command): Transport {
    const { settings, services } = this;
    const { transport } = settings;
    if (transport.type === 'stdio')
      return new Stdio(command ?? transport, receiver, services, (text) => this.noteStderr(text));
    this.client ??= new HttpClient(settings.id, transport, services.checkOrigin);
    const { client } = this;
    const endpoint = { ...services, client, login: this.logins.of(agent, () => client.checkOriginAgain()) };
    return kind === 'sse' ? new OldSse(endpoint, receiver) : new StreamableHttp(endpoint, receiver);
  }
}

function negotiatedIn({ channel: { transport }, description: { revision } }: Handshake): Negotiated {
  return { revision, kind: transport.kind, stateful: !transport.sessionless };
}
