// Finds out what a server speaks, and makes the handshake.

import type { ServerSettings } from '../config/settings.js';
import { asGatewayError, type GatewayError } from '../protocol/errors.js';
import { asArray, asObject, asString, type JsonObject } from '../protocol/json.js';
import { RPC } from '../protocol/messages.js';
import {
  isModern,
  isRevision,
  MODERN,
  NEWEST_LEGACY,
  newestCommon,
  REVISIONS,
  type Revision,
} from '../protocol/revisions.js';
import { describeLegacy, initializeParams } from './adapters/handshake.js';
import { describeModern, modernMeta } from './adapters/modern.js';
import { plainerForms } from './capabilities.js';
import { failure, RejectedRequest, revisionsOffered } from './failures.js';
import type { RpcChannel } from './rpc-channel.js';
import type { TransportKind } from './transports/transport.js';
import type { Description } from './upstream.js';

const PROBE_MS = 10_000;
/** A first start may have to download the server. */
const START_MS = 120_000;
const HTTP_HANDSHAKE_MS = 30_000;
/** How long a process that has answered the probe gets for `initialize`, before a new one is tried. */
const AFTER_PROBE_MS = 5000;
/** The statuses with which servers refuse a request that they cannot parse. */
const UNPARSED = [400, 406, 422, 500];
const UNAUTHORIZED = ['upstream_unauthorized', 'login_required'];

/** `declared` is what a legacy server accepted as the client's capabilities. */
export type Handshake = { channel: RpcChannel; description: Description; declared?: JsonObject };
/** `stateful`: a connection is a process, a session or a stream, of which the server may allow only one. */
export type Negotiated = { revision: Revision; kind: TransportKind; stateful: boolean };
/** `unproven`: the probe failed in a way that a modern server's could, such as silence or a 5xx. */
type NotModern = { revision: Revision; unproven: boolean; process?: RpcChannel };

export class Negotiation {
  /** Whether the server was taken for legacy without proof. */
  unproven = false;
  /** A server that has answered the probe does start. If it then hangs up on a handshake, that is its way to refuse. */
  private hasAnswered = false;
  private readonly kind: TransportKind;
  private readonly timeout: number;

  constructor(
    private readonly settings: ServerSettings,
    private readonly open: (kind: TransportKind) => Promise<RpcChannel>,
    private readonly capabilities: { modern: JsonObject; legacy: JsonObject },
  ) {
    const { type } = settings.transport;
    this.kind = type === 'detect' ? 'streamable-http' : type;
    this.timeout = type === 'stdio' ? START_MS : HTTP_HANDSHAKE_MS;
  }

  /** `legacy` is what the server is remembered to speak, if that needs no probe. */
  async connect(legacy?: Negotiated): Promise<Handshake> {
    const { revision } = this.settings;
    if (revision !== 'auto' && !isModern(revision)) return this.connectLegacy(revision);
    if (this.kind === 'sse') return this.initialize('sse', NEWEST_LEGACY);
    if (legacy) {
      try {
        return await this.initialize(legacy.kind, legacy.revision, { older: false });
      } catch (error) {
        if (!mayBeModern(error)) throw error;
      }
    }
    const found = await this.probe(isModern(revision) ? this.timeout : PROBE_MS);
    if ('channel' in found) return found;
    if (isModern(revision)) throw this.unsupported(`does not answer as a ${revision} server`);
    this.unproven = found.unproven;
    // A start may be slow, so the probed process gets the first try. The probe may have upset it.
    const reused =
      found.process && (await this.initialize('stdio', found.revision, { process: found.process }).catch(() => {}));
    if (reused) return reused;
    try {
      return await this.connectLegacy(found.revision);
    } catch (error) {
      if (!found.unproven || !mayBeModern(error)) throw error;
      const again = await this.probe(this.timeout);
      if ('channel' in again) return again;
      await again.process?.close();
      throw error;
    }
  }

  /** Asks `server/discover`. A process that merely lacks the method is left running. Any other refusal ends the channel. */
  async probe(ms = PROBE_MS, second?: Revision): Promise<Handshake | NotModern> {
    const wanted = this.settings.revision;
    const revision = second ?? (wanted === 'auto' ? MODERN : wanted);
    const channel = await this.open(this.kind);
    channel.transport.revision = revision;
    const answer = await channel
      .request('server/discover', { _meta: modernMeta(revision, this.capabilities.modern) }, ms)
      .catch(asGatewayError);
    this.hasAnswered ||= !(answer instanceof Error) || statusOf(answer) > 0;
    const result = answer instanceof Error || answer.kind === 'error' ? {} : answer.result;
    const offered = answer instanceof RejectedRequest ? revisionsOffered(answer.details.rpc) : result.supportedVersions;
    const usable = asArray(offered).filter((one) => wanted === 'auto' || one === wanted || !isModern(asString(one)));
    const common = Array.isArray(offered) ? newestCommon(usable) : NEWEST_LEGACY;
    if (common && isModern(common) && !(answer instanceof Error)) {
      channel.transport.revision = common;
      return { channel, description: describeModern(common, result) };
    }
    const isUnknown = !(answer instanceof Error) && answer.kind === 'error' && answer.error.code === RPC.methodNotFound;
    const mayInitialize = this.kind === 'stdio' && wanted === 'auto' && !second && isUnknown;
    if (common && mayInitialize) return { revision: common, unproven: false, process: channel };
    await channel.close();

    if (isModern(common) && !second) return this.probe(ms, common);
    if (isModern(common) || common === undefined) throw this.unsupported('shares no revision with the gateway');
    if (Array.isArray(offered)) return { revision: common, unproven: false };
    if (!(answer instanceof Error)) return { revision: common, unproven: false };
    // Never reached, or refused by the gateway's own checks: `initialize` would fare no better.
    if (answer.unsent && !statusOf(answer) && !UNAUTHORIZED.includes(answer.code)) throw answer;
    const status = statusOf(answer);
    const proves = status ? status < 500 && status !== 429 : answer.code === 'upstream_invalid_response';
    const exited = this.kind === 'stdio' && answer.code === 'outcome_unknown';
    return { revision: common, unproven: !proves && !exited };
  }

