// What a caller can ask to be told of. Each function returns the way to stop.

import type { Caller } from '../governance/caller.js';
import { readUse } from '../governance/policy/use.js';
import { rulebookOf } from '../governance/rulebook.js';
import { OutputScanner } from '../governance/scans/output-scanner.js';
import { openTask } from '../governance/task-ids.js';
import { GatewayError } from '../protocol/errors.js';
import { asString } from '../protocol/json.js';
import type { LogLevel, Notification } from '../protocol/messages.js';
import type { ListKind, Topic } from '../upstream/upstream.js';
import type { Services } from './services.js';
import { presentTask } from './tasks.js';

export type Deliver = (notification: Notification) => void;
export type Stop = () => void;

export function watchLists(
  { subscribers }: Services,
  { view }: Caller,
  kinds: readonly ListKind[],
  deliver: Deliver,
): Stop {
  return subscribers.add({
    view,
    onChange: (kind) => {
      if (kinds.includes(kind)) deliver({ method: `notifications/${kind}/list_changed` });
    },
  });
}

export async function watchResource(services: Services, caller: Caller, uri: string, deliver: Deliver): Promise<Stop> {
  const { catalog } = services;
  const target = await catalog.findResource(uri, caller.view);
  const { server, name } = target;
  const mayRead = (part: string): boolean => {
    const { agent } = caller;
    const use = readUse('resource', { ...target, name: part }, services.settings.current);
    const { action } = rulebookOf(agent.workspace).policy.judge(agent, use, caller.client.revision);
    return action === 'allow' || agent.workspace.mode === 'observe';
  };
  if (!mayRead(name)) throw new GatewayError('policy_denied', 'Policy denies this resource, so it cannot be watched.');
  const objection = catalog.objection(target.release);
  if (objection) throw objection;
  return watchServer(services, caller, server, { kind: 'resource', uri: name }, ({ method, params = {} }) => {
    // The update may be of a part of what was subscribed to.
    const updated = asString(params.uri) ?? name;
    if (!mayHear(services, caller, server) || !mayRead(updated)) return;
    deliver({
      method,
      params: { ...params, uri: updated === name ? uri : catalog.exposeUri(server, updated, caller.view) },
    });
  });
}

export async function watchTask(services: Services, caller: Caller, taskId: string, deliver: Deliver): Promise<Stop> {
  const task = openTask(services, caller, taskId);
  // The result stages can take a while, and states must arrive in order.
  let previous = Promise.resolve();
  const relay = ({ method, params }: Notification): void => {
    if (!mayHear(services, caller, task.server, task.release)) return;
    previous = previous
      .then(async () => deliver({ method, params: await presentTask(services, caller, task, { ...params, taskId }) }))
      .catch((err: unknown) =>
        services.telemetry.log.warn({ err, server: task.server }, 'A task notification was not relayed.'),
      );
  };
  return services.router.watch(task.release, caller.peer, { kind: 'task', taskId: task.upstreamId }, relay, task.home);
}

/** What the caller's own legacy connections say outside any call. */
export async function watchOutsideCalls(
  services: Services,
  caller: Caller,
  logLevel: LogLevel | undefined,
  deliver: Deliver,
): Promise<Stop> {
  const scanned = new OutputScanner(caller).notifications(deliver);
  const watches = await Promise.allSettled(
    serversOf(services, caller).map((server) =>
      watchServer(services, caller, server, { kind: 'asides', logLevel }, (notification) => {
        if (mayHear(services, caller, server)) void scanned(notification);
      }),
    ),
  );
  return () => {
    for (const watch of watches) if (watch.status === 'fulfilled') watch.value();
  };
}

/** Passes a client's notification to its own legacy connections. */
export function tellServers(services: Services, caller: Caller, notification: Notification): void {
  for (const server of serversOf(services, caller)) {
    services.router.tell(services.catalog.releaseFor(server, caller.view), caller.peer, notification);
  }
}

export function checkWatchLimit({ settings }: Services, count: number): void {
  const { subscriptions } = settings.current.limits;
  if (count <= subscriptions) return;
  throw new GatewayError(
    'invalid_params',
    `A client may watch at most ${subscriptions} things at once (limits.subscriptions).`,
  );
}

/** Watches the release that the caller uses, and moves on when that becomes another. */
async function watchServer(
  { catalog, router, subscribers, telemetry }: Services,
  caller: Caller,
  server: string,
  topic: Topic,
  deliver: Deliver,
): Promise<Stop> {
  let release = catalog.releaseFor(server, caller.view);
  let watching = Promise.resolve(await router.watch(release, caller.peer, topic, deliver));
  const follow = (): void => {
    const next = catalog.releaseFor(server, caller.view);
    if (next === release) return;
    release = next;
    void watching.then((stop) => stop());
    watching = router.watch(release, caller.peer, topic, deliver).catch((err: unknown) => {
      telemetry.log.warn({ err, server }, 'A subscription could not follow its server to another release.');
      return () => {};
    });
  };
  const stopFollowing = subscribers.add({ view: caller.view, onChange: follow });
  follow();
  return () => {
    stopFollowing();
    void watching.then((stop) => stop());
  };
}

function mayHear(
  { subscribers, catalog, blocks }: Services,
  { view }: Caller,
  server: string,
  release?: string,
): boolean {
  if (!subscribers.sees(view, server) || catalog.objection(release ?? catalog.releaseFor(server, view))) return false;
  return blocks.isEmpty || !blocks.find({ ...view, uses: [{ kind: 'resource', name: '', server }] });
}

function serversOf({ subscribers }: Services, { agent, view }: Caller): string[] {
  return agent.workspace.servers.filter((server) => subscribers.sees(view, server));
}
