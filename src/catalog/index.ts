import { releaseKey, releasesOf, serverIdOf } from '../config/releases.js';
import type { Settings } from '../config/settings.js';
import { GatewayError } from '../protocol/errors.js';
import type { JsonObject } from '../protocol/json.js';
import type { VersionReport } from '../upstream/upstream.js';
import type {
  Approval,
  Catalog,
  CatalogChange,
  Collection,
  InstructionsFilter,
  Listed,
  ServerDiff,
  ServerReport,
  ServerTools,
  Sight,
  Target,
  Tool,
  View,
} from './catalog.js';

import { type Part, partOf } from './collections.js';
import { settlesWithin } from './deadlines.js';
import { registerGauges } from './gauges.js';
import { releaseNumbered } from './pins/history.js';
import { PINS_TOPIC, PinMonitor } from './pins/monitor.js';
import { releaseDiff } from './release-diff.js';
import { itemProblems, reportOf } from './report.js';
import type { CatalogServices } from './services.js';
import type { ListCache } from './sync/list-cache.js';
import { ServerCatalog } from './sync/server-catalog.js';
import { capabilitiesOf } from './views/approved.js';
import { mergeCapabilities, mergeInstructions } from './views/describe.js';
import { Directory } from './views/directory.js';
import { NameResolver } from './views/name-resolver.js';
import { quote } from './views/names.js';
import { mapResultUris } from './views/uris.js';

export type { CatalogServices };

/** Longer than the probe of a silent stdio server. */
const READY_WAIT = 15_000;

/** Loads the pins and starts the first syncs, without waiting for those. */
export async function openCatalog(services: CatalogServices): Promise<Catalog> {
  const catalog = new LiveCatalog(services);
  await catalog.open();
  return catalog;
}

class LiveCatalog implements Catalog {
  private readonly directory: Directory;
  private readonly resolver: NameResolver;
  private readonly listeners: ((change: CatalogChange) => void)[] = [];
  private readonly firstSyncs = new WeakMap<ServerCatalog, Promise<unknown>>();
  private closed = false;

  constructor(private readonly services: CatalogServices) {
    this.directory = new Directory(services);
    this.resolver = new NameResolver(this.directory, services.settings);
  }

  async open(): Promise<void> {
    const { settings, upstreams, store } = this.services;
    const { catalogs } = this.directory;
    upstreams.attach({
      checkOrigin: async (release, origin) => this.exactly(release).checkOrigin(origin),
      programPins: async (release) => this.exactly(release).programPins(),
      checkConnection: async (release, link) => this.exactly(release).checkConnection(link),
      listChanged: (release, kind, link) => catalogs.get(release)?.listChanged(kind, link),
      mayHaveChanged: (release) => catalogs.get(release)?.mayHaveChanged(),
      ended: (release) => this.remove(release),
    });
    store.bus.subscribe(PINS_TOPIC, (server) => {
      for (const catalog of catalogs.values()) if (catalog.settings.id === server) this.reloadPins(catalog);
    });
    store.bus.onGap(() => {
      for (const catalog of catalogs.values()) this.reloadPins(catalog);
    });
    settings.onChange((next, previous) => this.reconfigure(next, previous));

    registerGauges(this.services, (release) => this.catalogOf(release));

    this.addServers(settings.current);
    await Promise.all([...catalogs.values()].map((catalog) => this.load(catalog)));
  }

  async list(collection: Collection, view: View): Promise<{ items: readonly Listed[]; ttlMs: number }> {
    const ttlMs = await this.freshen(partOf(collection), view);
    return { items: this.directory.merged(collection, view), ttlMs };
  }

  async toolsByServer(view: View): Promise<ServerTools[]> {
    const { maxTtl } = this.services.settings.current.caching;
    await Promise.all(this.cachesOf('definitions', view).flatMap((cache) => cache.beforeSearch(maxTtl) ?? []));
    return this.directory.scope(view).catalogs.map((catalog) => this.directory.serverView(catalog, view).tools());
  }

  async describe(
    view: View,
    mayShow?: InstructionsFilter,
  ): Promise<{ capabilities: JsonObject; instructions?: string; ttlMs: number }> {
    let ttlMs = await this.freshen('definitions', view);
    const described = this.directory.scope(view).catalogs.map(async (catalog) => {
      const serverView = this.directory.serverView(catalog, view);
      const { listing } = catalog.listSources.ownOf(view.agent).definitions;
      ttlMs = Math.min(ttlMs, listing?.description.ttlMs ?? ttlMs);
      const capabilities = capabilitiesOf(catalog, view.agent);
      const text = serverView.instructions();
      const instructions = text && (!mayShow || (await mayShow(catalog.settings.id, text))) ? text : undefined;
      return {
        slug: catalog.settings.slug,
        capabilities,
        instructions,
        hasApps: serverView.hasApps(),
      };
    });
    const servers = await Promise.all(described);
    return { capabilities: mergeCapabilities(servers), instructions: mergeInstructions(servers), ttlMs };
  }

