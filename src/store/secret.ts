import { randomBytes } from 'node:crypto';
import { existsSync, linkSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Settings } from '../config/settings.js';
import { ConfigError } from '../config/source.js';
import type { Logger } from '../telemetry/telemetry.js';
import { writePrivateFile } from '../util/private-file.js';
import { Keyring } from './keys.js';
import type { Database, Keys } from './store.js';

type SecretSettings = Pick<Settings, 'dataDir' | 'secret' | 'previousSecrets'>;

/** The keys, once the database agrees that they are the ones it is written with. */
export async function openKeys(database: Database, settings: SecretSettings, log: Logger): Promise<Keyring> {
  let used = await fingerprints(database);
  const generated = database.dialect === 'sqlite' ? generatedSecret(settings, used.length === 0) : undefined;
  const secret = settings.secret || generated;
  if (!secret) {
    throw new ConfigError(
      `This database was written with a secret that is not in ${settings.dataDir}. ` +
        'Set ISTHMUS_SECRET to it, or restore the file named "secret".',
    );
  }
  // Setting a secret where one was generated is a rotation.
  const superseded = generated && generated !== secret ? [generated] : [];
  if (superseded.length > 0) {
    log.warn(
      'The data folder\'s file "secret" is still valid. Move its value to previousSecrets, and delete the file.',
    );
  }
  const keys = new Keyring(secret, [...settings.previousSecrets, ...superseded]);
  const own = keys.mac('fingerprint', '');
  const isKnown = (fingerprint: string): boolean => keys.verifyMac('fingerprint', '', fingerprint);

  for (;;) {
    const latest = used.at(-1);
    if (latest !== undefined && !isKnown(latest)) {
      throw new ConfigError(
        'This database is written with a different secret. Give every gateway the same ISTHMUS_SECRET; ' +
          'to rotate it, list the old one under previousSecrets.',
      );
    }
    if (used.includes(own)) break;
    // Of processes that race for a generation, one wins, and the others check again.
    await database.run('INSERT INTO store_secrets VALUES (?, ?) ON CONFLICT DO NOTHING', [used.length + 1, own]);
    used = await fingerprints(database);
  }
  if (!used.every(isKnown)) {
    log.warn('An earlier secret of this database is not under previousSecrets, so its ledger rows will not verify.');
  }
  return keys;
}

/** False once another gateway has begun to write with a secret that this one was not given. */
export async function knowsLatestSecret(database: Database, keys: Keys): Promise<boolean> {
  const latest = (await fingerprints(database)).at(-1);
  return latest === undefined || keys.verifyMac('fingerprint', '', latest);
}

/** Oldest first, with a generation's place kept even if its row was deleted. */
async function fingerprints(database: Database): Promise<string[]> {
  const rows = await database.all<{ generation: number; fingerprint: string }>('SELECT * FROM store_secrets');
  const used: string[] = [];
  for (const row of rows) used[row.generation - 1] = row.fingerprint;
  return used;
}

function generatedSecret({ dataDir, secret }: SecretSettings, isNewDatabase: boolean): string | undefined {
  const path = join(dataDir, 'secret');
  if (!secret && isNewDatabase) createOnce(path, `${randomBytes(32).toString('base64url')}\n`);
  return existsSync(path) ? readFileSync(path, 'utf8').trim() : undefined;
}

/** Gateways that start together all keep the first one's file. */
function createOnce(path: string, content: string): void {
  try {
    writePrivateFile(path, content, linkSync);
  } catch (error) {
    if (!existsSync(path)) throw error;
  }
}
