// The four lists that a server may offer, and what one reading of them holds.
import { canonicalJson, type JsonObject } from '../protocol/json.js';
import type { Description, ListKind } from '../upstream/upstream.js';
import type { Collection } from './catalog.js';

// biome-ignore format: a table
export const COLLECTIONS = {
  tools:             { method: 'tools/list',               key: 'name',        noun: 'tool',     kind: 'tools' },
  prompts:           { method: 'prompts/list',             key: 'name',        noun: 'prompt',   kind: 'prompts' },
  resources:         { method: 'resources/list',           key: 'uri',         noun: 'resource', kind: 'resources' },
  resourceTemplates: { method: 'resources/templates/list', key: 'uriTemplate', noun: 'template', kind: 'resources' },
} as const;

/** Resources can be many and slow to list, so they are read apart from what a tool call waits for. */
export const PARTS = {
  definitions: ['tools', 'prompts'],
  resources: ['resources', 'resourceTemplates'],
} as const satisfies Record<string, Collection[]>;
export type Part = keyof typeof PARTS;

/** By the server's own name or URI, in the server's order. */
export type Items = ReadonlyMap<string, JsonObject>;

export interface Listing {
  description: Description;
  /** Only lists that were read to their last page. */
  lists: Partial<Record<Collection, Items>>;
  /** The lowest of the server's own cache hints. */
  ttlMs: number;
  problems: string[];
}

export function partOf(collection: Collection): Part {
  return COLLECTIONS[collection].kind === 'resources' ? 'resources' : 'definitions';
}

export function listsOf(listing: Listing): [Collection, Items][] {
  return Object.entries(listing.lists) as [Collection, Items][];
}

/** How pins, diffs and problems name an item: `tool echo`. */
export function subjectOf(collection: Collection, name: string): string {
  return `${COLLECTIONS[collection].noun} ${name}`;
}

export function changedKinds(previous: Listing | undefined, listing: Listing): ListKind[] {
  const kinds = new Set<ListKind>();
  for (const [collection, items] of listsOf(listing)) {
    const before = previous?.lists[collection];
    if (before === items) continue;
    const same =
      before?.size === items.size &&
      [...items].every(([name, item]) => canonicalJson(before.get(name)) === canonicalJson(item));
    if (!same) kinds.add(COLLECTIONS[collection].kind);
  }
  const described = ({ description }: Listing): string =>
    canonicalJson([description.capabilities, description.instructions ?? null]);
  if (previous && listing.lists.tools && described(previous) !== described(listing)) kinds.add('tools');
  return [...kinds];
}

export function addedKinds(base: Listing, listing: Listing): ListKind[] {
  return listsOf(listing)
    .filter(([collection, items]) => [...items.keys()].some((name) => !base.lists[collection]?.has(name)))
    .map(([collection]) => COLLECTIONS[collection].kind);
}