  findTool(name: string, view: View): Promise<Tool> {
    return this.resolver.find('tools', name, view) as Promise<Tool>;
  }

  findBareTool(name: string, view: View): Promise<Tool> {
    return this.resolver.findBare(name, view) as Promise<Tool>;
  }

  peekBareTools(name: string, view: View): Listed[] {
    return this.resolver.peekBare(name, view);
  }

  peekTool(name: string, view: View): Tool | undefined {
    return this.resolver.peek('tools', name, view) as Tool | undefined;
  }

  serverOf(collection: 'tools' | 'prompts', name: string, view: View): string | undefined {
    return this.resolver.serverOf(collection, name, view);
  }

  findPrompt(name: string, view: View): Promise<Target> {
    return this.resolver.find('prompts', name, view);
  }

  findResource(uri: string, view: View): Promise<Target> {
    return this.resolver.findResource(uri, view);
  }

  releaseFor(server: string, view: View): string {
    return this.directory.serving(server, view)?.settings.release.key ?? server;
  }

  numberOf(release: string): number | undefined {
    return this.directory.catalogs.get(release)?.pins.number;
  }

  objection(release: string): GatewayError | undefined {
    const pins = this.directory.find(release)?.pins;
    if (!pins?.isStaged) return pins?.objection;
    // Only a question or a task from before its approval was withdrawn can still lead to such a candidate.
    const { id: server } = pins.server;
    const message = `The release of server ${server} that began this call is no longer approved. Start the call again.`;
    return new GatewayError('MCP_SERVER_QUARANTINED', message, { data: { server }, unsent: true });
  }

  checkApp({ release, name }: Target, result: JsonObject): Promise<void> {
    return this.exactly(release).checkApp(name, result);
  }

  capabilitiesOf(release: string): JsonObject {
    const catalog = this.directory.find(release);
    return (catalog && capabilitiesOf(catalog)) ?? {};
  }

  exposeUri(server: string, uri: string, view: View): string {
    const catalog = this.directory.serving(server, view);
    return catalog ? this.directory.serverView(catalog, view).exposeUri(uri) : uri;
  }

  exposeResult(server: string, result: JsonObject, view: View): JsonObject {
    if (view.only !== undefined || !this.directory.serving(server, view)?.settings.prefix) return result;
    return mapResultUris(result, (uri) => this.exposeUri(server, uri, view));
  }

  loginChanged(server: string, agent: string | undefined): void {
    if (this.closed) return;
    for (const catalog of this.directory.catalogs.values())
      if (catalog.settings.id === server) catalog.loginChanged(agent);
  }

  awaitingLogin(view: View): string[] {
    const lacksLogin = ({ loginPerAgent, listSources }: ServerCatalog): boolean =>
      loginPerAgent && listSources.ownOf(view.agent).definitions.failure?.code === 'login_required';
    return this.directory
      .scope(view)
      .catalogs.filter(lacksLogin)
      .map(({ settings }) => settings.id);
  }

  onChange(listener: (change: CatalogChange) => void): void {
    this.listeners.push(listener);
  }

  async ready(release?: string): Promise<void> {
    const catalogs = release === undefined ? [...this.directory.catalogs.values()] : [this.catalogOf(release)];
    await Promise.all(catalogs.map((catalog) => this.firstSyncs.get(catalog)));
  }

  report(release: string, sight: Sight = {}): ServerReport {
    return reportOf(this.catalogOf(release), this.directory, this.services.settings.current, sight);
  }

  async sync(release: string): Promise<ServerReport> {
    await (await this.whenComparable(release)).sync();
    return this.report(release);
  }

  versions(release: string): Promise<VersionReport | undefined> {
    return this.catalogOf(release).upstream.versions();
  }

  diff(release: string, sight: Sight = {}): ServerDiff {
    return releaseDiff(this.catalogOf(release), this.catalogOf(serverIdOf(release)), sight);
  }

  async approve(release: string, digest: string, operator: string): Promise<Approval> {
    return (await this.whenComparable(release)).approve(digest, operator);
  }

  async withdraw(release: string, operator: string, number?: number): Promise<void> {
    const { pins, settings } = this.catalogOf(release);
    if (number === undefined) return pins.withdraw(operator);
    const { launch, address } = await releaseNumbered(this.services.store, settings, number);
    const key = releaseKey(settings.id, launch);
    const inUse = this.directory.catalogs.get(key)?.pins;
    // As a candidate, it is not noted as the release that ran last.
    const other = {
      ...settings,
      release: { key, launch, address },
      candidate: { agents: [], shadow: [] },
      problem: undefined,
    };
    await (inUse ?? new PinMonitor(other, this.services, () => {})).withdraw(operator);
  }

  async close(): Promise<void> {
    this.closed = true;
    await Promise.all([...this.directory.catalogs.values()].map((catalog) => catalog.close()));
  }

