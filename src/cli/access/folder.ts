import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { defaultDataDir, withHome } from '../../config/paths.js';
import type { Settings } from '../../config/settings.js';
import type { LocalFlags } from '../options.js';

/** The data folder as far as it is known without a settings file. */
export function dataFolder({ dataDir = process.env.ISTHMUS_DATA_DIR }: LocalFlags): string {
  return dataDir ? resolve(withHome(dataDir)) : defaultDataDir(process.env);
}

export function hasStore({ database, dataDir }: Settings): boolean {
  return database !== undefined || existsSync(join(dataDir, 'isthmus.db'));
}
