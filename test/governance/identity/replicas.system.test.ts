import { expect, it } from 'vitest';
import { readOperatorToken } from '../../../src/governance/identity/operator-token.js';
import { newPostgresDatabase } from '../../support/database.js';
import { postgresAvailable, postgresTitle } from '../../support/postgres.js';
import { bearer, identityFor } from './setup.js';

it.skipIf(!postgresAvailable)(`operators have the same token on every replica of ${postgresTitle}`, async () => {
  const shared = { database: await newPostgresDatabase(), secret: 'fake-secret-'.repeat(4) };
  const [one, other] = [await identityFor(shared), await identityFor(shared)];
  expect(await other.identity.operator(bearer(readOperatorToken(one.dataDir)))).toHaveProperty('id');
  const elsewhere = await identityFor({
    database: await newPostgresDatabase(),
    secret: 'other-secret-'.repeat(4),
  });
  expect(readOperatorToken(elsewhere.dataDir)).not.toBe(readOperatorToken(one.dataDir));
});
