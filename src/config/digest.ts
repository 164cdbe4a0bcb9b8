import { scryptSync } from 'node:crypto';
import { digestOfText } from '../protocol/digest.js';
import { canonicalJson, type Json } from '../protocol/json.js';
import type { Settings } from './settings.js';

type Resolved = Omit<Settings, 'digest' | 'warnings'> & Partial<Settings>;
type PerReplica = 'file' | 'digest' | 'warnings' | 'host' | 'port' | 'advertiseUrl' | 'dataDir';

/** Replicas of one deployment differ in where they listen and keep their files, which is no change of the settings. */
export function sharedByReplicas(settings: Resolved): Omit<Settings, PerReplica> {
  const { file, digest, warnings, host, port, advertiseUrl, dataDir, ...shared } = settings;
  return shared;
}

/**
 * Any text in the settings may be a secret, and the digest goes into the ledger. So it is salted with the gateway's
 * secret where one is set, and slow, which leaves no quick way to test guesses against it.
 */
export function digestOfSettings(settings: Resolved): string {
  const shared = sharedByReplicas(settings);
  const plain: Json = JSON.parse(JSON.stringify(shared, (_key, value) => (value instanceof Map ? [...value] : value)));
  return digestOfText(scryptSync(canonicalJson(plain), settings.secret ?? 'isthmus', 32, { N: 4096 }).toString('hex'));
}
