// The tools as models meet them: what they cost, and what a search finds. Nothing is called or recorded.

import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import { definitionFor, findTools } from '../../gateway/search.js';
import type { Services } from '../../gateway/services.js';
import { Caller, UNKNOWN_CLIENT } from '../../governance/caller.js';
import type { Operator } from '../../governance/identity/identity.js';
import { DEFAULT_FOUND, MAX_QUERY } from '../../governance/own-tools.js';
import { toolsetWarnings } from '../../governance/toolsets.js';
import { GatewayError } from '../../protocol/errors.js';
import { MODERN } from '../../protocol/revisions.js';
import { MOST_FOUND } from '../../search/index.js';
import { DAY } from '../../util/clock.js';
import { isOver, operatorOf, workspacesOf } from '../access.js';
import type { FoundTools, ToolReport } from '../api.js';
import { pageSize, read, since, text, timeText } from '../input.js';
import { trialAgent } from '../policy.js';
import { whileConnected } from '../routes.js';
import { reportTools } from './report.js';
import { tokensOf } from './tokens.js';

const name = text.max(1024);
const WHO = z.strictObject({ agent: name, workspace: name, toolset: name }).partial();
export const REPORT = WHO.extend({ since: since.optional() });
export const SEARCH = WHO.extend({ query: text.max(MAX_QUERY), limit: pageSize(MOST_FOUND).optional() });

export function registerTools(app: FastifyInstance, services: Services): void {
  const { catalog, identity, ledger, settings } = services;

  app.get('/admin/tools', async (request, reply): Promise<ToolReport> => {
    const operator = await operatorOf(services, request);
    const { since = Date.now() - 7 * DAY, ...who } = read(REPORT, request.query);
    const chosen = (who.agent ?? who.toolset) === undefined ? undefined : callerFor(services, operator, who);
    const workspaces = workspacesOf(operator, chosen?.view.workspace ?? who.workspace);
    const callers = chosen
      ? [chosen]
      : (workspaces ?? [...settings.current.workspaces.keys()])
          .filter((workspace) => workspace === who.workspace || settings.current.workspaces.has(workspace))
          .map((workspace) => callerFor(services, operator, { workspace }));
    const counts = await ledger.countTools({ agent: who.agent, workspaces, since }, whileConnected(reply));
    const tables = await reportTools(services, callers, chosen, counts);
    // Toolsets belong to no workspace, and their names and globs may speak of another's servers.
    const isOverAll = operator.workspaces === undefined;
    const members = [...identity.members().values()].filter(({ workspace }) => isOver(operator, workspace));
    return {
      since: timeText(since),
      ...tables,
      toolsets: tables.toolsets.filter(({ tools }) => isOverAll || tools > 0),
      agents: members.map(({ name }) => name),
      warnings: [...agentWarnings(services, who), ...(isOverAll ? toolsetWarnings(settings.current, catalog) : [])],
    };
  });

  app.get('/admin/tools/search', async (request): Promise<FoundTools> => {
    const operator = await operatorOf(services, request);
    const { query, limit = DEFAULT_FOUND, ...who } = read(SEARCH, request.query);
    const caller = callerFor(services, operator, who);
    const tools = (await findTools(services, caller, query, limit)).map((tool) => definitionFor(caller, tool));
    const { agent, workspace } = caller.view;
    return { agent, workspace, tools, tokens: tokensOf(tools), warnings: agentWarnings(services, who) };
  });
}

function callerFor(services: Services, operator: Operator, { toolset, ...who }: z.output<typeof WHO>): Caller {
  if (toolset !== undefined && !services.settings.current.toolsets.has(toolset)) {
    throw new GatewayError('not_found', 'The settings have no toolset of this name.');
  }
  const agent = trialAgent(services, operator, who);
  return new Caller({ current: () => agent }, agent, { toolset }, { ...UNKNOWN_CLIENT, revision: MODERN });
}

/** An agent that a token names is in no list, so an unknown name is no error. */
function agentWarnings({ identity }: Services, { agent }: z.output<typeof WHO>): string[] {
  if (agent === undefined || identity.members().has(agent) || (agent === 'anonymous' && identity.isAnonymous()))
    return [];
  return [
    `No agent is named ${agent}. This is what its workspace gives an agent with no groups or settings of its own.`,
  ];
}
