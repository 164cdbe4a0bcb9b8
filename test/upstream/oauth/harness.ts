import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { decodeJwt } from 'jose';
import { expect, onTestFinished } from 'vitest';
import { resolveSettings } from '../../../src/config/index.js';
import { openStore } from '../../../src/store/index.js';
import { SealedLogins } from '../../../src/store/logins.js';
import { createLogger } from '../../../src/telemetry/index.js';
import { logIn } from '../../../src/upstream/oauth/flows.js';
import { createCredentials } from '../../../src/upstream/oauth/index.js';
import { accountOf } from '../../../src/upstream/oauth/login.js';
import { machineClient, signingKey, startIssuer } from '../../support/issuer.js';
import { startProtectedServer } from './protected-server.js';

const log = createLogger('silent');
/** One for all issuers, since making it takes longer than most tests. */
const key = signingKey();
const SECRET = 'fake-client-secret';
export const ROBOT = { grant: 'client_credentials', clientId: 'robot', clientSecret: SECRET };
export const claimsOf = (header) => decodeJwt(header.slice('Bearer '.length));
export const times = (count, work) => Promise.all(Array.from({ length: count }, (_, index) => work(index)));

export async function newIssuer() {
  const issuer = await startIssuer({
    scopes: ['mcp', 'write'],
    key,
    clients: [machineClient('robot', { client_secret: SECRET })],
  });
  onTestFinished(issuer.close);
  return issuer;
}

export async function start(oauth = {}, { tls, ca, database } = {}) {
  const issuer = await newIssuer();
  const remote = await startProtectedServer(issuer.url, tls);
  const dataDir = mkdtempSync(join(tmpdir(), 'isthmus-logins-'));
  onTestFinished(() => remote.close().then(() => rmSync(dataDir, { recursive: true })));
  const settings = resolveSettings(
    { database, secret: 'fake-secret-'.repeat(4), mcpServers: { crm: { url: remote.url, oauth, ca } } },
    { dataDir, env: {} },
  );
  const server = settings.servers.get('crm');

  /** A connection of its own to the store, as another process has. */
  async function replica() {
    const store = await openStore(settings, log);
    onTestFinished(() => store.close());
    const logins = new SealedLogins(store);
    const credentials = createCredentials({ logins, log });
    return {
      store,
      logins,
      credentials,
      header: (agent) => credentials.authorization(server, agent),
      refused: (sent, status = 401, agent = undefined) => {
        const challenge = remote.challenge(status === 403 ? 'insufficient_scope' : undefined);
        return credentials.renew(server, agent, { sent, status, challenge });
      },
    };
  }
  const [gateway, cli] = [await replica(), await replica()];

  async function login(person, { agent, reset, alter = (_url) => {} } = {}) {
    const before = await gateway.header(agent).catch(() => undefined);
    async function show(url) {
      const redirect = await issuer.signIn(url, person);
      await alter(redirect);
      await fetch(redirect);
    }
    await logIn(accountOf(server, agent), { logins: cli.logins, reset, show });
    await expect.poll(() => gateway.header(agent)).not.toBe(before);
    return gateway.header(agent);
  }
  return { issuer, remote, server, dataDir, replica, login, ...gateway };
}
