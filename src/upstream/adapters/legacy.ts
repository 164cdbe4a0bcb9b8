// The adapter for a legacy server: its requests become questions of a call, and its state is kept per connection.

import type { Outcome } from '../../protocol/call.js';
import { asObject, asString, type JsonObject, stringifyJson } from '../../protocol/json.js';
import { type LogLevel, type Notification, type RequestId, RPC, reachesLevel } from '../../protocol/messages.js';
import { cancelled, failure, unknownState } from '../failures.js';
import type { PoolKey } from '../pool-keys.js';
import type { Answer, Pending, RpcChannel } from '../rpc-channel.js';
import type { Description, Peer, Reply, UpstreamRequest } from '../upstream.js';
import type { Round } from './call.js';
import { Connection, type ConnectionOwner, type ServerRequest, sameClient } from './connection.js';
import type { Declaration } from './declaration.js';
import { redeclareFor, repeatHandshake } from './handshake.js';
import { LegacyCall, type LegacyCallOwner, type Question } from './legacy-call.js';
import { afterVisits, legacyOutcome, STATE } from './outcomes.js';
import type { Parking } from './parking.js';
import { ASK_FOR_ROOTS, Roots } from './roots.js';
import type { Subject } from './subscriptions.js';

const QUESTIONS = ['elicitation/create', 'sampling/createMessage', 'roots/list'];
/** The requests that may end in `input_required`. */
const CARRIERS = ['tools/call', 'prompts/get', 'resources/read'];
const QUESTIONS_PER_CALL = 256;
const SET_LEVEL_MS = 5000;

export class LegacyConnection extends Connection implements LegacyCallOwner {
  readonly roots = new Roots(this.channel);
  protected readonly probeMethod = 'ping';
  private level: LogLevel | undefined;
  private settingLevel: Promise<unknown> | undefined;
  /** While the handshake is being repeated. */
  private redeclaring: Promise<void> | undefined;

  constructor(
    owner: ConnectionOwner,
    poolKey: PoolKey,
    channel: RpcChannel,
    description: Description,
    readonly parking: Parking,
    readonly declaration: Declaration,
  ) {
    super(owner, poolKey, channel, description);
  }

  get relaysRoots(): boolean {
    return this.declaration.full.roots !== undefined && this.poolKey.agent !== undefined;
  }

  get hasCarriers(): boolean {
    return this.carriers().length > 0;
  }

  send(round: Round): void {
    const { requestState, logLevel, method, peer } = round.request;
    if (requestState === undefined) {
      if (this.relaysRoots && this.roots.areNeededFrom(peer) && CARRIERS.includes(method)) {
        round.resolve(this.replyOf(ASK_FOR_ROOTS));
        return;
      }
    } else if (requestState === STATE.roots) {
      if (this.relaysRoots) this.roots.update(round.request);
    } else {
      if (!requestState.startsWith(STATE.visit)) {
        round.reject(unknownState(this.channel.server));
        return;
      }
      const outcome = afterVisits(round.request);
      if (outcome) {
        round.resolve(this.replyOf(outcome));
        return;
      }
    }
    const settingLevel = logLevel && this.wantLogs(logLevel);
    const { updating } = this.roots;
    if (settingLevel || updating) void Promise.all([settingLevel, updating]).then(() => this.start(round));
    else this.start(round);
  }

  async request(method: string, params: JsonObject, timeout = this.owner.settings.timeout): Promise<Outcome> {
    if (this.redeclaring) await this.redeclaring;
    return legacyOutcome(await this.channel.request(method, params, timeout), { method, params });
  }

  async rediscover(): Promise<void> {
    if (!this.channel.transport.sessionless) return;
    const description = await repeatHandshake(this, this.declaration.all, this.owner.settings.timeout);
    if (description?.revision === this.description.revision) this.description = description;
    else if (description) this.lost();
  }

  outcomeOf(answer: Answer, request: UpstreamRequest): Outcome {
    return legacyOutcome(answer, request);
  }

  replyOf(outcome: Outcome): Reply {
    return { outcome, revision: this.description.revision, local: false };
  }

  async follow(): Promise<void> {
    await this.channel.transport.listen?.();
  }

  /** The connection has the lowest level that anyone has asked for; each call filters for itself. */
  wantLogs(level: LogLevel): Promise<unknown> | undefined {
    if (!this.description.capabilities.logging || reachesLevel(level, this.level)) return this.settingLevel;
    this.level = level;
    const set = (): Promise<unknown> =>
      this.channel.request('logging/setLevel', { level }, SET_LEVEL_MS).catch(() => {});
    const setting = (this.settingLevel?.then(set) ?? set()).then(() => {
      if (this.settingLevel === setting) this.settingLevel = undefined;
    });
    this.settingLevel = setting;
    return setting;
  }

  orphaned(question: Question, peer: Peer): void {
    const successor = question.attributed ? undefined : chooseCarrier(this.carriers(), peer);
    if (successor) successor.addQuestion(question);
    else if (question.request.method === 'roots/list' && this.relaysRoots) this.roots.onRequest(question.id, true);
    else this.refuse(question.id, 'The call has ended.');
  }

