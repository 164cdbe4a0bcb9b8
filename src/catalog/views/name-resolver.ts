// From a name or URI that a client sent to the one server that it means.
import type { LiveSettings } from '../../config/settings.js';
import { GatewayError } from '../../protocol/errors.js';
import { asString } from '../../protocol/json.js';
import { foldCase } from '../../util/fold-case.js';
import { NO_CHECK } from '../arguments/check.js';
import type { Listed, Target, Tool, View } from '../catalog.js';
import { COLLECTIONS, type Part, subjectOf } from '../collections.js';
import type { ListCache } from '../sync/list-cache.js';
import type { ServerCatalog } from '../sync/server-catalog.js';
import { annotated } from './annotations.js';
import { isVisibleTo } from './apps.js';
import type { Directory } from './directory.js';
import { isIncluded, quote } from './names.js';

type Named = 'tools' | 'prompts';

export class NameResolver {
  constructor(
    private readonly directory: Directory,
    private readonly settings: LiveSettings,
  ) {}

  peek(collection: Named, name: string, view: View): Listed | undefined {
    const matches = this.matches(collection, name, view);
    return matches.length === 1 ? matches[0] : undefined;
  }

  /** The tools that a name means as it is listed or, failing that, as their prefixed servers' own name. */
  peekBare(name: string, view: View): Listed[] {
    const matches = this.matches('tools', name, view);
    const scope = this.directory.scope(view);
    if (matches.length > 0 || this.directory.owner(scope, 'tools', name)) return matches;
    return [...scope.bySlug.values()].flatMap((catalog) => {
      const { entries, listed } = this.directory.serverView(catalog, view).list('tools');
      const entry = entries.get(name);
      return (entry && listed.get(entry.listedAs)) ?? [];
    });
  }

  async findBare(name: string, view: View): Promise<Listed | Tool> {
    const scope = this.directory.scope(view);
    if (this.peek('tools', name, view) || this.directory.owner(scope, 'tools', name))
      return this.find('tools', name, view);
    // A server that has yet to be listed could make the name ambiguous.
    const isKnown = this.peekBare(name, view).length > 0;
    await this.waitFor(scope.catalogs, view, 'definitions', (cache) =>
      isKnown && cache.listing && !cache.due ? undefined : cache.afterMiss(),
    );
    const matches = this.peekBare(name, view);
    if (matches.length > 1) throw ambiguous('unknown_name', name, matches);
    return this.find('tools', asString(matches[0]?.definition.name) ?? name, view);
  }

  /** The one server that a name can belong to, whether or not it lists it. */
  serverOf(collection: Named, name: string, view: View): string | undefined {
    const scope = this.directory.scope(view);
    const owner = this.directory.owner(scope, collection, name)?.catalog;
    return (owner ?? (scope.catalogs.length === 1 ? scope.unprefixed[0] : undefined))?.settings.id;
  }

  async find(collection: Named, name: string, view: View): Promise<Listed | Tool> {
    const known = this.peek(collection, name, view);
    const check = known && this.checkDue(known.release, view);
    if (known && !check) return known;

    const scope = this.directory.scope(view);
    const owner = this.directory.owner(scope, collection, name);
    const candidates = owner ? [owner.catalog] : scope.unprefixed;
    await (check ?? this.waitFor(candidates, view, 'definitions', (cache) => cache.afterMiss()));
    const found = this.peek(collection, name, view);
    // One server that is asked by name gets all the time that its start takes.
    const release = found?.release ?? (candidates.length === 1 ? candidates[0]?.settings.release.key : undefined);
    // So does one whose lists a new login has just discarded.
    if (!(check && found) && release !== undefined) await this.checkDue(release, view);
    // Another release may have taken over meanwhile, whose lists have yet to be read.
    if (scope.catalogs.length > 0 && this.directory.scope(view) !== scope) return this.find(collection, name, view);

    const matches = this.matches(collection, name, view);
    if (matches.length > 1) throw ambiguous('unknown_name', name, matches);
    return matches[0] ?? this.unlisted(collection, name, owner?.name ?? name, candidates, view);
  }

  async findResource(uri: string, view: View): Promise<Target> {
    const scope = this.directory.scope(view);
    const owner = this.directory.owner(scope, 'resources', uri);
    const name = owner?.name ?? uri;
    const catalog = owner?.catalog ?? (await this.catalogWith(uri, view));
    await this.checkDue(catalog.settings.release.key, view);
    const serverView = this.directory.serverView(catalog, view);
    const withheld = serverView.list('resources').entries.get(name);
    if (withheld?.withheld && !withheld.faulty && !catalog.pins.objection) {
      throw notFound(uri, `The resource ${quote(uri)} is not offered: ${withheld.withheld}.`);
    }
    return serverView.target(name);
  }

