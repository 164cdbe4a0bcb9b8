// The package's entry: a whole gateway, from settings to sockets.

import type { AddressInfo } from 'node:net';
import { assemble } from './assemble.js';
import { createLiveSettings, loadSettings, type Overrides, resolveSettings, watchFile } from './config/index.js';
import type { Settings } from './config/settings.js';
import { openEdge } from './downstream/edge.js';
import { registerMcpRoutes } from './downstream/transports/http.js';
import { createHttpServer } from './downstream/transports/http-server.js';
import { type Pipes, serveStdio } from './downstream/transports/stdio.js';
import { countUnread } from './downstream/transports/unread.js';
import type { Services } from './gateway/services.js';
import { type CustomStages, checkCustomStages } from './governance/custom-stages.js';
import { registerOperatorRoutes } from './operator/index.js';
import { recordSettings, reloadSettings, warnOfRules } from './reload.js';
import { isLeftBehind } from './store/copy.js';
import type { Logger } from './telemetry/telemetry.js';
import type { Clock } from './util/clock.js';

export { ConfigError } from './config/index.js';
export type {
  Call,
  CustomStages,
  RequestStage,
  RequestVerdict,
  ResultStage,
  ResultVerdict,
} from './governance/custom-stages.js';
export type { Clock, Pipes, Settings };

export interface GatewayOptions extends Overrides {
  /** What a settings file would hold. Without it, `file` or ISTHMUS_CONFIG is read, and watched for changes. */
  config?: unknown;
  /** A pino logger. The default writes to stderr. */
  log?: Logger;
  /** The time that deadlines and periodic work follow, for a test to move on. The default is the system's. */
  clock?: Clock;
  /** The program's own steps in a call's life. */
  stages?: CustomStages;
}

export interface Gateway {
  readonly settings: Settings;
  /** Starts serving HTTP, and resolves to the base URL. */
  listen(): Promise<string>;
  /** Resolves once every server's first sync has ended or timed out. */
  ready(): Promise<void>;
  /** Serves one client over pipes, until its input ends. */
  serveStdio(pipes: Pipes): Promise<void>;
  /** Reads the settings again. Resolves to false, and logs why, if the old ones stay. */
  reload(): Promise<boolean>;
  /** Lets calls finish within `limits.drain`, then ends every stream and process. */
  close(): Promise<void>;
}

export async function createGateway({
  config,
  log,
  clock,
  stages,
  ...overrides
}: GatewayOptions = {}): Promise<Gateway> {
  checkCustomStages(stages ?? {});
  const read = (): Settings => (config === undefined ? loadSettings(overrides) : resolveSettings(config, overrides));
  const settings = createLiveSettings(read());
  const app = createHttpServer(settings);
  const unread = countUnread(app.server);

  const localUrl = (): string => {
    const { host, port, tls } = settings.current;
    const name = host === '0.0.0.0' || host === '::' ? '127.0.0.1' : host.includes(':') ? `[${host}]` : host;
    return `${tls ? 'https' : 'http'}://${name}:${(app.server.address() as AddressInfo | null)?.port ?? port}`;
  };
  const baseUrl = (): string => settings.current.publicUrl ?? localUrl();

  const assembly = await assemble(settings, { log, clock, stages, baseUrl, servesHttp: () => app.server.listening });
  const { services } = assembly;
  const edge = openEdge(services);
  registerMcpRoutes(app, edge);
  registerOperatorRoutes(app, services, { baseUrl, isDraining: () => edge.inFlight.draining });

  // One at a time, or an older file could win.
  let reloaded = Promise.resolve(true);
  const reload = (): Promise<boolean> => {
    reloaded = reloaded.then(() => reloadSettings(services, read, settings.replace));
    return reloaded;
  };
  const { file } = settings.current;
  const stopWatching = config === undefined && file ? watchFile(file, () => void reload()) : undefined;

  const shutDown = async (): Promise<void> => {
    stopWatching?.();
    assembly.endHolds();
    await Promise.all([edge.inFlight.drain(() => services.router.callsForOthers + unread()), services.router.resign()]);
    await assembly.stopServers();
    await edge.inFlight.awaitEndings();
    edge.sessions.close();
    // The HTTP server would wait for the links that other replicas have opened.
    await services.router.close();
    await app.close();
    await assembly.close();
  };
  let closed: Promise<void> | undefined;
  const close = (): Promise<void> => {
    closed ??= shutDown();
    return closed;
  };

  try {
    await services.identity.stored.checkNames(settings.current);
    await warnOfDataLeftBehind(services);
    await recordSettings(services, settings.current);
    warnOfOpenProxy(services);
  } catch (error) {
    await close();
    throw error;
  }
  void warnOfRules(services);
  services.archiver.startRetention();

  return {
    get settings() {
      return settings.current;
    },
    async listen() {
      await app.listen({ host: settings.current.host, port: settings.current.port });
      await assembly.links.advertise(app.server);
      return localUrl();
    },
    ready: () => services.catalog.ready(),
    serveStdio: (pipes) => serveStdio(edge, pipes),
    reload,
    close,
  };
}

/** Listening on loopback keeps nobody out once a proxy is in front. */
function warnOfOpenProxy({ settings, identity, telemetry: { log } }: Services): void {
  const { publicUrl, allowAnonymous } = settings.current;
  if (!publicUrl || allowAnonymous || !identity.isAnonymous()) return;
  log.warn('Anyone who reaches publicUrl can call tools with no key. Add agents, or set allowAnonymous: false.');
}

async function warnOfDataLeftBehind({ settings, store, telemetry: { log } }: Services): Promise<void> {
  const { database, dataDir } = settings.current;
  // A file that cannot be read may hold data too.
  if (!database || !(await isLeftBehind(dataDir, store.database).catch(() => true))) return;
  log.warn(
    `The data folder ${dataDir} holds a ledger, pins and reviews that are not in PostgreSQL, and are not used. To keep ` +
      'them, stop the gateway and run "isthmus store copy --to URL" with an empty database. Otherwise move isthmus.db away.',
  );
}
