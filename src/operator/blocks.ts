// Blocks as operators set, see and lift them. A limited operator's reach ends with their workspaces.
import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import { hasRole } from '../config/roles.js';
import type { Services } from '../gateway/services.js';
import { type Block, type BlockKey, type BlockKind, covers, titleOf } from '../governance/blocks/block.js';
import { ANONYMOUS } from '../governance/identity/directory.js';
import type { Operator } from '../governance/identity/identity.js';
import { GatewayError } from '../protocol/errors.js';
import { globMatcher } from '../util/glob.js';
import { isOver, operatorOf, workspacesOf } from './access.js';
import { peopleAt } from './agents/people.js';
import type { BlockView, NewBlock } from './api.js';
import { read, span, text, timeText } from './input.js';
import { ROUTE_ROLES } from './route-roles.js';
import { jsonOf } from './routes.js';
import { serversOf } from './servers.js';

const trimmed = (most: number): z.ZodType<string> =>
  z
    .string()
    .trim()
    .max(most, `may have ${most} characters`)
    .overwrite((typed) => typed.toWellFormed())
    .pipe(text);
const TARGET = {
  kind: z.enum(['tool', 'agent', 'server']),
  name: trimmed(1024),
  reason: z.preprocess((typed) => (String(typed).trim() ? typed : undefined), trimmed(1000).nullish()),
  workspace: text.nullish(),
};
export const BLOCK = z.strictObject({ ...TARGET, for: span(365).nullish() });
export const LIFT = z.strictObject(TARGET);

export function registerBlocks(app: FastifyInstance, services: Services): void {
  const { blocks, clock, settings } = services;

  app.get('/admin/blocks', async (request): Promise<BlockView[]> => {
    return blocksFor(services, await operatorOf(services, request));
  });

  app.post('/admin/blocks', async (request): Promise<NewBlock[]> => {
    const operator = await operatorOf(services, request);
    const { kind, reason, workspace: asked, for: length, ...typed } = read(BLOCK, jsonOf(request.body, services));
    const names = await namesMeant(services, operator, kind, typed.name);
    const scopes = workspacesOf(operator, asked ?? undefined) ?? [null];
    if (scopes.length === 0)
      throw new GatewayError('forbidden', 'You are over no workspace, so you can block nothing.');
    if (asked && !settings.current.workspaces.has(asked)) {
      throw new GatewayError('not_found', 'The settings have no workspace of this name.');
    }
    const createdAt = Math.floor(clock.now());
    const terms = {
      reason: reason ?? null,
      operator: operator.id,
      createdAt,
      endsAt: length ? createdAt + length : null,
    };
    const added = names.flatMap((name) => scopes.map((workspace): Block => ({ kind, name, workspace, ...terms })));
    for (const block of added) await blocks.add(block);
    const matches = await Promise.all(added.map((block) => matchesOf(services, block, block.workspace)));
    return added.map((block, index) => ({ ...viewOf(block, operator), matches: matches[index] ?? [] }));
  });

  app.post('/admin/blocks/lift', async (request): Promise<BlockView[]> => {
    const operator = await operatorOf(services, request);
    const { kind, name, reason, workspace } = read(LIFT, jsonOf(request.body, services));
    await blocks.refresh();
    const names = [name, ...(await namesMeant(services, operator, kind, name))];
    const ofKind = (await visibleTo(services, operator)).filter((block) => block.kind === kind);
    const named = ofKind.filter(
      (block) => names.includes(block.name) && (workspace === undefined || workspace === block.workspace),
    );
    if (named.length === 0) throw notBlocked({ kind, name, workspace: null }, ofKind);
    const lifted = named.filter((block) => mayLift(operator, block));
    if (lifted.length === 0) {
      throw new GatewayError(
        'forbidden',
        'This block holds in every workspace. An operator over all of them can lift it.',
      );
    }
    for (const block of lifted) await blocks.lift(block, operator.id, reason ?? undefined);
    return lifted.map((block) => viewOf(block, operator));
  });
}

/** Someone who signs in by OAuth is shown by their mail address, but known by an id. An agent may have that name too. */
async function namesMeant(services: Services, operator: Operator, kind: BlockKind, name: string): Promise<string[]> {
  const ids = kind === 'agent' ? (await peopleAt(services, operator, name)).map(({ id }) => id) : [];
  return ids.length === 0 || services.identity.members().has(name) ? [name, ...ids] : ids;
}

export async function blocksFor(services: Services, operator: Operator): Promise<BlockView[]> {
  return (await visibleTo(services, operator)).map((block) => viewOf(block, operator));
}

/** A block over all workspaces may name another's tool or agent, so a limited operator sees it only if it meets theirs. */
async function visibleTo(services: Services, operator: Operator): Promise<Block[]> {
  const { workspaces } = operator;
  const isVisible = async (block: Block): Promise<boolean> => {
    if (block.workspace !== null) return isOver(operator, block.workspace);
    if (!workspaces || block.name === '*') return true;
    return (await Promise.all(workspaces.map((name) => matchesOf(services, block, name)))).flat().length > 0;
  };
  const blocks = services.blocks.inForce();
  const visible = await Promise.all(blocks.map(isVisible));
  return blocks.filter((_, index) => visible[index]);
}

function mayLift(operator: Operator, { workspace }: Block): boolean {
  if (!hasRole(operator, ROUTE_ROLES['POST /admin/blocks/lift'])) return false;
  return workspace === null ? operator.workspaces === undefined : isOver(operator, workspace);
}

function viewOf(block: Block, operator: Operator): BlockView {
  const { createdAt, endsAt } = block;
  const times = { createdAt: timeText(createdAt), endsAt: endsAt === null ? null : timeText(endsAt) };
  return { ...block, ...times, mayLift: mayLift(operator, block) };
}

/** The names known today that a block covers, in one workspace or in all. */
async function matchesOf(
  { catalog, settings, identity }: Services,
  block: BlockKey,
  workspace: string | null,
): Promise<string[]> {
  const { current } = settings;
  const matches = globMatcher([block.name]);
  if (block.kind === 'agent') {
    const people = await (/[*?]/.test(block.name) ? identity.people.all() : identity.people.find(block.name, ''));
    const anonymous = identity.isAnonymous() ? [{ name: ANONYMOUS, workspace: 'default' }] : [];
    const agents = [
      ...identity.members().values(),
      ...people.map(({ id, workspace }) => ({ name: id, workspace })),
      ...anonymous,
    ];
    return agents
      .flatMap((agent) => ((workspace ?? agent.workspace) === agent.workspace ? agent.name : []))
      .filter(matches);
  }
  const servers = serversOf(current, workspace === null ? undefined : [workspace]);
  if (block.kind === 'server') return servers.filter(matches);
  const tools = servers.flatMap((server) =>
    catalog.report(server).tools.map(({ canonical }) => ({ kind: 'tool' as const, name: canonical, server })),
  );
  const anyone = { agent: '', workspace: block.workspace ?? '' };
  return tools.filter((use) => covers(block, { ...anyone, uses: [use] }, current)).map(({ name }) => name);
}

function notBlocked(wanted: BlockKey, others: Block[]): GatewayError {
  const wider = others.find(({ name }) => name !== wanted.name && globMatcher([name])(wanted.name));
  const hint = wider ? `The block on "${wider.name}" covers it: lift that one.` : '"isthmus blocks" lists them.';
  return new GatewayError('not_found', `There is no block on the ${titleOf(wanted)}. ${hint}`);
}
