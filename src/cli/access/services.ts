// A gateway's services without its sockets.
import { type Assembly, assemble } from '../../assemble.js';
import { createLiveSettings } from '../../config/index.js';
import type { Settings } from '../../config/settings.js';
import { readAgent, resolveStored } from '../../governance/identity/stored-agents.js';
import { openStore } from '../../store/index.js';
import { SealedLogins } from '../../store/logins.js';
import { createLogger } from '../../telemetry/index.js';
import type { LoginStore } from '../../upstream/oauth/index.js';
import { scratchFolder } from '../scratch.js';
import { hasStore } from './folder.js';

/** A command says itself what went wrong. */
const log = createLogger('error');

export function openServices(settings: Settings, logins?: LoginStore): Promise<Assembly> {
  const baseUrl = (): string => settings.publicUrl ?? `http://127.0.0.1:${settings.port}`;
  return assemble(createLiveSettings(settings), { log, baseUrl, logins });
}

/** On a scratch store, so that trying settings out pins nothing and alerts nobody. Only logins are the real ones. */
export async function openTrial(settings: Settings): Promise<Assembly> {
  const real = hasStore(settings) ? loginsOnDemand(settings) : undefined;
  try {
    const scratch = {
      ...settings,
      dataDir: scratchFolder(),
      realDataDir: settings.dataDir,
      database: undefined,
      alerts: {},
    };
    const assembly = await openServices(scratch, real);
    return { ...assembly, close: () => assembly.close().finally(() => real?.close()) };
  } catch (error) {
    await real?.close();
    throw error;
  }
}

/** A trial's store has no agents, so one that was added to the real store is put among those of the file. */
export async function withStoredAgent(settings: Settings, name: string | undefined): Promise<Settings> {
  if (name === undefined || settings.agents.has(name) || !hasStore(settings)) return settings;
  // A trial in CI may name a database that is out of its reach. Its answer then says that the agent is unknown.
  const store = await openStore(settings, log).catch(() => undefined);
  const row = store && (await readAgent(store, name).finally(() => store.close()));
  if (!row) return settings;
  return { ...settings, agents: new Map(settings.agents).set(name, resolveStored(row, settings)) };
}

/** The real store is opened only if a server turns out to need a login. A trial is too short to follow its changes. */
function loginsOnDemand(settings: Settings): LoginStore & { close(): Promise<void> } {
  let store: ReturnType<typeof openStore> | undefined;
  let logins: Promise<SealedLogins> | undefined;
  const open = (): Promise<SealedLogins> => {
    store ??= openStore(settings, log);
    logins ??= store.then((opened) => new SealedLogins(opened));
    return logins;
  };
  return {
    read: async (key) => (await open()).read(key),
    write: async (owner, login) => (await open()).write(owner, login),
    exclusively: async (key, work) => (await open()).exclusively(key, work),
    announce: async (owner) => (await open()).announce(owner),
    onChange: () => {},
    onAnnounce: () => {},
    close: async () => (await store?.catch(() => undefined))?.close(),
  };
}
