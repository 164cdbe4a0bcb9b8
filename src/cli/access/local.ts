// A gateway's own routes, served inside this process. A running gateway learns of any change through the store.
import Fastify from 'fastify';
import type { Operator } from '../../governance/identity/identity.js';
import { registerOperatorRoutes } from '../../operator/index.js';
import type { OperatorFlags } from '../options.js';
import type { Connection, Needs } from './connection.js';
import { hasStore } from './folder.js';
import { localOperatorId } from './operator.js';
import { openServices, openTrial, withStoredAgent } from './services.js';
import { localSettings } from './settings.js';

const OWN_COPIES =
  "This command starts its own copies of the servers, with this shell's variables, and cannot start them all. " +
  'To see them as the running gateway does, pass --url.';

export async function connectLocally(flags: OperatorFlags, needs: Needs): Promise<Connection> {
  const settings = localSettings(flags, needs);
  const hasBadEntry = [...settings.servers.values()].some(({ problem }) => problem);
  if (hasBadEntry && !needs.trial) console.error(OWN_COPIES);
  const isTrial = needs.trial === 'without a store' ? !hasStore(settings) : needs.trial;
  const { services, close } = await (isTrial
    ? openTrial(await withStoredAgent(settings, needs.agent))
    : openServices(settings));
  const token = isTrial ? undefined : (flags.token ?? flags.decideToken);
  // Whoever can read the data folder holds its secret, so no key would prove more.
  const operator = async (): Promise<Operator> => ({ id: localOperatorId(), role: 'admin', agents: [] });
  const identity = token === undefined ? { ...services.identity, operator } : services.identity;

  const app = Fastify({ routerOptions: { maxParamLength: 1_000 } });
  registerOperatorRoutes(app, { ...services, identity }, { baseUrl: () => '', isDraining: () => false });
  await services.catalog.ready();
  return {
    place: settings.dataDir,
    async send(url, payload) {
      const headers = { authorization: `Bearer ${token}`, ...(payload && { 'content-type': 'application/json' }) };
      const answer = await app.inject({
        method: payload ? 'POST' : 'GET',
        url,
        headers,
        payload,
        payloadAsStream: true,
      });
      return { status: answer.statusCode, body: answer.stream() };
    },
    close: () => app.close().then(close),
  };
}
