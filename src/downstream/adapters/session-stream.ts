// A legacy session's GET stream: list changes, the resources it subscribed to, and what its servers say outside calls.

import { type Deliver, type Stop, watchLists, watchOutsideCalls, watchResource } from '../../gateway/watches.js';
import { Caller } from '../../governance/caller.js';
import { CallContext } from '../../governance/context.js';
import { asObject } from '../../protocol/json.js';
import { LIST_KINDS } from '../../upstream/upstream.js';
import type { Inbound } from '../transports/transport.js';
import type { Edge } from './adapter.js';
import { legacyClient } from './legacy.js';
import type { Session, SessionState } from './sessions.js';

const RETRY_DELAY = 5_000;

/** Resolves when the stream ends. */
export async function streamSession(edge: Edge, inbound: Inbound, session: Session): Promise<void> {
  const { responder } = inbound;
  const caller = new Caller(edge.identity, inbound.agent, inbound.endpoint, legacyClient({ source: 'none' }, session));
  const call = new CallContext(caller, inbound.correlationId, 'GET', {});
  const { cancellation } = call;
  const deliver: Deliver = (notification) => void responder.send({ jsonrpc: '2.0', ...notification });

  /** What the session should be watching now, by a name that changes when the watch must. */
  const wanted = ({ subscriptions, logLevel }: SessionState): Map<string, () => Promise<Stop>> => {
    const watches = new Map(
      subscriptions.map((uri) => [`resource ${uri}`, () => watchResource(edge, caller, uri, deliver)]),
    );
    if (logLevel || asObject(caller.peer.capabilities.elicitation).url) {
      watches.set(`asides ${logLevel}`, () => watchOutsideCalls(edge, caller, logLevel, deliver));
    }
    return watches;
  };

  const running = new Map<string, Promise<Stop | undefined>>();
  const stopAllBut = (kept: { has(name: string): boolean }): void => {
    for (const [name, watch] of running)
      if (!kept.has(name) && running.delete(name)) void watch.then((stop) => stop?.());
  };
  let cancelRetry: (() => void) | undefined;
  const reconcileLater = (): void => {
    cancelRetry?.();
    cancelRetry = edge.clock.after(RETRY_DELAY, () => void reconcile());
  };
  const retryLater = (name: string): undefined => {
    running.delete(name);
    reconcileLater();
  };
  const reconcile = async (): Promise<void> => {
    const state = await edge.sessions.stateOf(session).catch(() => undefined);
    if (cancellation.cancelled) return;
    if (!state) return reconcileLater();
    if (state.ended) return cancellation.cancel('The session has ended.');
    const watches = wanted(state);
    stopAllBut(watches);
    for (const [name, start] of watches)
      if (!running.has(name))
        running.set(
          name,
          start().catch(() => retryLater(name)),
        );
    await Promise.all(running.values());
  };

  // The stream of an old HTTP+SSE client has been counted since it opened.
  const ticket = inbound.overSse ? undefined : edge.inFlight.enter({ kind: 'streams', call });
  responder.left.onCancel((reason) => cancellation.cancel(reason));
  cancellation.onCancel(watchLists(edge, caller, LIST_KINDS, deliver));
  const replaced = (): void => cancellation.cancel('The session opened another stream.');
  cancellation.onCancel(edge.sessions.watch(session, { changed: reconcile, replaced }));
  responder.open();
  void reconcile();

  await new Promise((ended) => cancellation.onCancel(ended));
  stopAllBut(new Set());
  if (ticket !== undefined) edge.inFlight.leave(ticket);
}
