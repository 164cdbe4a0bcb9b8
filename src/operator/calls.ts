// Calls over HTTP: the search for them, the trace of one, and their counts by tool.

import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import type { Services } from '../gateway/services.js';
import { DAY } from '../util/clock.js';
import { operatorOf, workspacesOf } from './access.js';
import { withAgentId } from './agents/people.js';
import type { CallPage, CallTrace, ToolCounts } from './api.js';
import { CSV_TYPE, csvOfCalls } from './csv.js';
import { criteriaOf, DEFAULT_PAGE, FILTERS, FORMAT } from './filters.js';
import { read, since, timeText } from './input.js';
import { type ById, whileConnected } from './routes.js';
import { Traces } from './traces.js';

export const CALLS = z.strictObject({ ...FILTERS, format: FORMAT }).partial();
const { agent, workspace, server, tool, until } = FILTERS;
export const COUNTS = z
  .strictObject({ agent, workspace, server, tool, since, until, by: z.enum(['tool', 'agent']) })
  .partial();

export function registerCalls(app: FastifyInstance, services: Services): void {
  const { ledger } = services;
  const traces = new Traces(services);

  app.get('/admin/calls', async (request, reply): Promise<CallPage | string> => {
    const operator = await operatorOf(services, request);
    const query = await withAgentId(services, operator, read(CALLS, request.query));
    const { format, workspace, limit = DEFAULT_PAGE, ...search } = query;
    const filter = { ...criteriaOf(search), limit, workspaces: workspacesOf(operator, workspace) };
    const page = await ledger.calls(filter, whileConnected(reply));
    if (format !== 'csv') return page;
    reply.type(CSV_TYPE);
    return csvOfCalls(page.calls);
  });

  app.get<ById>('/admin/calls/:id', async (request): Promise<CallTrace> => {
    return traces.read(request.params.id, await operatorOf(services, request));
  });

  app.get('/admin/tool-counts', async (request, reply): Promise<ToolCounts> => {
    const operator = await operatorOf(services, request);
    const query = await withAgentId(services, operator, read(COUNTS, request.query));
    const { by, workspace, since = Date.now() - DAY, ...named } = query;
    const filter = { ...named, since, byAgent: by === 'agent', workspaces: workspacesOf(operator, workspace) };
    return { since: timeText(since), tools: await ledger.countTools(filter, whileConnected(reply)) };
  });
}
