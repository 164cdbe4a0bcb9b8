// The adapter for a modern server: every request says who asks, and subscriptions are requests that stay open.

import { LRUCache } from 'lru-cache';
import type { Outcome } from '../../protocol/call.js';
import type { GatewayError } from '../../protocol/errors.js';
import { asArray, asObject, asString, isObject, type JsonObject } from '../../protocol/json.js';
import { IMPLEMENTATION, META, type Notification, RPC } from '../../protocol/messages.js';
import type { Revision } from '../../protocol/revisions.js';
import { failure, timedOut, unknownState } from '../failures.js';
import { type Answer, nextId, ownId, type Pending } from '../rpc-channel.js';
import type { Description, Peer, Reply, UpstreamRequest } from '../upstream.js';
import { LIST_KINDS } from '../upstream.js';
import { backoff, STEADY_MS } from '../waiting.js';
import { Call, type Round } from './call.js';
import { Connection } from './connection.js';
import { modernOutcome, STATE, withoutMeta } from './outcomes.js';
import type { Subject } from './subscriptions.js';

const ACKNOWLEDGE_MS = 5000;
const OPEN_TASKS = 10_000;
const LONGEST_TASK_MS = 24 * 3_600_000;
const TASK_ENDINGS: unknown[] = ['completed', 'failed', 'cancelled'];

type Listen = { subject?: Subject; acknowledged(accepted: JsonObject): void; ended(): void };

export function modernMeta(revision: Revision, capabilities: JsonObject, others?: unknown): JsonObject {
  const own = { [META.revision]: revision, [META.clientInfo]: IMPLEMENTATION, [META.capabilities]: capabilities };
  return isObject(others) ? { ...others, ...own } : own;
}

export function describeModern(revision: Revision, discovered: JsonObject): Description {
  return {
    revision,
    serverInfo: asObject(asObject(discovered._meta)[META.serverInfo] ?? discovered.serverInfo),
    capabilities: asObject(discovered.capabilities),
    instructions: asString(discovered.instructions),
    ttlMs: typeof discovered.ttlMs === 'number' ? discovered.ttlMs : undefined,
  };
}

export class ModernConnection extends Connection {
  protected readonly probeMethod = 'server/discover';
  private readonly listens = new Map<number, Listen>();
  /** Tasks that live in this connection's process. */
  private tasks: LRUCache<string, true> | undefined;

  override get busy(): boolean {
    return this.channel.pending.size > this.listens.size;
  }

  override get idle(): boolean {
    return super.idle && !this.hasTasks;
  }

  get hasTasks(): boolean {
    this.tasks?.purgeStale();
    return Boolean(this.tasks?.size);
  }

  send(round: Round): void {
    const { request } = round;
    const { requestState = STATE.modern, inputResponses, inputErrors } = request;
    if (!requestState.startsWith(STATE.modern)) {
      round.reject(unknownState(this.channel.server));
      return;
    }
    // The modern wire has no way to answer a question with an error.
    const error = inputErrors && Object.values(inputErrors)[0];
    if (error) {
      round.resolve(this.replyOf({ kind: 'error', error }));
      return;
    }

    const call = new Call(this, round);
    const { _meta: passed, ...rest } = request.params;
    const _meta = modernMeta(this.description.revision, request.peer.capabilities, passed);
    if (request.wantsProgress) _meta.progressToken = call.id;
    if (request.logLevel) _meta[META.logLevel] = request.logLevel;
    const params: JsonObject = { _meta, ...rest };
    if (inputResponses) params.inputResponses = inputResponses;
    if (requestState !== STATE.modern) params.requestState = requestState.slice(STATE.modernWith.length);
    this.channel.start(call, request.method, params, request);
  }

  async request(method: string, params: JsonObject, timeout?: number): Promise<Outcome> {
    return modernOutcome(this.channel.server, await this.ownRequest(method, params, timeout), { method, params });
  }

  async rediscover(): Promise<void> {
    const answer = await this.ownRequest('server/discover', {});
    if (answer.kind === 'result') this.description = describeModern(this.description.revision, answer.result);
    else this.lost();
  }

  outcomeOf(answer: Answer, request: UpstreamRequest): Outcome {
    const outcome = modernOutcome(this.channel.server, answer, request);
    if (outcome.kind === 'task' || (outcome.kind === 'complete' && request.method === 'tasks/get')) {
      this.track(outcome.result);
    }
    // The tool may mark other arguments as headers than when it was listed.
    if (outcome.kind === 'error' && outcome.error.code === RPC.headerMismatch && request.method === 'tools/call') {
      this.owner.listChanged(this, 'tools');
    }
    return outcome;
  }

