// The token that guards the operator routes until an operator's key is configured.
import { randomBytes } from 'node:crypto';
import { linkSync, mkdirSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../protocol/errors.js';
import type { Store } from '../../store/store.js';
import type { Logger } from '../../telemetry/telemetry.js';
import { writePrivateFile } from '../../util/private-file.js';

const FILE = 'operator-token';

export function operatorTokenFile(dataDir: string): string {
  return join(dataDir, FILE);
}

/** Undefined if no gateway has generated one in this folder. */
export function readOperatorToken(dataDir: string): string | undefined {
  try {
    return readFileSync(operatorTokenFile(dataDir), 'utf8').trim() || undefined;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw error;
  }
}

export function ensureOperatorToken(dataDir: string, store: Store, log: Logger): string {
  if (store.database.dialect === 'sqlite') return readOperatorToken(dataDir) ?? generate(dataDir);
  // Replicas share a secret but no folder, and theirs may be read-only.
  const token = store.keys.mac(FILE, FILE);
  try {
    publish(dataDir, token, renameSync);
  } catch (error) {
    log.warn(`The operator token was not written (${messageOf(error)}). Give an operator a key under "operators".`);
  }
  return token;
}

function generate(dataDir: string): string {
  try {
    // A link fails if the name is taken, so gateways that start together all keep the first one's token.
    publish(dataDir, randomBytes(32).toString('base64url'), linkSync);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  }
  const token = readOperatorToken(dataDir);
  if (!token) throw new Error(`${operatorTokenFile(dataDir)} is empty. Delete it, and a new token will be generated.`);
  return token;
}

function publish(dataDir: string, token: string, place: (draft: string, path: string) => void): void {
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  writePrivateFile(operatorTokenFile(dataDir), `${token}\n`, place);
}
