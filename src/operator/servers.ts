// Each server's state, and the approval of its changes.

import type { FastifyInstance, FastifyRequest } from 'fastify';
import { z } from 'zod';
import type { Sight } from '../catalog/catalog.js';
import type { ServerSettings, Settings } from '../config/settings.js';
import type { Services } from '../gateway/services.js';
import type { Operator } from '../governance/identity/identity.js';
import { GatewayError } from '../protocol/errors.js';
import { memoryOf } from '../upstream/index.js';
import { DAY } from '../util/clock.js';
import { globMatcher } from '../util/glob.js';
import { operatorOf, workspacesOf } from './access.js';
import type { ApprovedServer, Comparison, Server, ServerDiff, ServerVersions } from './api.js';
import { withCallers } from './callers.js';
import { compare } from './comparison.js';
import { read, since, text } from './input.js';
import { type ById, jsonOf } from './routes.js';
import { holdersOf, sightOf } from './sight.js';

export const APPROVAL = z.strictObject({ digest: text });
export const PERIOD = z.strictObject({ since }).partial();
export const WITHDRAWAL = z.strictObject({ release: z.int().positive().optional() });

export function registerServers(app: FastifyInstance, services: Services): void {
  const { catalog, settings } = services;
  const reach = (request: FastifyRequest<ById>): ReturnType<typeof reachServer> => reachServer(services, request);
  const measured = async (id: string, operator: Operator): Promise<Server> => {
    const server = describeServer(services, id, await sightOf(services, operator, id));
    return { ...server, memoryBytes: await memoryOf(server.pids) };
  };
  const reachToDecide: typeof reach = async (request) => {
    const { id, operator } = await reach(request);
    if (!(await sightOf(services, operator, id)).isShared) return { id, operator };
    const message = 'Other workspaces use this server too, so it takes an operator over all of them to approve it.';
    throw new GatewayError('forbidden', message);
  };

  app.get('/admin/servers', async (request): Promise<Server[]> => {
    const operator = await operatorOf(services, request);
    return Promise.all(serversOf(settings.current, operator.workspaces).map((id) => measured(id, operator)));
  });

  app.get('/admin/outdated', async (request): Promise<ServerVersions[]> => {
    const operator = await operatorOf(services, request);
    const ids = serversOf(settings.current, operator.workspaces);
    const reports = await Promise.all(ids.map((id) => catalog.versions(id)));
    return ids.flatMap((id, at) => (reports[at] ? { id, ...reports[at] } : []));
  });

  app.get<ById>('/admin/servers/:id', async (request): Promise<Server> => {
    const { id, operator } = await reach(request);
    return measured(id, operator);
  });

  app.get<ById>('/admin/servers/:id/compare', async (request): Promise<Comparison> => {
    const { id, operator } = await reach(request);
    const release = catalog.numberOf(candidateOf(settings.current, id).release.key);
    const { since = Date.now() - 7 * DAY } = read(PERIOD, request.query);
    await services.shadows.flush();
    return compare(services.ledger, { server: id, since, workspaces: workspacesOf(operator, undefined) }, release);
  });

  for (const role of ['running', 'next'] as const) {
    const path = role === 'next' ? '/admin/servers/:id/next' : '/admin/servers/:id';
    const releaseOf = (id: string): string => (role === 'next' ? candidateOf(settings.current, id).release.key : id);

    app.post<ById>(`${path}/sync`, async (request): Promise<Server> => {
      const { id, operator } = await reach(request);
      await catalog.sync(releaseOf(id));
      return measured(id, operator);
    });

    app.get<ById>(`${path}/diff`, async (request): Promise<ServerDiff> => {
      const { id, operator } = await reach(request);
      // A candidate that has only just been named has not been read yet.
      if (role === 'next') await catalog.ready(releaseOf(id));
      const diff = catalog.diff(releaseOf(id), await sightOf(services, operator, id));
      return withCallers(diff, request.query, operator, services);
    });

    app.post<ById>(`${path}/approve`, async (request): Promise<ApprovedServer> => {
      const { id, operator } = await reachToDecide(request);
      const { digest } = read(APPROVAL, jsonOf(request.body, services));
      const approval = await catalog.approve(releaseOf(id), digest, operator.id);
      return { ...(await measured(id, operator)), approval };
    });

    app.post<ById>(`${path}/withdraw`, async (request): Promise<Server> => {
      const { id, operator } = await reachToDecide(request);
      await catalog.withdraw(releaseOf(id), operator.id, read(WITHDRAWAL, jsonOf(request.body, services)).release);
      return measured(id, operator);
    });
  }
}

export async function reachServer(
  services: Services,
  request: FastifyRequest<ById>,
): Promise<{ id: string; operator: Operator }> {
  const operator = await operatorOf(services, request);
  const { id } = request.params;
  if (serversOf(services.settings.current, operator.workspaces).includes(id)) return { id, operator };
  throw new GatewayError('not_found', 'No server that you may see has this id. "isthmus servers list" names them.');
}

function candidateOf({ servers }: Settings, id: string): ServerSettings {
  const next = servers.get(id)?.next;
  if (next) return next;
  const message = `Server ${id} has no candidate. Name one under "next" in its entry, or see why "isthmus check" leaves it out.`;
  throw new GatewayError('not_found', message);
}

/** The ids of the servers that any of these workspaces holds. Undefined stands for all. */
export function serversOf(settings: Settings, workspaces: readonly string[] | undefined): string[] {
  const ids = [...settings.servers.keys()];
  return workspaces ? ids.filter((id) => holdersOf(settings, id).some((name) => workspaces.includes(name))) : ids;
}

export function describeServer({ catalog, settings }: Services, id: string, sight: Sight): Server {
  const report = catalog.report(id, sight);
  const next = settings.current.servers.get(id)?.next;
  return {
    ...report,
    next: next?.candidate && {
      ...catalog.report(next.release.key, sight),
      ...next.candidate,
      agents: next.candidate.agents.filter((glob) => !sight.isShared || namesOwnAgent(glob, settings.current, sight)),
    },
    workspaces: holdersOf(settings.current, id).filter((name) => sight.workspaces?.includes(name) ?? true),
    mayApprove: !sight.isShared,
    daysToSunset: report.transport === 'sse' ? daysToSunset(settings.current) : null,
    processes: report.pids.length,
  };
}

export function daysToSunset({ sseSunset }: Settings): number {
  return Math.ceil((sseSunset - Date.now()) / DAY);
}

function namesOwnAgent(glob: string, { agents }: Settings, { workspaces }: Sight): boolean {
  const matches = globMatcher([glob]);
  return [...agents.values()].some(({ name, workspace }) => workspaces?.includes(workspace) && matches(name));
}
