// The four lists that a server may offer, and what one reading of them holds.
import type { JsonObject } from '../protocol/json.js';
import type { Description } from '../upstream/upstream.js';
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