  replyOf(outcome: Outcome): Reply {
    const continues = outcome.kind === 'task' || outcome.kind === 'input_required';
    return {
      outcome,
      revision: this.description.revision,
      local: continues && this.channel.transport.kind === 'stdio',
    };
  }

  /** `failures` is how often in a row the server has refused, or soon ended, the subscription. */
  async follow(failures = 0): Promise<void> {
    const { clock } = this.channel;
    const changing = LIST_KINDS.filter((kind) => asObject(this.description.capabilities[kind]).listChanged);
    if (!(this.poolKey.inspecting || this.stateful) || this.retired || changing.length === 0) return;
    const filter = Object.fromEntries(changing.map((kind) => [`${kind}ListChanged`, true]));
    const since = clock.now();
    const again = (): void => {
      const inARow = clock.now() - since > STEADY_MS ? 0 : failures;
      clock.after(backoff(inARow), () => void this.follow(inARow + 1));
    };
    // Over HTTP, what answers next may be another server.
    const ended = this.stateful ? again : () => this.lost();
    // A server that will not be listened to still serves; its lists are meanwhile only as fresh as the cache time.
    await this.listen(filter, this.owner.ownCapabilities(), ended).then(
      () => failures > 0 && this.interrupted(),
      again,
    );
  }

  protected subscribe(subject: Subject, peer: Peer): Promise<() => void> {
    const filter = subject.kind === 'task' ? { taskIds: [subject.taskId] } : { resourceSubscriptions: [subject.uri] };
    return this.listen(filter, peer.capabilities, () => this.subscriptions.break(subject), subject);
  }

  protected onNotification({ method, params }: Required<Notification>, carrier: Pending | undefined): void {
    if (method === 'notifications/cancelled') {
      this.listens.get(ownId(params.requestId))?.ended();
      return;
    }
    const listen = this.listens.get(carrier?.id ?? ownId(asObject(params._meta)[META.subscriptionId]));
    if (method === 'notifications/subscriptions/acknowledged') {
      listen?.acknowledged(asObject(params.notifications));
      return;
    }
    if (!listen?.subject) return;
    if (method === 'notifications/tasks') this.track(params);
    this.subscriptions.publish(listen.subject, { method, params: withoutMeta(params, META.subscriptionId) });
  }

  protected override requests(): Pending[] {
    return super.requests().filter(({ id }) => !this.listens.has(id));
  }

  private ownRequest(method: string, params: JsonObject, timeout = this.owner.settings.timeout): Promise<Answer> {
    const _meta = modernMeta(this.description.revision, this.owner.ownCapabilities(), params._meta);
    return this.channel.request(method, { ...params, _meta }, timeout);
  }

  /** Resolves when the server acknowledges. `ended` is called if it stops after that. */
  private listen(
    notifications: JsonObject,
    capabilities: JsonObject,
    ended: () => void,
    subject?: Subject,
  ): Promise<() => void> {
    const { channel } = this;
    const id = nextId();
    const cancel = (): void => {
      this.listens.delete(id);
      channel.cancel(id, 'Nobody listens any more.');
    };
    return new Promise((resolve, reject) => {
      let onEnd: (error: GatewayError) => void = reject;
      const failed = (error: GatewayError): void => {
        cancel();
        onEnd(error);
      };
      const refused = (): void => failed(failure('invalid_params', channel.server, 'refused the subscription.'));
      const pending: Pending = {
        id,
        dueAt: channel.clock.now() + ACKNOWLEDGE_MS,
        failed,
        answered: refused,
        overdue: () => failed(timedOut(channel.server, ACKNOWLEDGE_MS)),
      };
      const acknowledged = ({ taskIds }: JsonObject): void => {
        // A client that was promised notifications would not poll.
        if (subject?.kind === 'task' && !asArray(taskIds).includes(subject.taskId)) {
          failed(failure('invalid_params', channel.server, 'sends no notifications for this task.'));
          return;
        }
        pending.dueAt = Number.POSITIVE_INFINITY;
        onEnd = ended;
        resolve(cancel);
      };
      this.listens.set(id, { subject, acknowledged, ended: refused });
      channel.start(pending, 'subscriptions/listen', {
        notifications,
        _meta: modernMeta(this.description.revision, capabilities),
      });
    });
  }

  private track({ taskId, status, ttlMs }: JsonObject): void {
    if (this.channel.transport.kind !== 'stdio' || typeof taskId !== 'string') return;
    this.tasks ??= new LRUCache({ max: OPEN_TASKS });
    const ttl = typeof ttlMs === 'number' && ttlMs > 0 ? Math.min(Math.ceil(ttlMs), LONGEST_TASK_MS) : LONGEST_TASK_MS;
    if (TASK_ENDINGS.includes(status)) this.tasks.delete(taskId);
    else this.tasks.set(taskId, true, { ttl });
  }
}
