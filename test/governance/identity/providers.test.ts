// Each recipe of docs/reference/identity-providers.md, against a local issuer with that provider's paths and claims.
import { createPrivateKey, createPublicKey } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { SignJWT } from 'jose';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { MODERN, rawClient } from '../../support/clients.js';
import { openGateway, ROOT } from '../../support/in-process.js';
import { signingKey } from '../../support/issuer.js';

const PUBLIC = 'https://mcp.example';
const MCP = `${PUBLIC}/mcp`;
const MAIL = 'dev@corp.example';
const APP = 'APPLICATION_ID';
const OPENID = '/.well-known/openid-configuration';
const ENTRA = { aud: APP, ver: '2.0', tid: 'TENANT_ID', oid: 'object-id' };
const ENTRA_USER = { ...ENTRA, sub: 'pairwise', name: 'Dev One', preferred_username: MAIL };
const KEYCLOAK = { typ: 'Bearer', aud: [MCP, 'account'], azp: 'client', scope: 'profile email mcp' };

const PROVIDERS = {
  'Entra ID': {
    metadata: `/TENANT_ID/v2.0${OPENID}`,
    person: { ...ENTRA_USER, azp: 'client', azpacr: '0', scp: 'mcp', groups: ['staff'] },
    shown: `Dev One (${MAIL})`,
    application: { ...ENTRA, sub: 'object-id', azp: 'daemon', azpacr: '1', roles: ['Mcp.Agent'] },
    viewer: { roles: ['Mcp.Viewer'] },
    idToken: { ...ENTRA_USER, roles: ['Mcp.Agent', 'Mcp.Admin'] },
  },
  Okta: {
    metadata: '/oauth2/SERVER_ID/.well-known/oauth-authorization-server',
    person: { ver: 1, aud: MCP, sub: MAIL, cid: '0oa1', uid: '00u1', scp: ['openid', 'mcp'], teams: ['staff'] },
    shown: MAIL,
    application: { ver: 1, aud: MCP, sub: '0oa2', cid: '0oa2', scp: ['mcp'] },
    viewer: { teams: ['Everyone', 'mcp-viewers'] },
    idToken: { ver: 1, aud: MCP, sub: '00u1', amr: ['pwd'], idp: '00o1', at_hash: 'hash', teams: ['mcp-admins'] },
  },
  Auth0: {
    metadata: OPENID,
    person: {
      aud: [MCP, 'https://corp.auth0.com/userinfo'],
      sub: 'auth0|123',
      azp: 'client',
      scope: 'openid mcp',
      [`${PUBLIC}/groups`]: ['staff'],
      [`${PUBLIC}/name`]: 'Dev One',
    },
    shown: 'Dev One',
    application: { aud: MCP, sub: 'daemon@clients', azp: 'daemon', gty: 'client-credentials', scope: 'mcp' },
    viewer: { permissions: ['mcp', 'mcp:view'] },
    idToken: { aud: MCP, sub: 'auth0|123', nonce: 'nonce', sid: 'session', email: MAIL },
  },
  Keycloak: {
    metadata: `/realms/corp${OPENID}`,
    person: { ...KEYCLOAK, sub: 'uuid-1', name: 'Dev One', preferred_username: 'dev', email: MAIL, groups: ['staff'] },
    shown: `Dev One (${MAIL})`,
    application: { ...KEYCLOAK, sub: 'uuid-2', client_id: 'daemon', preferred_username: 'service-account-daemon' },
    viewer: { realm_access: { roles: ['offline_access', 'mcp-viewer'] } },
    idToken: { typ: 'ID', aud: ['client', MCP], azp: 'client', sub: 'uuid-1', sid: 'session' },
  },
};
const DENY_STAFF = { rules: [{ name: 'no-staff', tool: 'pay', when: '"staff" in agent.groups', action: 'deny' }] };

const manual = readFileSync(join(ROOT, 'docs/reference/identity-providers.md'), 'utf8');
const jwk = signingKey();
const privateKey = createPrivateKey({ key: jwk, format: 'jwk' });
let server, origin, gateway, oauth, documents;

/** Puts a provider's recipe in force, with the local issuer's address in place of the provider's. */
async function use(provider, more = {}, rest = { policy: DENY_STAFF }) {
  const recipe = parse(/```yaml\n(.*?)```/s.exec(manual.split(`\n## ${provider}\n`)[1])[1]).oauth;
  oauth = { ...recipe, issuer: recipe.issuer.replace(/^https:\/\/[^/]+/, origin), ...more };
  const metadata = { issuer: oauth.issuer, jwks_uri: `${origin}/keys` };
  documents = {
    [PROVIDERS[provider].metadata]: metadata,
    // Like Entra ID's, this key names no algorithm.
    '/keys': { keys: [{ ...createPublicKey(privateKey).export({ format: 'jwk' }), kid: jwk.kid, use: 'sig' }] },
  };
  expect(await gateway.reload({ publicUrl: PUBLIC, oauth, toolsets: { all: { tools: ['*'] } }, ...rest })).toBe(true);
}
const sign = (claims, typ = 'JWT') =>
  new SignJWT({ iss: oauth.issuer, ...claims })
    .setProtectedHeader({ alg: 'RS256', kid: jwk.kid, typ })
    .setExpirationTime('10m')
    .sign(privateKey);
