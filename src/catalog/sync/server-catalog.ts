// One release of a server as the catalog follows it: what it announces, what an operator asks of it, and who is told.
import type { ServerSettings } from '../../config/settings.js';
import { GatewayError } from '../../protocol/errors.js';
import type { JsonObject } from '../../protocol/json.js';
import type { Link, ListKind, Origin, ProgramPins, Upstream } from '../../upstream/upstream.js';
import { LIST_KINDS } from '../../upstream/upstream.js';
import { globMatcher } from '../../util/glob.js';
import type { Approval, CatalogChange, View } from '../catalog.js';
import { addedKinds, changedKinds, type Listing, type Part } from '../collections.js';
import { PinMonitor } from '../pins/monitor.js';
import { programPinsOf, withoutMisreadPin } from '../pins/origin.js';
import { CLIENT, isWithheld, type PinRecord } from '../pins/record.js';
import { isSame, kindOf, subjectsOfOrigin, subjectsOfRead } from '../pins/subjects.js';
import type { CatalogServices } from '../services.js';
import { ListCache } from './list-cache.js';
import { cachesOf, type ListSource, ListSources } from './list-sources.js';
import { Reader } from './reader.js';

export class ServerCatalog {
  readonly pins: PinMonitor;
  readonly listSources: ListSources;
  /** Grows whenever what the server offers may have changed. */
  generation = 0;
  /** Whether a template or an app is pinned. Other resources are data, and are read only on demand. */
  pinsResources = false;
  /** The operator's sync in flight. */
  private runningSync: Promise<void> | undefined;
  private readonly reader: Reader;

  constructor(
    public settings: ServerSettings,
    private readonly services: CatalogServices,
    private readonly emit: (change: CatalogChange) => void,
  ) {
    this.pins = new PinMonitor(settings, services, (previous) => this.pinsChanged(previous));
    this.reader = new Reader(this, services.store.bus.replica, services.clock);
    this.listSources = new ListSources(services.settings.current.limits.connections, {
      credentialOf: (agent) => (this.loginPerAgent ? this.upstream.credentialKey(agent) : undefined),
      cacheFor: (listSource, part) =>
        new ListCache(services.clock, {
          read: () => this.reader.read(listSource, part),
          settled: (previous) => this.settled(listSource, part, previous),
        }),
      dropped: ({ agent, edited, removed }) => {
        this.generation++;
        if (edited.size + removed.size > 0) this.announce(agent);
      },
    });
  }

  get upstream(): Upstream {
    const upstream = this.services.upstreams.get(this.settings.release.key);
    if (upstream) return upstream;
    throw new GatewayError('upstream_unavailable', `Server ${this.settings.id} was removed.`, { unsent: true });
  }

  /** Whether this is an approved candidate that the view has in place of the running release. */
  standsInFor({ agent, next }: View): boolean {
    const { candidate } = this.settings;
    return candidate !== undefined && !this.pins.isStaged && (next || globMatcher(candidate.agents)(agent));
  }

  get syncing(): boolean {
    return this.runningSync !== undefined;
  }

  get loginPerAgent(): boolean {
    const { transport } = this.settings;
    return transport.type !== 'stdio' && transport.oauth?.login === 'agent';
  }

  /** Where each agent logs in for itself, there is nothing to read until one comes. */
  async start(): Promise<void> {
    if (!this.loginPerAgent) await Promise.all(cachesOf(this.listSources.shared).map((cache) => cache.refresh()));
  }

  configure(settings: ServerSettings): void {
    const identify = ({ transport, revision }: ServerSettings): string => JSON.stringify([transport, revision]);
    const moved = identify(settings) !== identify(this.settings);
    const before = JSON.stringify(this.pins.server.pinning);
    this.settings = settings;
    this.pins.configure(settings);
    const repinned = JSON.stringify(this.pins.server.pinning) !== before;
    this.generation++;
    if (moved) this.startOver();
    else if (repinned) this.mayHaveChanged();
  }

  async checkOrigin(origin: Origin): Promise<void> {
    await this.observeOrigin(origin);
    // An operator may start a changed program to review it, but sends no credential to a changed key.
    if (this.pins.halted && !(this.syncing && !this.sendsCredential())) throw this.pins.objection;
  }