  /** The one server that has a URI with no prefix. */
  private async catalogWith(uri: string, view: View): Promise<ServerCatalog> {
    const { catalogs, unprefixed } = this.directory.scope(view);
    if (catalogs[0] && catalogs.length === 1) return catalogs[0];
    const search = (): ServerCatalog[] => {
      const lists = (catalog: ServerCatalog): boolean => this.directory.serverView(catalog, view).lists(uri);
      const matches = (catalog: ServerCatalog): boolean => this.directory.serverView(catalog, view).matches(uri);
      for (const group of [unprefixed, catalogs]) {
        for (const test of [lists, matches]) {
          const found = group.filter(test);
          if (found.length > 0) return found;
        }
      }
      return [];
    };
    // A server that has yet to be listed could make the URI ambiguous.
    await this.waitFor(catalogs, view, 'resources', (cache) =>
      cache.listing && !cache.due ? undefined : cache.afterMiss(),
    );
    let found = search();
    if (found.length === 0) {
      await this.waitFor(catalogs, view, 'resources', (cache) => cache.afterMiss());
      found = search();
    }
    if (found.length > 1) {
      const targets = found.map(({ settings }) => ({ server: settings.id }));
      throw ambiguous('resource_not_found', uri, targets);
    }
    // The links in an unprefixed server's results need not be in its list.
    const catalog = found[0] ?? (unprefixed.length === 1 ? unprefixed[0] : undefined);
    if (catalog) return catalog;
    throw notFound(uri, `No server offers the resource ${quote(uri)}. Use a URI from resources/list or a template.`);
  }

  private matches(collection: Named, name: string, view: View): Listed[] {
    const claimants = this.directory.claimants(collection, name, view);
    if (claimants.length > 0 || collection !== 'tools' || !view.apps) return claimants;
    // An app has its server's own names built in.
    return this.directory.scope(view).catalogs.flatMap((catalog) => {
      const serverView = this.directory.serverView(catalog, view);
      const { entries, listed } = serverView.list('tools');
      const entry = entries.get(name);
      const callable = entry && !entry.withheld && isVisibleTo('app', entry.item) && serverView.hasApps();
      return (callable && listed.get(entry.listedAs)) || [];
    });
  }

  /** Passes on a name that its server does not list, where pins allow that. Otherwise says why it is unknown. */
  private unlisted(collection: Named, listed: string, name: string, candidates: ServerCatalog[], view: View): Tool {
    const { noun, method } = COLLECTIONS[collection];
    const unknown = (advice: string): GatewayError =>
      new GatewayError('unknown_name', `Unknown ${noun} ${quote(listed)}${advice}`);
    const [catalog] = candidates;
    if (catalog && candidates.length === 1) {
      const serverView = this.directory.serverView(catalog, view);
      const { listing, failure } = catalog.listSources.ownOf(view.agent).definitions;
      const { record, objection } = catalog.pins;
      const entries = [...serverView.list(collection).entries.values()];
      // Some servers ignore case, which must not be a way round what is withheld or checked.
      const entry = entries.find((other) => other.listedAs === listed || foldCase(other.name) === foldCase(name));
      if (objection && (!entry || record.tampered)) throw objection;
      // A mistake in `tools` withholds every tool, and is then the real cause.
      if (failure && catalog.settings.problem) throw failure;
      if (entry?.withheld)
        throw catalog.pins.objectionTo(subjectOf(collection, entry.name)) ?? unknown(`: ${entry.withheld}.`);
      if (entry) throw unknown(`. It is listed as ${quote(entry.listedAs)}.`);
      if (failure && !listing && !record.offered.names[collection]) throw failure;
      const included = collection !== 'tools' || isIncluded(catalog.settings, name);
      if (catalog.settings.pinning.definitions !== 'enforce' && included && name !== '') {
        const definition = annotated(catalog.settings, name, { name: listed });
        return { ...serverView.target(name), definition, headerParams: [], ...NO_CHECK };
      }
    }
    const hasNoPrefix = candidates.length === 0 && !listed.includes('__');
    throw unknown(`. Use a name from ${method}${hasNoPrefix ? ', where each has the form serverId__name' : ''}.`);
  }

  private checkDue(release: string, view: View): Promise<unknown> | undefined {
    const catalog = this.directory.catalogs.get(release);
    if (!catalog || catalog.pins.halted) return undefined;
    const { maxTtl } = this.settings.current.caching;
    let waits: Promise<unknown>[] | undefined;
    for (const cache of catalog.listSources.cachesFor(view.agent, 'definitions')) {
      const wait = cache.beforeCall(maxTtl);
      if (wait) waits = [...(waits ?? []), wait];
    }
    // No call depends on these, so none waits for them.
    if (catalog.pinsResources)
      for (const cache of catalog.listSources.cachesFor(view.agent, 'resources')) cache.keepFresh(maxTtl);
    return waits && Promise.all(waits);
  }

  private waitFor(
    catalogs: ServerCatalog[],
    view: View,
    part: Part,
    wait: (cache: ListCache) => unknown,
  ): Promise<unknown> {
    return Promise.all(catalogs.flatMap((catalog) => catalog.listSources.cachesFor(view.agent, part)).map(wait));
  }
}

function notFound(uri: string, message: string): GatewayError {
  return new GatewayError('resource_not_found', message, { data: { uri } });
}

function ambiguous(
  code: 'unknown_name' | 'resource_not_found',
  name: string,
  among: { server: string }[],
): GatewayError {
  const servers = among.map(({ server }) => server).join(' and ');
  const message = `${quote(name)} is offered by ${servers}. Use its prefixed form, or /mcp/<serverId>.`;
  return new GatewayError(code, message, { data: code === 'resource_not_found' ? { uri: name } : {} });
}
