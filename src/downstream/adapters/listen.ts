// `subscriptions/listen`: a modern client's stream of changes.

import {
  checkWatchLimit,
  type Deliver,
  type Stop,
  watchLists,
  watchResource,
  watchTask,
} from '../../gateway/watches.js';
import type { CallContext } from '../../governance/context.js';
import { requireTasks } from '../../governance/task-ids.js';
import type { Outcome } from '../../protocol/call.js';
import { GatewayError } from '../../protocol/errors.js';
import { asObject, type JsonObject } from '../../protocol/json.js';
import { META, type Notification, type RequestId } from '../../protocol/messages.js';
import { objectParam, stringsParam } from '../../protocol/params.js';
import { LIST_KINDS } from '../../upstream/upstream.js';
import type { Responder } from '../transports/transport.js';
import type { Edge } from './adapter.js';

const MAX_EARLY_NOTIFICATIONS = 1_000;

/** Resolves when the stream ends. */
export async function listen(
  edge: Edge,
  responder: Responder,
  id: RequestId,
  { caller, params, cancellation }: CallContext,
): Promise<Outcome> {
  if (!responder.canStream)
    throw new GatewayError('invalid_request', 'subscriptions/listen is a stream. Accept text/event-stream.');
  const filter = objectParam(params, 'notifications');
  const uris = new Set(stringsParam(filter, 'resourceSubscriptions'));
  const taskIds = new Set(stringsParam(filter, 'taskIds'));
  checkWatchLimit(edge, uris.size + taskIds.size);
  if (taskIds.size > 0) requireTasks(caller);

  const tag = { [META.subscriptionId]: id };
  const send: Deliver = ({ method, params = {} }) =>
    void responder.send({
      jsonrpc: '2.0',
      method,
      params: { ...params, _meta: { ...asObject(params._meta), ...tag } },
    });
  // Nothing may come before the acknowledgement.
  let early: Notification[] | undefined = [];
  const deliver: Deliver = (notification) => {
    if (!early) send(notification);
    else if (early.length < MAX_EARLY_NOTIFICATIONS) early.push(notification);
  };
  /** What cannot be watched is left out of the acknowledgement. */
  const accept = async (names: Set<string>, watch: (name: string) => Promise<Stop>): Promise<string[] | undefined> => {
    const results = await Promise.allSettled([...names].map(async (name) => cancellation.onCancel(await watch(name))));
    const accepted = [...names].filter((_, index) => results[index]?.status === 'fulfilled');
    return accepted.length > 0 ? accepted : undefined;
  };

  const asked = LIST_KINDS.filter((kind) => filter[`${kind}ListChanged`] === true);
  const offered = asked.length > 0 ? (await edge.catalog.describe(caller.view)).capabilities : {};
  const kinds = asked.filter((kind) => offered[kind]);
  cancellation.onCancel(watchLists(edge, caller, kinds, deliver));
  const notifications: JsonObject = {
    ...Object.fromEntries(kinds.map((kind) => [`${kind}ListChanged`, true])),
    resourceSubscriptions: await accept(uris, (uri) => watchResource(edge, caller, uri, deliver)),
    taskIds: await accept(taskIds, (taskId) => watchTask(edge, caller, taskId, deliver)),
  };
  send({ method: 'notifications/subscriptions/acknowledged', params: { notifications } });
  early.forEach(send);
  early = undefined;

  await new Promise((ended) => cancellation.onCancel(ended));
  return { kind: 'complete', result: { _meta: tag } };
}
