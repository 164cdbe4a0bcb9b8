// Several servers' capabilities and instructions, as one server's.
import { asObject, isObject, type JsonObject } from '../../protocol/json.js';
import { APPS } from '../../protocol/messages.js';
import { LIST_KINDS } from '../../upstream/upstream.js';
import { APP_MIME_TYPE } from './apps.js';

export interface Described {
  slug: string;
  /** Absent until the server has answered. */
  capabilities?: JsonObject;
  instructions?: string;
  hasApps: boolean;
}

/** A client learns capabilities once, so a server that is still to come up is assumed to have every list. */
const UNKNOWN = { prompts: {}, resources: {} };

export function mergeCapabilities(servers: Described[]): JsonObject {
  let merged: JsonObject = { tools: {} };
  for (const { capabilities = UNKNOWN, hasApps } of servers) {
    if (hasApps) merged = merge(merged, { extensions: { [APPS]: { mimeTypes: [APP_MIME_TYPE] } } });
    merged = merge(merged, capabilities);
  }
  // The experimental tasks of 2025-11-25 are not relayed.
  delete merged.tasks;
  // Approvals and reloads change lists, whatever the servers do.
  for (const kind of LIST_KINDS) {
    if (merged[kind]) merged[kind] = { ...asObject(merged[kind]), listChanged: true };
  }
  return merged;
}

export function mergeInstructions(servers: Described[]): string | undefined {
  if (servers.length === 1) return servers[0]?.instructions;
  const sections = servers.flatMap(({ slug, instructions }) => (instructions ? `# ${slug}\n\n${instructions}` : []));
  return sections.join('\n\n') || undefined;
}

function merge(one: JsonObject, other: JsonObject): JsonObject {
  const members = Object.entries(other).map(([key, value]) => {
    const known = Object.hasOwn(one, key) ? one[key] : undefined;
    return [key, isObject(known) && isObject(value) ? merge(known, value) : known || value];
  });
  return { ...one, ...Object.fromEntries(members) };
}
