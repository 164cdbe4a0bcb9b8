// Reads the files of desktop clients as they are: where each keeps its servers, and what it calls their keys.
import { basename, dirname } from 'node:path';
import { asArray, asObject, asString, isObject, type Json, type JsonObject } from '../protocol/json.js';
import { TOP_LEVEL_KEYS } from './schema.js';
import type { Path, Source } from './source.js';
import { closest } from './spelling.js';

export interface ListedServer {
  id: string;
  path: Path;
  entry: JsonObject;
  disabled: boolean;
  fronted?: boolean;
}

/** Where clients keep servers, and their keys that look like a slip for one of ours. */
const CLIENT_KEYS = ['mcpServers', 'servers', 'mcp', 'mcp.servers', 'projects', 'inputs', 'model', 'hooks'];
/** What only the client itself acts on. */
// biome-ignore format: a list of words
const CLIENT_SERVER_KEYS = [
  'name', 'description', 'icon', 'version', 'gallery', 'dev', 'source', 'trust', 'autoApprove', 'alwaysAllow',
  'alwaysLoad', 'disabled', 'enabled',
];

export function isGeminiFile({ file }: Source): boolean {
  return file !== undefined && basename(dirname(file)) === '.gemini';
}

/** The top-level keys that are meant for the gateway, servers aside. */
export function ownKeys(file: JsonObject, source: Source): JsonObject {
  const ours = Object.entries(file).filter(([key, value]) => {
    if (key === 'extensions' && isObject(value)) return false;
    if (key === 'agents' && isGeminiFile(source)) return !asObject(value).overrides && !asObject(value).browser;
    return !CLIENT_KEYS.includes(key) && !key.startsWith('x-');
  });
  if (Object.hasOwn(file, 'rules')) throw source.error(['rules'], 'belongs under policy. Indent it there.');
  const hasOurKeys = ours.some(([key]) => key !== '$schema' && TOP_LEVEL_KEYS.includes(key));
  const name = basename(source.file ?? '');
  const isClientFile = isGeminiFile(source) || name === '.claude.json' || !(hasOurKeys || /\.ya?ml$/i.test(name));
  return Object.fromEntries(isClientFile ? ours.filter(([key]) => closest(key, TOP_LEVEL_KEYS)) : ours);
}

export function listServers(file: JsonObject, source: Source): ListedServer[] {
  const { allowed, excluded } = asObject(file.mcp);
  const found = new Map<string, ListedServer>();
  for (const place of [['mcpServers'], ['servers'], ['mcp', 'servers'], ['mcp.servers'], projectOf(file, source)]) {
    const servers = place.reduce<Json | undefined>((value, key) => asObject(value)[key], file) ?? {};
    if (!isObject(servers)) throw source.error(place, 'must be a mapping of server ids to servers.');
    for (const [id, entry] of Object.entries(servers)) {
      const path = [...place, id];
      if (!isObject(entry)) throw source.error(path, 'must be a mapping with a command or a url.');
      // As in Claude Code, a project's server replaces the user's server of the same name.
      if (found.has(id) && place[0] !== 'projects') throw source.error(path, 'is defined twice. Keep one.');
      const disabled =
        switchOf(entry.disabled, [...path, 'disabled'], source) === true ||
        switchOf(entry.enabled, [...path, 'enabled'], source) === false ||
        asArray(excluded).includes(id) ||
        (Array.isArray(allowed) && !allowed.includes(id));
      found.set(id, { id, path, disabled, entry: inOwnWords(entry) });
    }
  }
  return [...found.values()];
}

function switchOf(value: Json | undefined, path: Path, source: Source): boolean | undefined {
  if (value === undefined || value === null) return undefined;
  if (typeof value === 'boolean') return value;
  if (value === 'true' || value === 'false') return value === 'true';
  throw source.error(path, 'must be true or false.');
}

/** Claude Code keeps servers for each project in ~/.claude.json. The working directory picks one, as it does there. */
function projectOf(file: JsonObject, source: Source): string[] {
  const here = process.cwd().replaceAll('\\', '/');
  for (const [folder, project] of Object.entries(asObject(file.projects))) {
    if (folder === here || Object.keys(asObject(asObject(project).mcpServers)).length === 0) continue;
    source.warn(['projects', folder], 'has servers that are left out. Start the gateway in that folder to serve them.');
  }
  return ['projects', here, 'mcpServers'];
}

function inOwnWords(entry: JsonObject): JsonObject {
  const { httpUrl, serverUrl, transport, transportType, includeTools, excludeTools, disabledTools, auth, ...rest } =
    entry;
  const server = withoutNulls(rest);
  for (const key of CLIENT_SERVER_KEYS) delete server[key];
  const type = server.type ?? transportType ?? transport ?? (httpUrl ? 'http' : undefined);
  const tools = Array.isArray(server.tools) ? { include: server.tools } : server.tools;
  const exclude = [excludeTools ?? [], disabledTools ?? [], asObject(tools).exclude ?? []].flat();
  return withoutNulls({
    ...server,
    url: httpUrl ?? serverUrl ?? server.url,
    type:
      asString(type)
        ?.toLowerCase()
        .replace(/^streamable[-_ ]?http$/, 'http')
        .replace(/^local$/, 'stdio') ?? type,
    env: isObject(server.env) ? withoutNulls(server.env) : server.env,
    tools: isObject(tools ?? {}) ? withoutNulls({ include: includeTools, ...asObject(tools), exclude }) : tools,
    oauth: oauthInOwnWords(server.oauth ?? auth),
  });
}

function oauthInOwnWords(oauth: Json | undefined): Json | undefined {
  if (typeof oauth === 'boolean') return oauth ? {} : undefined;
  if (!isObject(oauth)) return oauth;
  const { enabled, CLIENT_ID: clientId, CLIENT_SECRET: clientSecret, callbackPort: redirectPort, ...rest } = oauth;
  return enabled === false ? undefined : withoutNulls({ clientId, clientSecret, redirectPort, ...rest });
}

function withoutNulls(object: Record<string, Json | undefined>): JsonObject {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== null && value !== undefined));
}
