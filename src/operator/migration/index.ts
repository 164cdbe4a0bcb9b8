// Where the fleet stands: who calls with which revision, and what is left to move.

import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import type { Services } from '../../gateway/services.js';
import { DAY, HOUR } from '../../util/clock.js';
import { operatorOf, workspacesOf } from '../access.js';
import { namesOfPeople } from '../agents/list.js';
import { namesIn } from '../agents/names.js';
import type { Migration, MigrationServer, PeopleNames, Traffic } from '../api.js';
import { read, since, text, timeText } from '../input.js';
import { daysToSunset, describeServer, serversOf } from '../servers.js';
import { adviceOn, stageOf } from './advice.js';
import { clientOf, usageOf, wouldBreak } from './clients.js';
import { withNames } from './labels.js';
import { productsOf } from './products.js';
import { readCounts, readMatrix, readTraffic, type Scope } from './usage.js';

const WEEK = 7 * DAY;
export const REPORT = z.strictObject({ since, workspace: text }).partial();
export const TRAFFIC = REPORT.extend({ span: z.enum(['minute', 'hour']).default('minute') });

export function registerMigration(app: FastifyInstance, services: Services): void {
  app.get('/admin/migration', async (request): Promise<Migration> => {
    const operator = await operatorOf(services, request);
    const { since = Date.now() - WEEK, workspace } = read(REPORT, request.query);
    const scope = { since, workspaces: workspacesOf(operator, workspace) };
    return report(services, scope, await namesOfPeople(services, operator));
  });

  app.get('/admin/traffic', async (request): Promise<Traffic> => {
    const operator = await operatorOf(services, request);
    const { span, since = Date.now() - (span === 'minute' ? HOUR : WEEK), workspace } = read(TRAFFIC, request.query);
    const scope = { since, workspaces: workspacesOf(operator, workspace) };
    await services.usage.flush();
    const points = await readTraffic(services.store.database, span, scope);
    return { span, since: timeText(since), until: timeText(Date.now()), points };
  });
}

async function report(services: Services, scope: Scope, people: PeopleNames): Promise<Migration> {
  const { database } = services.store;
  await services.usage.flush();
  const [counts, matrix] = await Promise.all([readCounts(database, scope), readMatrix(database, scope)]);
  const usage = usageOf(counts, scope.since);
  const settings = services.settings.current;
  const servers = serversOf(settings, scope.workspaces).map((id): MigrationServer => {
    const { transport, revision = null, health, state, daysToSunset, next } = describeServer(services, id, {});
    return { id, transport, revision, health, state, daysToSunset, next: next && stageOf(next) };
  });
  const found = {
    generatedAt: timeText(Date.now()),
    since: timeText(scope.since),
    sunset: { date: timeText(settings.sseSunset).slice(0, 10), daysLeft: daysToSunset(settings) },
    clients: usage.map((client) => clientOf(client, scope.since)),
    products: productsOf(usage, scope.since),
    servers,
    matrix,
    wouldBreak: wouldBreak(usage),
  };
  const workspaces = [...settings.workspaces.values()].filter(({ name }) => scope.workspaces?.includes(name) ?? true);
  const terms = workspaces.map((workspace) => workspace.terms);
  return { ...found, next: adviceOn(withNames(found, namesIn(people)), terms) };
}
