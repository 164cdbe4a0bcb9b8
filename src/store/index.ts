import type { Settings } from '../config/settings.js';
import { ConfigError } from '../config/source.js';
import type { Logger } from '../telemetry/telemetry.js';
import { storeUnavailable } from './failure.js';
import { Keyring } from './keys.js';
import { PostgresBus } from './postgres/bus.js';
import { PostgresDatabase } from './postgres/database.js';
import { openKeys } from './secret.js';
import { SqliteBus } from './sqlite/bus.js';
import { SqliteDatabase } from './sqlite/database.js';
import type { Keys, Store, StoreAccess } from './store.js';

export type StoreSettings = Pick<Settings, 'dataDir' | 'database' | 'secret' | 'previousSecrets'>;

export async function openStore(settings: StoreSettings, log: Logger): Promise<Store> {
  if (settings.database && !settings.secret) {
    throw new ConfigError(
      'PostgreSQL needs ISTHMUS_SECRET, the same on every replica, since each must verify what the others sign. ' +
        'Use the one that this database was written with. For a new database, make one with: openssl rand -base64 32',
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
    const { dataDir, database: url } = settings;
    const access = (): StoreAccess => ({
      dataDir,
      database: url,
      secret: keys.secret,
      previousSecrets: keys.previousSecrets,
    });
    return { database, keys, bus, access, close: () => bus.close().finally(() => database.close()) };
  } catch (error) {
    await database.close();
    throw error;
  }
}

/** A store that is open elsewhere in this process, with connections of its own and no bus. */
export async function openToRead(
  access: StoreAccess,
): Promise<{ database: PostgresDatabase | SqliteDatabase; keys: Keys }> {
  try {
    const database = access.database
      ? await PostgresDatabase.openToRead(access.database)
      : SqliteDatabase.openToRead(access.dataDir);
    return { database, keys: new Keyring(access.secret, access.previousSecrets) };
  } catch (error) {
    throw storeUnavailable(error);
  }
}
