// The routes of an agent's life: listed, added, given a new key, revoked. A limited operator's reach ends with their
// workspaces.
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { z } from 'zod';
import type { Services } from '../../gateway/services.js';
import { operatorOf, workspacesOf } from '../access.js';
import type { AgentKey, AgentView, NamedAgent, PeopleNames } from '../api.js';
import { read, span, text } from '../input.js';
import { type ById, jsonOf } from '../routes.js';
import { addAgent, expiry, revokeAgent, rotateKey } from './keys.js';
import { listAgents, namesOfPeople } from './list.js';
import { peopleAt, restorePerson, revokePerson } from './people.js';

const NAME_RULE = 'must be up to 128 letters, digits and _ . @ + -, and start with a letter or digit';
const word = text.max(256);
export const ADD = z.strictObject({
  name: z
    .string()
    .regex(/^[\p{L}\p{N}][\p{L}\p{N}_.@+-]{0,127}$/u, NAME_RULE)
    .refine((name) => name !== 'isthmus' && name !== 'anonymous', "is the gateway's own: choose another"),
  workspace: word.optional(),
  groups: z.array(word).max(100).optional(),
  toolset: word.optional(),
  operator: word.optional(),
  expires: expiry.optional(),
  confirm: z.boolean().optional(),
});
export const ROTATE = z.strictObject({ expires: expiry.optional(), grace: span(30).optional() });
export const REASON = z.strictObject({ reason: text.max(1000).optional() });
export const QUERY = z.strictObject({ workspace: text.optional() });
const PATH = z.object({ id: text });

export function registerAgents(app: FastifyInstance, services: Services): void {
  /** Starts from what the store says now, since another replica may have just changed it. */
  async function begin<Shape extends z.ZodRawShape>(request: FastifyRequest, shape: z.ZodObject<Shape>) {
    await services.identity.stored.refresh();
    return { operator: await operatorOf(services, request), body: read(shape, jsonOf(request.body || '{}', services)) };
  }
  const nameOf = (request: FastifyRequest): string => read(PATH, request.params).id;

  app.get('/admin/agents', async (request): Promise<AgentView[]> => {
    const operator = await operatorOf(services, request);
    return listAgents(services, workspacesOf(operator, read(QUERY, request.query).workspace));
  });

  app.get('/admin/people', async (request): Promise<PeopleNames> => {
    return namesOfPeople(services, await operatorOf(services, request));
  });

  app.post('/admin/agents', async (request): Promise<AgentKey> => {
    const { operator, body } = await begin(request, ADD);
    return addAgent(services, operator, body);
  });

  app.post<ById>('/admin/agents/:id/rotate', async (request): Promise<AgentKey> => {
    const { operator, body } = await begin(request, ROTATE);
    return rotateKey(services, operator, nameOf(request), body);
  });

  app.post<ById>('/admin/agents/:id/revoke', async (request): Promise<NamedAgent> => {
    const { operator, body } = await begin(request, REASON);
    const typed = nameOf(request);
    const isPerson = !services.identity.members().has(typed) && /[@#]/.test(typed);
    const name = await (isPerson ? revokePerson : revokeAgent)(services, operator, typed, body.reason);
    // An agent that is named by someone's address is theirs, and they may have a token beside its key.
    const isAlsoPerson = !isPerson && !operator.workspaces && (await peopleAt(services, operator, typed)).length > 0;
    if (isAlsoPerson) await revokePerson(services, operator, typed, body.reason);
    await services.identity.settled();
    return { name };
  });

  app.post<ById>('/admin/agents/:id/restore', async (request): Promise<NamedAgent> => {
    const { operator, body } = await begin(request, REASON);
    return { name: await restorePerson(services, operator, nameOf(request), body.reason) };
  });
}
