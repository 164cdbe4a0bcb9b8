// Which servers each view holds, in which release, and what each of them offers to it.
import { LRUCache } from 'lru-cache';
import { serverIdOf } from '../../config/releases.js';
import type { Collection, Listed, View } from '../catalog.js';
import { COLLECTIONS } from '../collections.js';
import type { CatalogServices } from '../services.js';
import type { ServerCatalog } from '../sync/server-catalog.js';
import { DefinitionScanner } from './definition-scanner.js';
import { splitName } from './names.js';
import { ServerView } from './server-view.js';
import { splitUri } from './uris.js';

export interface Scope {
  catalogs: ServerCatalog[];
  /** Those whose names and URIs are listed as they are. */
  unprefixed: ServerCatalog[];
  bySlug: Map<string, ServerCatalog>;
  /** In lower case, as URL parsers leave a scheme. */
  byUriSlug: Map<string, ServerCatalog>;
}

export class Directory {
  /** By release. */
  readonly catalogs = new Map<string, ServerCatalog>();
  private candidates: ServerCatalog[] = [];
  private readonly scanner: DefinitionScanner;
  /** By workspace and the candidates in use, then by the server of a view that has only one. Only configured names are kept. */
  private readonly scopes = new Map<string, Map<string | undefined, Scope>>();
  private readonly serverViews = new WeakMap<ServerCatalog, LRUCache<string, ServerView>>();

  constructor(private readonly services: CatalogServices) {
    this.scanner = new DefinitionScanner(services);
  }

  settingsChanged(): void {
    this.scopes.clear();
    const servers = [...this.services.settings.current.servers.values()];
    this.candidates = servers.flatMap(({ next }) => (next && this.catalogs.get(next.release.key)) ?? []);
  }

  /** By a release's key, or by a server's id for its running release, which also stands in for one that has ended. */
  find(release: string): ServerCatalog | undefined {
    const known = this.catalogs.get(release);
    if (known) return known;
    const running = this.services.settings.current.servers.get(serverIdOf(release));
    return running && this.catalogs.get(running.release.key);
  }

  /** The release of a server that an agent uses. This is the one place that decides it. */
  serving(server: string, view: View): ServerCatalog | undefined {
    return this.candidates.find((each) => each.settings.id === server && each.standsInFor(view)) ?? this.find(server);
  }

  scope(view: View): Scope {
    const { workspace, only } = view;
    let key = workspace;
    for (const candidate of this.candidates) if (candidate.standsInFor(view)) key += `\n${candidate.settings.id}`;
    const known = this.scopes.get(key)?.get(only);
    if (known) return known;
    const ids = this.services.settings.current.workspaces.get(workspace)?.servers ?? [];
    const catalogs = ids.flatMap((id) => (only === undefined || id === only ? (this.serving(id, view) ?? []) : []));
    const prefixed = catalogs.filter(({ settings }) => only === undefined && settings.prefix);
    const scope = {
      catalogs,
      unprefixed: catalogs.filter((catalog) => !prefixed.includes(catalog)),
      bySlug: new Map(prefixed.map((catalog) => [catalog.settings.slug, catalog])),
      byUriSlug: new Map(prefixed.map((catalog) => [catalog.settings.uriSlug.toLowerCase(), catalog])),
    };
    if (catalogs.length > 0) this.scopes.set(key, (this.scopes.get(key) ?? new Map()).set(only, scope));
    return scope;
  }

  serverView(catalog: ServerCatalog, view: View): ServerView {
    let serverViews = this.serverViews.get(catalog);
    if (!serverViews) {
      serverViews = new LRUCache({
        maxSize: this.services.settings.current.limits.connections + 64,
        sizeCalculation: () => 1,
      });
      this.serverViews.set(catalog, serverViews);
    }
    const personal = catalog.loginPerAgent || catalog.listSources.linksOf(view.agent)[0]?.agent !== undefined;
    const key = `${view.only === undefined} ${view.apps} ${view.workspace}\n${personal ? view.agent : ''}`;
    let serverView = serverViews.get(key);
    if (serverView?.generation !== catalog.generation) {
      serverView = new ServerView(catalog, { ...view }, this.scanner);
      serverViews.set(key, serverView);
    }
    return serverView;
  }

  /** The server that a name or URI names by its prefix, and the rest of it. */
  owner(scope: Scope, collection: Collection, listed: string): { catalog: ServerCatalog; name: string } | undefined {
    if (COLLECTIONS[collection].kind === 'resources') {
      const split = splitUri(listed);
      const catalog = split && scope.byUriSlug.get(split.slug.toLowerCase());
      return catalog && { catalog, name: split.uri };
    }
    const split = splitName(listed);
    const catalog = split && scope.bySlug.get(split.slug);
    return catalog && { catalog, name: split.name };
  }

  /** Everything listed under one name. A prefix belongs to its server, so an unprefixed server cannot take one over. */
  claimants(collection: Collection, listed: string, view: View): Listed[] {
    const scope = this.scope(view);
    const owner = this.owner(scope, collection, listed);
    const claimants: Listed[] = [];
    for (const catalog of owner ? [owner.catalog] : scope.unprefixed) {
      const item = this.serverView(catalog, view).list(collection).listed.get(listed);
      if (item) claimants.push(item);
    }
    return claimants;
  }

  /** Without the names that several servers claim. */
  merged(collection: Collection, view: View): Listed[] {
    const scope = this.scope(view);
    const lists = scope.catalogs.map((catalog) => this.serverView(catalog, view).list(collection).listed);
    if (scope.unprefixed.length === 0) return lists.flatMap((listed) => [...listed.values()]);
    const claims = new Map<string, number>();
    const claimed = scope.catalogs.flatMap((catalog, index) =>
      [...(lists[index] ?? [])].filter(
        ([name]) => (this.owner(scope, collection, name)?.catalog ?? catalog) === catalog,
      ),
    );
    for (const [name] of claimed) claims.set(name, (claims.get(name) ?? 0) + 1);
    return claimed.filter(([name]) => claims.get(name) === 1).map(([, item]) => item);
  }
}