  /** Resolves to how long the lists may then be reused. */
  private async freshen(part: Part, view: View): Promise<number> {
    const { maxTtl } = this.services.settings.current.caching;
    const caches = this.cachesOf(part, view);
    await Promise.all(caches.map((cache) => cache.beforeList(maxTtl)));
    for (const cache of caches) cache.announced.clear();
    return caches.reduce((ttlMs, cache) => Math.min(ttlMs, cache.remaining(maxTtl)), maxTtl);
  }

  private cachesOf(part: Part, view: View): ListCache[] {
    const catalogs = this.directory.scope(view).catalogs.filter(({ pins }) => !pins.halted);
    return catalogs.flatMap((catalog) => catalog.listSources.cachesFor(view.agent, part));
  }

  private catalogOf(release: string): ServerCatalog {
    const catalog = this.directory.find(release);
    if (catalog) return catalog;
    const id = quote(serverIdOf(release));
    throw new GatewayError('not_found', `There is no server ${id}. "isthmus servers list" names them.`);
  }

  /** For a connection, which no other release's pins may judge. */
  private exactly(release: string): ServerCatalog {
    const catalog = this.directory.catalogs.get(release);
    if (catalog) return catalog;
    const message = `Server ${serverIdOf(release)} is being stopped. Try again.`;
    throw new GatewayError('upstream_unavailable', message, { unsent: true });
  }

  /** Resolves once a candidate has pins to start from. */
  private async whenComparable(release: string): Promise<ServerCatalog> {
    const catalog = this.catalogOf(release);
    if (catalog.settings.candidate) await this.firstSyncs.get(this.catalogOf(catalog.settings.id));
    return catalog;
  }

  private addServers(settings: Settings): void {
    for (const [key, server] of releasesOf(settings)) {
      if (this.directory.catalogs.has(key)) continue;
      const catalog: ServerCatalog = new ServerCatalog(server, this.services, (change) => {
        // Nobody is shown the lists of a candidate that has never been approved.
        if (catalog.pins.isStaged && catalog.pins.record.awaits !== 'reapproval') return;
        for (const listener of this.listeners) listener(change);
      });
      this.directory.catalogs.set(key, catalog);
      const started = this.start(catalog).then(() => this.warnOfProblems(catalog));
      this.firstSyncs.set(catalog, settlesWithin(this.services.clock, READY_WAIT, started));
    }
    this.directory.settingsChanged();
  }

  private async start(catalog: ServerCatalog): Promise<void> {
    const running = catalog.settings.candidate && this.directory.find(catalog.settings.id);
    if (running) {
      // A failure of the store shows in the sync.
      await this.load(catalog).catch(() => {});
      if (catalog.pins.isStaged) await this.firstSyncs.get(running);
    }
    await catalog.start();
  }

  /** The running release first, so that it is the one that gets the pins stored before there were releases. */
  private async load({ settings, pins }: ServerCatalog): Promise<void> {
    if (settings.candidate) await this.directory.find(settings.id)?.pins.loaded();
    await pins.loaded();
  }

  private remove(release: string): void {
    void this.directory.catalogs.get(release)?.close();
    this.directory.catalogs.delete(release);
  }

  private warnOfProblems(catalog: ServerCatalog): void {
    const { id: server } = catalog.settings;
    const { workspaces } = this.services.settings.current;
    const workspace = [...workspaces.values()].find(({ servers }) => servers.includes(server))?.name;
    if (this.closed || workspace === undefined || catalog.loginPerAgent || catalog.settings.candidate) return;
    for (const problem of itemProblems(catalog, this.directory, { agent: '', workspace, apps: true })) {
      this.services.telemetry.log.warn({ server }, problem);
    }
  }

  private reconfigure(next: Settings, previous: Settings): void {
    if (this.closed) return;
    const { catalogs } = this.directory;
    const before = new Map(catalogs);
    const releases = releasesOf(next);
    for (const [key, catalog] of catalogs) {
      const server = releases.get(key);
      if (server) catalog.configure(server);
      else if (!this.services.upstreams.get(key)) this.remove(key);
    }
    this.addServers(next);
    for (const catalog of new Map([...before, ...catalogs]).values()) {
      const { id } = catalog.settings;
      if (listSettingsOf(next, id) !== listSettingsOf(previous, id)) catalog.announce();
    }
  }

  private reloadPins(catalog: ServerCatalog): void {
    if (this.closed) return;
    catalog.pins.reload().catch((error) => {
      this.services.telemetry.log.error(
        { server: catalog.settings.id, err: error },
        'The pins could not be read again.',
      );
      this.services.clock.after(1000, () => this.reloadPins(catalog));
    });
  }
}

function listSettingsOf({ servers, workspaces }: Settings, server: string): string {
  const holders = [...workspaces.values()].filter((workspace) => workspace.servers.includes(server));
  const terms = holders.map(({ name, mode, scans, extensions }) => [name, mode, scans, extensions]);
  return JSON.stringify([servers.get(server), terms]);
}