const client = (key, path = '') => rawClient(gateway.mcp + path, { revision: MODERN, key });
/** `ok`, or else the refusal. */
async function tried(claims, { path, typ } = {}) {
  const { status, error } = await client(await sign(claims, typ), path).send('tools/list');
  return status === 200 ? 'ok' : `${status} ${error.message}`;
}

beforeAll(async () => {
  server = createServer(({ url }, response) =>
    response.writeHead(documents[url] ? 200 : 404).end(JSON.stringify(documents[url] ?? {})),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  origin = `http://127.0.0.1:${server.address().port}`;
  gateway = await openGateway({});
});
afterAll(async () => {
  await gateway.stop();
  server.close().closeAllConnections();
});

describe.each(Object.entries(PROVIDERS))('%s', (provider, { person, shown, application, viewer, idToken }) => {
  beforeAll(() => use(provider));

  it('lets a person in, under their name and with their groups, and an application too', async () => {
    expect([await tried(person), await tried(application)]).toEqual(['ok', 'ok']);
    expect((await gateway.api('/admin/people')).body[`oauth:${oauth.issuer}#${person.sub}`]).toBe(shown);
    const headers = {
      'x-clavenar-decision-contract': 'clavenar.decision/v1',
      'x-clavenar-idempotency-id': crypto.randomUUID(),
    };
    expect((await client(await sign(person)).call('pay', {}, { headers })).text).toContain('no-staff');
  });

  it('makes an operator by a claim, and nobody else', async () => {
    const whoami = async (claims) => gateway.api('/admin/whoami', { token: await sign(claims) });
    expect((await whoami({ ...person, ...viewer })).body.role).toBe('viewer');
    expect([(await whoami(person)).status, (await whoami(idToken)).status]).toEqual([403, 401]);
  });

  it('refuses an ID token with the right audience', async () => {
    expect(await tried(idToken)).toMatch(/^401 The token is an ID token/);
  });
});

describe('Entra ID’s own cases', () => {
  const { person, application, idToken } = PROVIDERS['Entra ID'];

  it.each([
    [`api://${APP}/mcp`, 'mcp', /^ok/],
    ['mcp', `api://${APP}/mcp`, /^ok/],
    [`api://${APP}/.default`, 'anything', /^ok/],
    [`api://${APP}/mcp`, 'mcp.read', /^403 .*lacks the scope/],
    ['mcp', 'api://another/mcp', /^403 .*lacks the scope/],
  ])('the scope %s meets a token with %s', async (scope, scp, answer) => {
    await use('Entra ID', { scopes: [scope] });
    expect(await tried({ ...person, scp })).toMatch(answer);
  });

  it('an application needs a role that the settings name, and a role does not replace a person’s scope', async () => {
    await use('Entra ID');
    expect(await tried({ ...application, roles: ['Other'] })).toMatch(/^403 .*"Mcp.Agent"/);
    expect(await tried({ ...person, scp: 'other', roles: ['Mcp.Agent'] })).toMatch(/^403/);
  });

  it('too many groups are refused only where a rule reads them', async () => {
    const overages = [{ _claim_names: { groups: 'src1' }, _claim_sources: { src1: {} } }, { hasgroups: true }];
    const all = () => Promise.all(overages.map((overage) => tried({ ...person, groups: undefined, ...overage })));
    for (const rules of [{ policy: DENY_STAFF }, { globalRules: DENY_STAFF.rules }]) {
      await use('Entra ID', {}, rules);
      for (const answer of await all()) expect(answer).toMatch(/^403 .*too many groups.*no-staff/);
    }
    await use('Entra ID', {}, {});
    expect(await all()).toEqual(['ok', 'ok']);
  });

  it('a version 1 token is told by its issuer', async () => {
    expect(await tried({ ...person, iss: 'https://sts.windows.net/TENANT_ID/' })).toContain('"iss" is "https://sts');
  });

  it('clients can be sent to another address, and ID tokens accepted', async () => {
    const authorizationServer = `${origin}/TENANT_ID/oauth21/2026-08`;
    await use('Entra ID', { authorizationServer, acceptIdTokens: true });
    const { body } = await gateway.api('/.well-known/oauth-protected-resource/mcp');
    expect([body.authorization_servers, await tried(idToken)]).toEqual([[authorizationServer], 'ok']);
  });
});

describe('with the default audience', () => {
  const { person } = PROVIDERS.Auth0;
  beforeAll(() => use('Auth0'));

  it('a token in the profile of RFC 9068 works', async () => {
    expect(await tried({ ...person, azp: undefined, client_id: 'client' }, { typ: 'at+jwt' })).toBe('ok');
  });

  it.each(['/mcp', '/mcp/crm', '/mcp/toolsets/all', '/sse'])(
    'a 401 on %s leads to metadata that names it',
    async (path) => {
      const { headers } = await gateway.api(`${path}?x=1`, { token: null });
      const [, metadata] = /resource_metadata="https:\/\/mcp.example(.*?)"/.exec(headers.get('www-authenticate'));
      expect((await gateway.api(metadata)).body.resource).toBe(PUBLIC + path);
    },
  );

  it('a token for a narrower endpoint works there alone, and one for /mcp works there too', async () => {
    const path = '/toolsets/all';
    const narrow = { ...person, aud: MCP + path };
    expect([await tried(narrow, { path }), await tried(person, { path })]).toEqual(['ok', 'ok']);
    expect(await tried(narrow)).toMatch(/^401 .*audience/);
  });
});
