// One server as the catalog follows it: its connections' lists, each reading checked against the pins.
import { LRUCache } from 'lru-cache';
import type { ServerSettings } from '../config/settings.js';
import { digestOf } from '../protocol/digest.js';
import { GatewayError } from '../protocol/errors.js';
import type { Link, ListKind, Origin, Upstream } from '../upstream/upstream.js';
import type { CatalogChange } from './catalog.js';
import { type Channel, Channels, changedKinds, feedsOf } from './channels.js';
import { type Listing, listsOf, type Part } from './collections.js';
import { Feed, MOMENT } from './feed.js';
import { readListing } from './listing.js';
import type { CatalogParts } from './parts.js';
import { CLIENT, isApproved, type Observation, type PinRecord } from './pins/record.js';
import { IDENTITY, isPinnable, isSame, kindOf, subjectsOfListing, subjectsOfOrigin } from './pins/subjects.js';
import { Warden } from './pins/warden.js';

const KINDS: ListKind[] = ['tools', 'prompts', 'resources'];

export class Source {
  readonly warden: Warden;
  readonly channels: Channels;
  /** Grows whenever what the server offers may have changed. */
  generation = 0;
  /** Grows when readings in flight may be of a program that has been replaced. */
  #epoch = 0;
  /** The operator's sync in flight. */
  #syncing: Promise<void> | undefined;
  /** Digests of differences that a new connection showed and the gateway's own did not. */
  readonly #variants = new LRUCache<string, true>({ max: 256 });