  protected async subscribe(subject: Subject): Promise<() => void> {
    const { server } = this.channel;
    if (subject.kind === 'task') throw failure('unknown_task', server, 'speaks a revision without tasks.');
    const params = { uri: subject.uri };
    const outcome = await this.request('resources/subscribe', params);
    if (outcome.kind === 'error') {
      throw failure('invalid_params', server, 'refused the subscription. Check that it lists this resource.');
    }
    return () => void this.request('resources/unsubscribe', params).catch(() => {});
  }

  protected override onRequest(message: ServerRequest, carrier: Pending | undefined): void {
    const { id, method, params } = message;
    if (!QUESTIONS.includes(method)) {
      super.onRequest(message, carrier);
      return;
    }
    if (this.poolKey.inspecting) {
      if (method === 'roots/list') this.roots.onRequest(id, false);
      else this.refuse(id, 'This connection only reads lists. No user is behind it.');
      return;
    }
    this.declaration.noteQuestion(method, params);
    const candidates = carrier ? [carrier].filter(canCarry) : this.callsOfOneClient().filter(canCarry);
    const call = chooseCarrier(candidates, candidates[0]?.request.peer);
    if (method === 'roots/list' && this.answersForRoots(id, call)) return;
    if (!call) {
      this.refuse(id, 'The gateway cannot tell which client this request is for. See its "isolation" setting.');
      this.unattributed(method, 'Refused: no call, or calls of several clients, could own it. See "isolation".');
      return;
    }
    const attributed = candidates.length === 1;
    if (!attributed) this.unattributed(method, 'Relayed: several calls of one client could own it.', call.request.peer);
    call.addQuestion({ id, request: { method, params }, attributed });
  }

  protected onNotification(notification: Required<Notification>, carrier: Pending | undefined): void {
    const { method, params } = notification;
    if (method === 'notifications/resources/updated') {
      this.subscriptions.publishWithin(asString(params.uri) ?? '', notification);
    } else if (method === 'notifications/elicitation/complete') this.owner.notifyOutsideCall(this, notification);
    else if (method === 'notifications/cancelled') this.withdraw(stringifyJson(params.requestId), carrier);
  }

  /** False if the request is an ordinary question, for the client of `call`. */
  private answersForRoots(id: RequestId, call: LegacyCall | undefined): boolean {
    const hasRoots = call?.request.peer.capabilities.roots !== undefined;
    if (this.poolKey.agent === undefined && hasRoots) {
      this.refuse(id, 'Roots are not given to a connection that agents share. See its "isolation" setting.');
      return true;
    }
    const isOutsideCall = !this.hasCarriers;
    if (!this.relaysRoots || !(isOutsideCall || this.roots.awaited || (call && !hasRoots))) return false;
    this.roots.onRequest(id, isOutsideCall);
    return true;
  }

  private start(round: Round): void {
    const { request, exchange } = round;
    if (exchange.cancellation.reason !== undefined) {
      round.reject(cancelled(exchange.cancellation.reason, true));
      return;
    }
    this.redeclaring ??= redeclareFor(this, request.peer)?.finally(() => {
      this.redeclaring = undefined;
    });
    if (this.redeclaring) {
      void this.redeclaring.then(() => this.start(round));
      return;
    }
    const call = new LegacyCall(this, round, this);
    const params = request.wantsProgress
      ? { ...request.params, _meta: { ...asObject(request.params._meta), progressToken: call.id } }
      : request.params;
    this.channel.start(call, request.method, params, request);
  }

  private carriers(): LegacyCall[] {
    return [...this.channel.pending].filter(canCarry);
  }

  private withdraw(requestId: string, carrier: Pending | undefined): void {
    for (const { questions } of carrier instanceof LegacyCall ? [carrier] : this.carriers()) {
      for (const [key, { id }] of questions) if (stringifyJson(id) === requestId) questions.delete(key);
    }
  }

  private refuse(id: RequestId, message: string): void {
    void this.channel.respond(id, { error: { code: RPC.internalError, message } });
  }

  private unattributed(method: string, reasoning: string, peer?: Peer): void {
    this.owner.record({ event: 'MCP_INPUT_UNATTRIBUTED', server: this.channel.server, peer, method, reasoning });
  }
}

function canCarry(call: Pending): call is LegacyCall {
  return (
    call instanceof LegacyCall &&
    call.live &&
    CARRIERS.includes(call.request.method) &&
    call.questions.size < QUESTIONS_PER_CALL
  );
}

/** The call that gets a question to the client soonest: one gathering a round, else the newest that is not parked. */
function chooseCarrier(calls: LegacyCall[], peer: Peer | undefined): LegacyCall | undefined {
  const own = calls.filter((call) => sameClient(call.request.peer, peer));
  const attached = own.filter((call) => call.attached);
  return attached.find((call) => call.questions.size > 0) ?? attached.at(-1) ?? own.at(-1);
}
