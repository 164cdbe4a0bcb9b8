import type { Catalog, CatalogChange, View } from '../catalog/catalog.js';
import type { LiveSettings } from '../config/settings.js';
import type { ListKind } from '../upstream/upstream.js';
import { LIST_KINDS } from '../upstream/upstream.js';

type Subscriber = { view: View; onChange(kind: ListKind): void };

/** Tells each open stream of the list changes that its caller can see. Bounded by the limit on streams. */
export class Subscribers {
  private readonly all = new Set<Subscriber>();

  constructor(
    catalog: Catalog,
    private readonly settings: LiveSettings,
  ) {
    catalog.onChange((change) => this.announce(change));
    // A reload can change any list without any server changing: by policy, or by a workspace's servers.
    settings.onChange(() => {
      for (const { onChange } of this.all) for (const kind of LIST_KINDS) onChange(kind);
    });
  }

  add(subscriber: Subscriber): () => void {
    this.all.add(subscriber);
    return () => this.all.delete(subscriber);
  }

  sees({ workspace, only }: View, server: string): boolean {
    const inWorkspace = this.settings.current.workspaces.get(workspace)?.servers.includes(server) ?? false;
    return inWorkspace && (only === undefined || only === server);
  }

  private announce({ server, kind, agent }: CatalogChange): void {
    for (const { view, onChange } of this.all) {
      if (this.sees(view, server) && (agent === undefined || agent === view.agent)) onChange(kind);
    }
  }
}