  private async connectLegacy(revision: Revision): Promise<Handshake> {
    try {
      return await this.initialize(this.kind, revision);
    } catch (error) {
      if (this.settings.transport.type !== 'detect' || ![400, 404, 405].includes(statusOf(error))) throw error;
      return this.initialize('sse', revision).catch((second) => {
        throw statusOf(second) ? error : second;
      });
    }
  }

  /**
   * A server should ignore capabilities that it does not know, and answer with a revision that it does speak. Some refuse
   * instead, so plainer capabilities are tried, and then older revisions.
   */
  private async initialize(
    kind: TransportKind,
    newest: Revision,
    { process, older = true }: { process?: RpcChannel; older?: boolean } = {},
  ): Promise<Handshake> {
    const forms = plainerForms(this.capabilities.legacy);
    const mayGoBack = older && this.settings.revision === 'auto';
    let attempts = REVISIONS.filter((revision) => revision === newest || (mayGoBack && revision < newest)).flatMap(
      (revision) => forms.map((capabilities) => ({ revision, capabilities })),
    );
    let channel = process;
    let firstError: unknown;
    for (let attempt = attempts.shift(); attempt; attempt = attempts.shift()) {
      const isReused = channel !== undefined;
      channel ??= await this.open(kind);
      try {
        return await this.handshake(
          channel,
          attempt.revision,
          attempt.capabilities,
          process ? AFTER_PROBE_MS : this.timeout,
        );
      } catch (error) {
        firstError ??= error;
        // A process that has refused one handshake may then exit.
        const hasExited = isReused && !process && channel.broken;
        const hasHungUp = this.hasAnswered && asGatewayError(error).code === 'outcome_unknown' && !statusOf(error);
        if (hasExited) attempts.unshift(attempt);
        else if (!hasHungUp) attempts = attempts.filter(({ revision }) => mayBeAccepted(revision, error));
        if (process && channel.broken) break;
        if (kind === 'stdio' && !channel.broken) continue;
        await channel.close();
        channel = undefined;
      }
    }
    await channel?.close();
    throw firstError;
  }

  private async handshake(
    channel: RpcChannel,
    requested: Revision,
    declared: JsonObject,
    ms: number,
  ): Promise<Handshake> {
    const { id, revision: wanted } = this.settings;
    channel.transport.revision = undefined;
    const answer = await channel.request('initialize', initializeParams(requested, declared), ms);
    if (answer.kind === 'error') {
      const what = `refused the handshake with error ${answer.error.code}. See its log.`;
      throw new RejectedRequest('upstream_unavailable', id, what, { unsent: true, status: 400, rpc: answer.error });
    }
    const revision = answer.result.protocolVersion;
    if (!isRevision(revision) || isModern(revision)) throw this.unsupported('shares no revision with the gateway');
    if (wanted !== 'auto' && wanted !== revision) throw this.unsupported(`speaks ${revision}, not ${wanted}`);
    channel.transport.revision = revision;
    return { channel, description: describeLegacy(revision, answer.result), declared };
  }

  private unsupported(what: string): GatewayError {
    const fix = `The gateway speaks ${REVISIONS.join(', ')}. Check the server's version and its "revision" setting.`;
    return failure('mcp_protocol_version_unsupported', this.settings.id, `${what}. ${fix}`, true);
  }
}

function statusOf(error: unknown): number {
  return (error instanceof RejectedRequest && error.details.status) || 0;
}

/** Whether a handshake in this revision is worth trying, after one that ended in `error`. */
function mayBeAccepted(revision: Revision, error: unknown): boolean {
  if (!(error instanceof RejectedRequest)) return false;
  const { rpc } = error.details;
  const { supported } = asObject(rpc?.data);
  if (Array.isArray(supported)) return supported.includes(revision);
  const isOtherCause = rpc?.code === RPC.methodNotFound || /already/i.test(rpc?.message ?? '');
  return UNPARSED.includes(statusOf(error)) && !isOtherCause;
}

/** Whether `initialize` failed in a way that a modern server could make it fail. */
function mayBeModern(error: unknown): boolean {
  const { code } = asGatewayError(error);
  if (UNAUTHORIZED.includes(code)) return false;
  return statusOf(error) > 0 || code === 'mcp_protocol_version_unsupported' || code === 'outcome_unknown';
}
