import { hash } from 'node:crypto';
import { readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { readOperatorToken } from '../../../src/governance/identity/operator-token.js';
import { bearer, identityFor, temporaryFolder } from './setup.js';

const [OLD, NEW, HASHED, OPERATOR] = ['old', 'new', 'hashed', 'operator'].map((name) => `fake-${name}-key-0123456789`);
const document = {
  workspaces: { red: {} },
  agents: {
    ci: { keys: [OLD, NEW], groups: ['builders'], workspace: 'red' },
    batch: { keyHash: hash('sha256', HASHED), spiffeId: 'spiffe://example.org/batch' },
  },
  operators: { security: { key: OPERATOR, workspace: 'red', agents: ['ci'], slackUserId: 'U123' } },
};
const unauthenticated = { code: 'unauthenticated', headers: { 'www-authenticate': expect.stringMatching(/^Bearer /) } };

describe('agents', () => {
  it('are the same by any of their keys, with no promise', async () => {
    const { identity } = await identityFor(document);
    const agent = identity.agent(bearer(OLD));
    expect(agent).toMatchObject({ id: 'ci', groups: ['builders'], workspace: { name: 'red' } });
    for (const scheme of ['bearer ', 'BEARER ', 'Bearer   ']) {
      expect(identity.agent({ authorization: scheme + NEW })).toEqual({ ...agent, credential: expect.any(String) });
    }
    expect(identity.named('ci')).toEqual({ ...agent, credential: expect.any(String) });
    expect(identity.agent(bearer(HASHED))).toMatchObject({ id: 'batch' });
  });

  it('are refused with any other header, which is never repeated back', async () => {
    const { identity } = await identityFor(document);
    for (const authorization of [undefined, '', OLD, `Basic ${OLD}`, 'Bearer ', `Bearer ${OPERATOR}`]) {
      await expect(identity.agent({ authorization })).rejects.toMatchObject(unauthenticated);
    }
    await expect(identity.agent(bearer(hash('sha256', HASHED)))).rejects.toMatchObject(unauthenticated);
    const refusesQuietly = fc.asyncProperty(fc.string({ minLength: 12 }), async (key) => {
      const refusal = { ...unauthenticated, message: expect.not.stringContaining(key) };
      await expect(identity.agent(bearer(key))).rejects.toMatchObject(refusal);
    });
    await fc.assert(refusesQuietly, { seed: 1 });
  });

  it('are named by a certificate, unless the request has a key', async () => {
    const { identity } = await identityFor(document);
    const spiffeId = 'spiffe://example.org/batch';
    expect(identity.agent({ spiffeId })).toMatchObject({ id: 'batch' });
    expect(identity.agent({ spiffeId, ...bearer(OLD) })).toMatchObject({ id: 'ci' });
    await expect(identity.agent({ spiffeId, ...bearer('wrong') })).rejects.toMatchObject(unauthenticated);
    await expect(identity.agent({ spiffeId: `${spiffeId}/x` })).rejects.toThrow('No agent has the SPIFFE id');
  });

  it('are anonymous, whatever they send, only while none is configured', async () => {
    const { identity, reload } = await identityFor({});
    expect(identity.agent(bearer('anything'))).toBe(identity.agent({}));
    expect(identity.named()).toMatchObject({ id: 'anonymous', workspace: { name: 'default' } });
    expect(() => identity.named('ci')).toThrow('No agent is called "ci"');
    expect(identity.resourceMetadata()).toBeUndefined();
    reload(document);
    await expect(identity.agent({})).rejects.toMatchObject(unauthenticated);
    expect(() => identity.named()).toThrow('--agent with one of: ci, batch');
    expect(() => identity.named('anonymous')).toThrow('No agent is called');
  });

  it('are replaced by a reload, which withdraws a key at once', async () => {
    const { identity, reload } = await identityFor(document);
    const before = identity.agent(bearer(NEW));
    reload({ agents: { ci: { key: NEW } } });
    expect(identity.agent(bearer(NEW))).not.toBe(before);
    expect(identity.agent(bearer(NEW))).toMatchObject({ id: 'ci', workspace: { name: 'default' } });
    await expect(identity.agent(bearer(OLD))).rejects.toMatchObject(unauthenticated);
  });
});

describe('operators', () => {
  it("are known by key or Slack id, and never by an agent's proof", async () => {
    const { identity, dataDir } = await identityFor(document);
    const operator = await identity.operator(bearer(OPERATOR));
    expect(operator).toEqual({ id: 'security', role: 'admin', workspaces: ['red'], agents: ['ci'] });
    expect(identity.slackOperator('U123')).toBe(operator);
    expect(identity.slackOperator('U999')).toBeUndefined();
    await expect(identity.operator(bearer(OLD))).rejects.toMatchObject({ code: 'forbidden' });
    await expect(identity.operator({ spiffeId: 'spiffe://example.org/batch' })).rejects.toMatchObject(unauthenticated);
    expect(readOperatorToken(dataDir)).toBeUndefined();
  });

  it('need a generated, private token while no key is configured', async () => {
    const { identity, dataDir, reload } = await identityFor({ operators: { chat: { slackUserId: 'U123' } } });
    const token = readOperatorToken(dataDir);
    expect(token).toMatch(/^[\w-]{43}$/);
    expect(statSync(join(dataDir, 'operator-token')).mode & 0o777).toBe(0o600);
    expect(readdirSync(dataDir).filter((name) => name.startsWith('operator-token'))).toHaveLength(1);
    await expect(identity.operator({})).rejects.toThrow('operator-token');

    const second = await identityFor({}, dataDir);
    for (const each of [identity, second.identity]) {
      expect(await each.operator(bearer(token))).toEqual({ id: 'operator-token', role: 'admin', agents: [] });
    }
    reload(document);
    await expect(identity.operator(bearer(token))).rejects.toMatchObject(unauthenticated);
  });

  it('get a token when a reload removes the last key', async () => {
    const { dataDir, reload } = await identityFor(document);
    reload({});
    expect(readOperatorToken(dataDir)).toHaveLength(43);
  });

  it('are not left open by an empty token file', async () => {
    const dataDir = temporaryFolder();
    writeFileSync(join(dataDir, 'operator-token'), '\n');
    await expect(identityFor({}, dataDir)).rejects.toThrow('is empty. Delete it');
  });
});