  constructor(
    public settings: ServerSettings,
    private readonly parts: CatalogParts,
    private readonly emit: (change: CatalogChange) => void,
  ) {
    this.warden = new Warden(settings, parts, (previous) => this.#pinsChanged(previous));
    this.channels = new Channels(parts.settings.current.limits.connections, {
      credentialOf: (agent) => (this.loginPerAgent ? this.upstream.credentialKey(agent) : undefined),
      feedFor: (channel, part) =>
        new Feed({
          read: (feed) =>
            channel.link ? this.#readLink(channel, channel.link, part) : this.#readOwn(channel, part, feed),
          settled: (feed, previous) => this.#settled(channel, feed, previous),
        }),
      dropped: () => this.generation++,
    });
  }

  get upstream(): Upstream {
    const upstream = this.parts.upstreams.get(this.settings.id);
    if (upstream) return upstream;
    throw new GatewayError('upstream_unavailable', `Server ${this.settings.id} was removed.`, { unsent: true });
  }

  get loginPerAgent(): boolean {
    const { transport } = this.settings;
    return transport.type !== 'stdio' && transport.oauth?.login === 'agent';
  }

  /** Where each agent logs in for itself, there is nothing to read until one comes. */
  async start(): Promise<void> {
    if (!this.loginPerAgent) await Promise.all(feedsOf(this.channels.shared).map((feed) => feed.refresh()));
  }

  configure(settings: ServerSettings): void {
    const identify = ({ transport, revision }: ServerSettings): string => JSON.stringify([transport, revision]);
    const moved = identify(settings) !== identify(this.settings);
    const repinned = JSON.stringify(settings.pinning) !== JSON.stringify(this.settings.pinning);
    this.settings = settings;
    this.warden.configure(settings);
    this.generation++;
    if (moved) this.#startOver();
    else if (repinned) this.disturbed();
  }

  async checkOrigin(origin: Origin): Promise<void> {
    const seen = { subjects: subjectsOfOrigin(origin), witness: this.parts.store.bus.replica, complete: [] };
    await this.warden.observe(() => ({ ...seen, decisive: this.#syncing !== undefined }));
    // An operator may start a changed program to review it, but sends no credential to a changed key.
    if (this.warden.halted && !(this.#syncing && !this.#sendsCredential())) throw this.warden.objection;
  }

  async checkConnection(link: Link): Promise<void> {
    if (this.warden.halted) throw this.warden.objection;
    const { definitions } = this.channels.of(link);
    await definitions.refresh();
    if (definitions.failure && definitions.due) {
      throw new GatewayError(definitions.failure.code, definitions.failure.message, { unsent: true });
    }
    if (this.warden.objection) throw this.warden.objection;
  }

  listChanged(kind: ListKind, link: Link): void {
    const channel = this.channels.of(link);
    const feed = channel[kind === 'resources' ? 'resources' : 'definitions'];
    feed.due = true;
    feed.refreshSoon();
    channel.announced.set(kind, performance.now());
    this.emit({ server: this.settings.id, kind, agent: channel.agent });
  }

  disturbed(): void {
    for (const channel of this.channels.all()) {
      for (const feed of feedsOf(channel)) feed.due = true;
      if (!channel.link && (channel.agent || !this.loginPerAgent)) channel.definitions.refreshSoon();
    }
  }

  sync(): Promise<void> {
    this.#syncing ??= this.#syncAnew().finally(() => {
      this.#syncing = undefined;
    });
    return this.#syncing;
  }

  async approve(digest: string, operator: string): Promise<void> {
    // The server may have changed again since anyone looked.
    await this.#readAgain('definitions');
    await this.warden.approve(digest, operator);
    await this.#readAgain('definitions');
  }

  announce(): void {
    for (const kind of KINDS) this.emit({ server: this.settings.id, kind });
  }

  async close(): Promise<void> {
    this.channels.close();
    await this.warden.close();
  }

  async #syncAnew(): Promise<void> {
    await this.warden.reload();
    const { found } = this.warden.record;
    // Agents' connections that changed by themselves are ended, or the sync would prove nothing about them.
    const changedForClient = Object.entries(found).some(
      ([subject, { witness }]) => witness === CLIENT && subject in this.warden.record.approved,
    );
    if (changedForClient && this.warden.objection) this.#recycle();
    this.#epoch++;
    for (const channel of this.channels.own()) channel.reconnect = true;
    await this.#readAgain('definitions');
    await this.#readAgain('resources');
  }

  async #readAgain(part: Part): Promise<void> {
    const channels = this.channels.own().filter(({ agent }) => (agent !== undefined) === this.loginPerAgent);
    for (const channel of channels) channel[part].due = true;
    await Promise.all(channels.map((channel) => channel[part].refresh()));
  }

  async #readOwn(channel: Channel, part: Part, feed: Feed): Promise<Listing> {
    const { warden } = this;
    await warden.loaded();
    if (warden.halted && !this.#syncing) throw warden.objection;
    const epoch = this.#epoch;
    const decisive = this.#syncing !== undefined;
    const fresh = channel.reconnect;
    channel.reconnect = false;
    const link = await this.upstream.inspect({ agent: channel.agent, fresh });
    let listing = await readListing(this.settings.id, link, part);
    // Some servers add tools just after the handshake. What is trusted should include them.
    for (let again = 0; again < 3 && feed.due && warden.record.trusting.length > 0 && epoch === this.#epoch; again++) {
      feed.due = false;
      listing = await readListing(this.settings.id, link, part);
    }

    const lists = listsOf(listing);
    const names = lists.map(([collection, items]) => [collection, collection === 'resources' ? [] : [...items.keys()]]);
    const seen: Observation = {
      subjects: subjectsOfListing(listing),
      complete: lists.map(([collection]) => collection),
      witness: channel.agent ? CLIENT : this.parts.store.bus.replica,
      decisive,
      offered: channel.agent
        ? undefined
        : { capabilities: listing.description.capabilities, names: Object.fromEntries(names) },
    };
    const raised = await warden.observe(() => (epoch === this.#epoch ? seen : undefined));
    if (epoch !== this.#epoch) feed.due = true;
    // So that one diff holds the whole of an upgrade.
    if (raised.length > 0 && part === 'definitions') channel.resources.refreshSoon();
    return listing;
  }

  /**
   * A server may describe itself differently to each client. What a connection shows from its start is therefore
   * judged by the gateway's own; what changes on it later is a change.
   */
  async #readLink(channel: Channel, link: Link, part: Part): Promise<Listing> {
    const { warden, settings } = this;
    if (warden.halted) throw warden.objection;
    const epoch = this.#epoch;
    const own = this.channels.ownFor(link);
    const [listing] = await Promise.all([
      readListing(settings.id, link, part),
      warden.record.trusting.includes('tools') && own.definitions.refresh(),
    ]);
    const previous = channel[part].listing;
    const before = previous && subjectsOfListing(previous);
    const differing = [...subjectsOfListing(listing)].filter(
      ([subject, value]) =>
        settings.pinning[kindOf(subject)] !== 'off' &&
        !isApproved(warden.record, subject, value, settings) &&
        !isSame(subject, before?.get(subject), value, settings),
    );
    if (differing.length === 0) return listing;

    const variant = digestOf(differing);
    if (previous || !this.#variants.has(variant)) {
      own.reconnect ||= !previous && part === 'definitions';
      own[part].due = true;
      await own[part].refresh();
      if (!previous && own[part].failure) throw own[part].failure;
      if (!previous && !warden.objection) this.#variants.set(variant, true);
    }
    const isChange = (subject: string): boolean =>
      previous !== undefined || subject === IDENTITY || (isPinnable(subject) && !(subject in warden.record.approved));
    const subjects = new Map(differing.filter(([subject]) => isChange(subject)));
    await warden.observe(() => (epoch === this.#epoch ? { subjects, witness: CLIENT, complete: [] } : undefined));
    return listing;
  }

  #settled(channel: Channel, feed: Feed, previous: Listing | undefined): void {
    const { id: server } = this.settings;
    const { failure, listing } = feed;
    if (failure && channel.link && feed.due) {
      this.channels.drop(channel);
    } else if (failure || !listing) {
      if (failure === this.warden.objection) return;
      this.parts.telemetry.log[channel.failing ? 'debug' : 'warn']({ server }, `Sync failed. ${failure?.message}`);
      channel.failing = true;
      if (!channel.agent && !channel.link) feed.refreshSoon();
    } else {
      channel.failing = false;
      channel.noteChanges(previous, listing);
      const kinds = changedKinds(previous, listing);
      if (kinds.length > 0) this.generation++;
      const now = performance.now();
      // A list that was asked for meanwhile has waited for this reading, unless that was slow or had failed before.
      const awaited = (kind: ListKind): boolean =>
        now - (channel.announced.get(kind) ?? (previous ? -MOMENT : channel.createdAt)) < MOMENT;
      for (const kind of kinds) if (!awaited(kind)) this.emit({ server, kind, agent: channel.agent });
      if (feed.due) feed.refreshSoon();
    }
  }

  #pinsChanged(previous: PinRecord): void {
    const { record } = this.warden;
    this.generation++;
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
      this.#recycle();
      this.#startOver();
    } else this.disturbed();
    this.announce();
  }

  #recycle(): void {
    this.parts.upstreams.get(this.settings.id)?.recycle();
    this.channels.dropLinks();
  }

  #startOver(): void {
    this.#epoch++;
    this.#variants.clear();
    this.channels.dropLinks();
    for (const channel of this.channels.own()) channel.reconnect = true;
    this.disturbed();
  }

  #sendsCredential(): boolean {
    const { transport } = this.settings;
    if (transport.type === 'stdio') return false;
    const { username, password, search } = new URL(transport.url);
    return Boolean(transport.oauth || Object.keys(transport.headers).length > 0 || username || password || search);
  }
}
