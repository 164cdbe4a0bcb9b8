import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { createLiveSettings, resolveSettings } from '../../../src/config/index.js';
import { openIdentity } from '../../../src/governance/identity/index.js';
import { openLedger } from '../../../src/ledger/index.js';
import { openStore } from '../../../src/store/index.js';
import { createLogger } from '../../../src/telemetry/index.js';
import { SYSTEM_CLOCK } from '../../../src/util/clock.js';

export const BASE = 'https://gateway.example';
const log = createLogger('silent');
export const bearer = (key) => ({ authorization: `Bearer ${key}` });

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'isthmus-identity-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export async function identityFor(document, dataDir = temporaryFolder()) {
  const resolve = (given) => resolveSettings(given, { dataDir, env: {} });
  const settings = createLiveSettings(resolve(document));
  const store = await openStore(settings.current, log);
  const ledger = await openLedger(store, log);
  onTestFinished(() => ledger.close().then(() => store.close()));
  const identity = await openIdentity({ settings, clock: SYSTEM_CLOCK, store, ledger, log, baseUrl: () => BASE });
  onTestFinished(() => identity.close());
  return { identity, dataDir, reload: (next) => settings.replace(resolve(next)) };
}
