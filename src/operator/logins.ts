// Logins to servers, for operators: who has one, a link that makes one, and the end of one.
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { z } from 'zod';
import type { Services } from '../gateway/services.js';
import type { Operator } from '../governance/identity/identity.js';
import {
  findAccount,
  findAgent,
  type KnownAgent,
  type LoginName,
  lookUpAgent,
  releaseWithLogin,
} from '../governance/logins/accounts.js';
import { GatewayError } from '../protocol/errors.js';
import type { Account } from '../upstream/oauth/login.js';
import { operatorOf } from './access.js';
import type { LoginLink, LoginStart, Logout, ServerLogins } from './api.js';
import type { Visits } from './connect/visits.js';
import { read, text, timeText } from './input.js';
import { type ById, jsonOf } from './routes.js';
import { reachServer } from './servers.js';
import { isOverLogin } from './sight.js';

export const RELEASE = z.strictObject({ next: z.stringbool() }).partial();
export const LOGOUT = z.strictObject({ agent: text, next: z.boolean() }).partial();
export const LOGIN = LOGOUT.extend({ reset: z.boolean().optional() });
const BY_TOKEN = z.strictObject({ token: text });

export function registerLogins(app: FastifyInstance, services: Services, visits: Visits): void {
  const { settings, logins, loginLinks } = services;

  async function accountFor(operator: Operator, name: LoginName, { agent, workspace }: KnownAgent): Promise<Account> {
    const account = findAccount(settings.current, { ...name, agent });
    if (await isOverLogin(services, operator, name.server, workspace)) return account;
    throw new GatewayError(
      'forbidden',
      'This login belongs to a workspace that is not yours. Ask an operator over it.',
    );
  }

  app.get<ById>('/admin/servers/:id/logins', async (request): Promise<ServerLogins> => {
    const { id: server, operator } = await reachServer(services, request);
    const release = releaseWithLogin(settings.current, { server, ...read(RELEASE, request.query) });
    const views: ServerLogins = [];
    for (const { account, login } of await logins.list(release)) {
      const { agent = null } = account;
      const { workspace, name = null } = await lookUpAgent(services, account.agent);
      if (agent !== null && !(await isOverLogin(services, operator, server, workspace))) continue;
      const { issuer = null, scope = null, grantedScope = scope, loggedInAt, tokens } = login;
      views.push({
        agent,
        name,
        workspace: workspace ?? null,
        issuer,
        scope: grantedScope,
        since: loggedInAt === undefined ? null : timeText(loggedInAt),
        endsAt: tokens?.refresh || tokens?.expiresAt === undefined ? null : timeText(tokens.expiresAt),
      });
    }
    return views;
  });

  app.post<ById>('/admin/servers/:id/login', async (request, reply): Promise<LoginStart> => {
    const { id: server, operator } = await reachServer(services, request);
    const asked = { server, ...read(LOGIN, jsonOf(request.body, services)) };
    const known = await lookUpAgent(services, asked.agent);
    const account = await accountFor(operator, asked, known);
    const { agent, workspace } = known;
    if (agent !== undefined && workspace === undefined && operator.workspaces) {
      throw new GatewayError('not_found', 'No agent that you may see has this name. "isthmus agents list" names them.');
    }
    // Only now, since its message names the agents of every workspace.
    await findAgent(services, agent);
    if (account.oauth.grant === 'client_credentials') {
      const { logInAsClient } = await import('../upstream/oauth/flows.js');
      await logInAsClient(account, logins.savingFor(account, { operator: operator.id, workspace }), asked.reset);
      return { agent: agent ?? null, link: null };
    }
    const link = await loginLinks.for({ ...asked, agent, operator: operator.id, workspace });
    if (!link) throw new GatewayError('invalid_request', 'This gateway serves no HTTP, so it has no page for a link.');
    // The console's browser has just given its proof, and need not give it again.
    if (request.headers.origin !== undefined) await visits.open(reply, { operator });
    return { agent: agent ?? null, link: { url: link.url, token: link.token, expiresAt: timeText(link.expiresAt) } };
  });

  app.get('/admin/login-links/:token', async (request: FastifyRequest): Promise<LoginLink> => {
    const ticket = await loginLinks.read(read(BY_TOKEN, request.params).token);
    const operator = await operatorOf(services, request);
    if (!ticket || ticket.value.operator !== operator.id) {
      throw new GatewayError('not_found', 'You have asked for no such link. Start the login again.');
    }
    // A browser that left for the issuer at the last moment has as long again.
    const endsAt = ticket.expiresAt + (ticket.state === 'taken' ? loginLinks.life : 0);
    return { state: ticket.state !== 'closed' && endsAt <= services.clock.now() ? 'expired' : ticket.state };
  });

  app.post<ById>('/admin/servers/:id/logout', async (request): Promise<Logout> => {
    const { id: server, operator } = await reachServer(services, request);
    const asked = { server, ...read(LOGOUT, jsonOf(request.body, services)) };
    const known = await lookUpAgent(services, asked.agent);
    const account = await accountFor(operator, asked, known);
    return { hadLogin: await logins.logOut(account, { operator: operator.id, workspace: known.workspace }) };
  });
}