  async programPins(): Promise<ProgramPins | undefined> {
    if (this.settings.pinning.program !== 'enforce') return undefined;
    // Observing nothing reads the pins, and gives a new candidate those that it starts from.
    await this.pins.observe(() => undefined);
    return programPinsOf(this.pins.record);
  }

  async checkApp(uri: string, result: JsonObject): Promise<void> {
    const subjects = subjectsOfRead(this.pins.record.approved, uri, result);
    await this.pins.observe(() => ({ subjects, witness: this.services.store.bus.replica, complete: [] }));
    const objection = this.pins.objection ?? [...subjects.keys()].map((subject) => this.pins.objectionTo(subject))[0];
    if (objection) throw new GatewayError('MCP_SERVER_QUARANTINED', objection.message, { data: objection.data });
  }

  async checkConnection(link: Link): Promise<void> {
    if (this.pins.halted) throw this.pins.objection;
    const { definitions } = this.listSources.of(link);
    // A reading in flight may be of the connection that this one replaces.
    definitions.due ||= link.inspecting;
    await definitions.refresh();
    if (definitions.failure && definitions.due) {
      throw new GatewayError(definitions.failure.code, definitions.failure.message, {
        data: definitions.failure.data,
        unsent: true,
      });
    }
    if (this.pins.objection) throw this.pins.objection;
  }

  listChanged(kind: ListKind, link: Link): void {
    const listSource = this.listSources.of(link);
    const cache = listSource[kind === 'resources' ? 'resources' : 'definitions'];
    cache.due = true;
    cache.refreshSoon();
    cache.announced.add(kind);
    this.emit({ server: this.settings.id, kind, agent: listSource.agent });
  }

  mayHaveChanged(): void {
    for (const listSource of this.listSources.all()) {
      for (const cache of cachesOf(listSource)) cache.due = true;
      if (!listSource.link && (listSource.agent || !this.loginPerAgent)) listSource.definitions.refreshSoon();
    }
  }

  /** What was opened or read under the earlier login may be another account's. */
  loginChanged(agent: string | undefined): void {
    if ((agent !== undefined) !== this.loginPerAgent) return;
    this.upstream.recycleLogin(agent);
    this.generation++;
    if (agent === undefined) this.startOver();
    else this.listSources.forget(agent);
    this.announce(agent);
  }

  sync(): Promise<void> {
    this.runningSync ??= this.syncAnew().finally(() => {
      this.runningSync = undefined;
    });
    return this.runningSync;
  }

  async approve(digest: string, operator: string): Promise<Approval> {
    // The server may have changed again since anyone looked.
    const isNewProgram = Object.keys(this.pins.record.found).some((subject) => kindOf(subject) === 'program');
    const origin = isNewProgram && (await this.upstream.programOrigin());
    if (origin) await this.observeOrigin(origin);
    await this.readAgain('definitions');
    const { failure } = this.listSources.shared.definitions;
    if (this.pins.isStaged && failure) {
      const message = `The candidate could not be read, so its diff may be incomplete. Nothing was approved. ${failure.message}`;
      throw new GatewayError(failure.code, message);
    }
    const approval = await this.pins.approve(digest, operator);
    await this.readAgain('definitions');
    return approval;
  }

  announce(agent?: string): void {
    for (const kind of LIST_KINDS) this.emit({ server: this.settings.id, kind, agent });
  }

  async close(): Promise<void> {
    this.listSources.close();
    await this.pins.close();
  }

  private async observeOrigin(origin: Origin): Promise<void> {
    const witness = this.services.store.bus.replica;
    await this.pins.observe(() => {
      const subjects = subjectsOfOrigin(withoutMisreadPin(origin, this.pins.record));
      return { subjects, witness, complete: [], decisive: this.syncing };
    });
  }

