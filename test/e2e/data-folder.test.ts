// What docs/reference/security.md says of the data folder.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { openGateway } from '../support/in-process.js';

const keyHash = createHash('sha256').update('key-security').digest('hex');
const operators = { security: { keyHash } };

it('is closed to other users, and its token stops working once an operator has a key', async () => {
  const gateway = await openGateway({ operators: {} });
  onTestFinished(gateway.stop);
  expect(statSync(gateway.dataDir).mode & 0o777).toBe(0o700);
  const token = readFileSync(join(gateway.dataDir, 'operator-token'), 'utf8').trim();
  const status = async () => (await gateway.api('/pending', { token })).status;
  expect(await status()).toBe(200);
  await gateway.reload({ operators });
  expect(await status()).toBe(401);
});

it('holds no secret or token when both come from outside', async () => {
  const gateway = await openGateway({ operators }, { env: { ISTHMUS_SECRET: 'fake-secret-'.repeat(4) } });
  onTestFinished(gateway.stop);
  expect((await gateway.api('/pending', { token: 'key-security' })).status).toBe(200);
  expect(readdirSync(gateway.dataDir).filter((name) => /secret|token/.test(name))).toEqual([]);
});
