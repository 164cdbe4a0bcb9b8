// The rules in force, and what they would say to a call. For that, nothing is sent, spent or recorded.

import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import type { View } from '../catalog/catalog.js';
import type { WorkspaceSettings } from '../config/settings.js';
import type { Services } from '../gateway/services.js';
import { blockMessage } from '../governance/blocks/block.js';
import { ANONYMOUS } from '../governance/identity/directory.js';
import type { Agent, Operator } from '../governance/identity/identity.js';
import { OAUTH_ID_PREFIX } from '../governance/identity/index.js';
import { hourOf } from '../governance/policy/match-counts.js';
import { readUse, toolUse, type Use, unlistedToolUse } from '../governance/policy/use.js';
import { ruleWarnings } from '../governance/policy/warnings.js';
import { rulebookOf } from '../governance/rulebook.js';
import { GatewayError } from '../protocol/errors.js';
import { isObject, type JsonObject } from '../protocol/json.js';
import { MODERN, REVISIONS } from '../protocol/revisions.js';
import { DAY } from '../util/clock.js';
import { isOver, operatorOf, workspacesOf } from './access.js';
import { withAgentId } from './agents/people.js';
import type { PolicyAnswer, PolicyInForce, PolicyQuestion, WorkspacePolicy } from './api.js';
import { read, since, text, timeText } from './input.js';
import { jsonOf } from './routes.js';

const name = text.max(1024);
export const QUESTION = z.strictObject({
  kind: z.enum(['tool', 'prompt', 'resource']).optional(),
  tool: name,
  arguments: z.custom<JsonObject>(isObject, 'must be an object').optional(),
  agent: name.optional(),
  workspace: name.optional(),
  groups: z.array(name).optional(),
  revision: z.enum(REVISIONS).optional(),
});

const NO_GROUPS = "A person's groups come with each token, and this trial assumed none. Name them to try their rules.";
export const PERIOD = z.strictObject({ since: since.optional() });

export function registerPolicy(app: FastifyInstance, services: Services): void {
  app.get('/admin/policy', async (request): Promise<PolicyInForce> => {
    const operator = await operatorOf(services, request);
    const from = hourOf(read(PERIOD, request.query).since ?? Math.floor(services.clock.now()) - 7 * DAY);
    const { current } = services.settings;
    const own = [...current.workspaces.values()].filter((workspace) => isOver(operator, workspace.name));
    return {
      since: timeText(from),
      workspaces: await Promise.all(own.map((workspace) => policyOf(services, workspace, from))),
      warnings: operator.workspaces ? [] : [...current.warnings, ...ruleWarnings(current, services.catalog)],
    };
  });

  app.post('/admin/policy/test', async (request): Promise<PolicyAnswer> => {
    const operator = await operatorOf(services, request);
    const question = await withAgentId(services, operator, read(QUESTION, jsonOf(request.body, services)));
    const agent = trialAgent(services, operator, question);
    const { name: workspace, mode } = agent.workspace;

    const use = await useOf(services, question, { agent: agent.id, workspace, apps: true });
    const judgement = rulebookOf(agent.workspace).policy.judge(agent, use, question.revision ?? MODERN);
    const block = services.blocks.find({ agent: agent.id, workspace, uses: [use] });
    const blocked = block && blockMessage(block);
    const note = noteOn(services, question, agent);
    const asked = { tool: use.name, server: use.server ?? null, agent: agent.id, workspace };
    return { ...judgement, ...asked, mode, blocked, note };
  });
}

/** What the trial had to assume of its agent. */
function noteOn(
  { identity }: Services,
  question: PolicyQuestion,
  { id, groups, workspace }: Agent,
): string | undefined {
  if (id.startsWith(OAUTH_ID_PREFIX)) return groups.length === 0 ? NO_GROUPS : undefined;
  const isKnown = identity.members().has(id) || (id === ANONYMOUS && identity.members().size === 0);
  if (isKnown || question.workspace !== undefined) return undefined;
  return `No agent is named ${id}, so this trial assumed the workspace ${workspace.name}. Name an agent or a workspace.`;
}

async function policyOf(
  { matchCounts, identity }: Services,
  workspace: WorkspaceSettings,
  from: number,
): Promise<WorkspacePolicy> {
  const { name, mode, policy } = workspace;
  const counts = await matchCounts.read(workspace, from);
  const rules = policy.rules.map((rule, index) => {
    const count = counts[index];
    return { ...rule, matches: count?.matches ?? 0, lastMatchedAt: count ? timeText(count.lastMatchedAt) : null };
  });
  const agents = [...identity.members().values()].flatMap((agent) => (agent.workspace === name ? agent.name : []));
  const { digest } = rulebookOf(workspace).policy;
  return { name, mode, default: policy.default, reads: policy.reads ?? 'allow', digest, agents, rules };
}

async function useOf({ catalog, settings }: Services, question: PolicyQuestion, view: View): Promise<Use> {
  const { kind = 'tool', tool: name, arguments: args = {} } = question;
  if (kind !== 'tool') {
    const found = kind === 'prompt' ? catalog.findPrompt(name, view) : catalog.findResource(name, view);
    const target = await found.catch(() => undefined);
    return target ? readUse(kind, target, settings.current, args) : { kind, name, args, annotations: {} };
  }
  const { items } = await catalog.list('tools', view);
  const known = catalog.peekTool(name, view) ?? items.find(({ canonical }) => canonical === name);
  return known ? toolUse(known, args) : unlistedToolUse(name, args);
}

/** The agent that an operator asks about, which need not exist. */
export function trialAgent(
  { settings, identity }: Services,
  operator: Operator,
  question: Pick<PolicyQuestion, 'agent' | 'workspace' | 'groups'>,
): Agent {
  const { agent: id = 'anonymous' } = question;
  const configured = identity.members().get(id)?.settings;
  const name = configured?.workspace ?? question.workspace ?? operator.workspaces?.[0] ?? 'default';
  workspacesOf(operator, name);
  if (configured && (question.groups?.length || (question.workspace ?? name) !== name)) {
    throw new GatewayError(
      'invalid_request',
      `The settings put this agent in the workspace ${name}, and give it its groups. Name no others.`,
    );
  }
  const workspace = settings.current.workspaces.get(name);
  if (!workspace) throw new GatewayError('not_found', 'The settings have no workspace of this name.');
  const { groups = [], terms = workspace.terms } = { ...question, ...configured };
  return { id, workspace, groups, terms, credential: 'trial' };
}