  private async syncAnew(): Promise<void> {
    await this.pins.reload();
    const { found } = this.pins.record;
    // Agents' connections that changed by themselves are ended, or the sync would prove nothing about them.
    const changedForClient = Object.entries(found).some(
      ([subject, { witness }]) => witness === CLIENT && subject in this.pins.record.approved,
    );
    const isStopped = this.pins.objection || Object.keys(found).some((subject) => this.pins.objectionTo(subject));
    if (changedForClient && isStopped) this.recycle();
    this.reader.startOver();
    for (const listSource of this.listSources.own()) listSource.reconnect = true;
    await this.readAgain('definitions');
    await this.readAgain('resources');
  }

  private async readAgain(part: Part): Promise<void> {
    const listSources = this.listSources.own().filter(({ agent }) => (agent !== undefined) === this.loginPerAgent);
    for (const listSource of listSources) listSource[part].due = true;
    await Promise.all(listSources.map((listSource) => listSource[part].refresh()));
  }

  private settled(listSource: ListSource, part: Part, previous: Listing | undefined): void {
    const { id: server } = this.settings;
    const { link, [part]: cache } = listSource;
    const { failure, listing } = cache;
    if (failure && link && !link.open) this.listSources.drop(listSource);
    else if (failure || !listing) {
      if (failure === this.pins.objection || (failure?.code === 'login_required' && this.loginPerAgent)) return;
      this.services.telemetry.log[listSource.failing ? 'debug' : 'warn'](
        { server },
        `Sync failed. ${failure?.message}`,
      );
      listSource.failing = true;
      if (!listSource.agent && !listSource.link) cache.refreshSoon();
    } else {
      listSource.failing = false;
      const ownCache = link && this.listSources.ownFor(link)[part];
      const own = previous ? undefined : ownCache?.listing;
      listSource.noteChanges(link?.typical ? (previous ?? own) : previous, listing);
      const kinds = own ? addedKinds(own, listing) : changedKinds(previous, listing);
      if (kinds.length > 0 || !previous) this.generation++;
      if (kinds.length > 0 && previous && link?.stateful && ownCache) {
        // The change may be for everyone. A process is not started to find out until another agent asks.
        ownCache.due = true;
        if (link.pristine || this.settings.transport.type !== 'stdio') ownCache.refreshSoon();
      }
      for (const kind of kinds)
        if (own || !cache.announced.has(kind)) this.emit({ server, kind, agent: listSource.agent });
      if (cache.due) cache.refreshSoon();
      else cache.announced.clear();
    }
  }

  private pinsChanged(previous: PinRecord): void {
    const { record } = this.pins;
    this.generation++;
    this.pinsResources = Object.keys(record.approved).some((subject) => /^(template|resource) /.test(subject));
    const isNewlyLoaded = !previous.established && this.settings.candidate !== undefined;
    if (previous.awaits !== record.awaits || isNewlyLoaded) this.announce();
    const isNewlyWithheld = (subject: string): boolean =>
      !(subject in previous.found) && isWithheld(record, subject, this.pins.server);
    if (Object.keys(record.found).some(isNewlyWithheld)) this.announce();
    const pending = previous.tampered || Object.keys(previous.found).length > 0;
    if (!pending || record.tampered) return;
    const settled = Object.keys(previous.found).filter((subject) => !(subject in record.found));
    if (settled.length === 0 && !previous.tampered) return;
    // Processes that were started before an approved upgrade still run the old program.
    const upgraded = settled.some(
      (subject) =>
        kindOf(subject) !== 'definitions' &&
        !isSame(subject, previous.approved[subject], record.approved[subject] ?? null, this.settings),
    );
    if (upgraded || previous.tampered) {
      this.recycle();
      this.startOver();
    } else this.mayHaveChanged();
    this.announce();
  }

  private recycle(): void {
    this.services.upstreams.get(this.settings.release.key)?.recycle();
    this.listSources.dropLinks();
  }

  private startOver(): void {
    this.reader.startOver();
    this.listSources.dropLinks();
    for (const listSource of this.listSources.own()) listSource.reconnect = true;
    this.mayHaveChanged();
  }

  private sendsCredential(): boolean {
    const { transport } = this.settings;
    if (transport.type === 'stdio') return false;
    const { username, password, search } = new URL(transport.url);
    return Boolean(
      this.upstream.usesLogin || Object.keys(transport.headers).length > 0 || username || password || search,
    );
  }
}
