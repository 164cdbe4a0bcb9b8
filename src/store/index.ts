import type { Settings } from '../config/settings.js';
import { ConfigError } from '../config/source.js';
import type { Logger } from '../telemetry/telemetry.js';
import { PostgresBus } from './postgres/bus.js';
import { PostgresDatabase } from './postgres/database.js';
import { openKeys } from './secret.js';
import { SqliteBus } from './sqlite/bus.js';
import { SqliteDatabase } from './sqlite/database.js';
import type { Store } from './store.js';

export type StoreSettings = Pick<Settings, 'dataDir' | 'database' | 'secret' | 'previousSecrets'>;

export async function openStore(settings: StoreSettings, log: Logger): Promise<Store> {
  if (settings.database && !settings.secret) {
    throw new ConfigError(
      'PostgreSQL needs ISTHMUS_SECRET, the same on every replica, since each must verify what the others sign. ' +
        'Make one with: openssl rand -base64 32',
    );
  }
  const database = settings.database
    ? await PostgresDatabase.open(settings.database, log)
    : await SqliteDatabase.open(settings.dataDir);
  try {
    const keys = await openKeys(database, settings, log);
    const bus =
      database.dialect === 'sqlite' ? new SqliteBus(database, keys, log) : new PostgresBus(database, keys, log);
    await bus.start();
    return { database, keys, bus, close: () => bus.close().finally(() => database.close()) };
  } catch (error) {
    await database.close();
    throw error;
  }
}
