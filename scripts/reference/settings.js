import { readFileSync } from 'node:fs';
import { flagOf, SOURCES } from '../../src/config/overrides.js';
import { code, codes, paragraphs, table } from './markdown.js';

const SCHEMA = JSON.parse(readFileSync(new URL('../../schemas/config.schema.json', import.meta.url), 'utf8'));
const { properties: TOP, $defs: DEFS } = SCHEMA;

/** The top-level keys under each heading. */
const GROUPS = {
  Listening: ['host', 'port', 'publicUrl', 'allowedHosts', 'allowAnonymous', 'cors', 'tls', 'advertiseUrl'],
  Storage: ['dataDir', 'database', 'secret', 'previousSecrets', 'ledger', 'idempotency', 'audit'],
  Servers: ['mcpServers', 'caching', 'sseSunset'],
  Pins: ['pinning'],
  Agents: ['agents'],
  Operators: ['operators'],
  OAuth: ['oauth'],
  Workspaces: ['workspaces'],
  Policy: ['mode', 'policy', 'globalRules', 'approvals'],
  'Rate limits and loops': ['rateLimit', 'budget', 'loops'],
  Scans: ['scans'],
  'Toolsets and search': ['toolsets', 'discovery', 'alwaysList', 'embeddings'],
  Protocol: ['minRevision', 'input', 'extensions', 'legacyApps'],
  'Clavenar contracts': ['selection', 'verdicts', 'decisions', 'callbacks'],
  'Logs and alerts': ['logLevel', 'alerts'],
  Limits: ['limits'],
  'Editor support': ['$schema'],
};

/** The mappings whose keys have a table of their own, under these headings. */
const ENTRIES = {
  'A server': DEFS.server,
  "A server's tools": DEFS.server.properties.tools,
  'Server logins': DEFS.server.properties.oauth,
  Sandbox: DEFS.server.properties.sandbox,
  'A candidate release': DEFS.next,
  'An agent': DEFS.agent,
  'An operator': DEFS.operator,
  'A workspace': DEFS.workspace,
  'A rule': DEFS.rule,
  'A quota': DEFS.quota,
  'A classifier': DEFS.classifier,
  'A toolset': DEFS.toolset,
};

const TYPE_NAMES = { string: 'text', integer: 'whole number', boolean: 'boolean', object: 'mapping', array: 'list' };

const resolved = (schema) => (schema.$ref ? { ...DEFS[schema.$ref.split('/').at(-1)], ...schema } : schema);
const linkTo = (heading, text) => `[${text}](#${heading.toLowerCase().replaceAll("'", '').replaceAll(' ', '-')})`;
const entryOf = ({ properties }) => Object.keys(ENTRIES).find((name) => ENTRIES[name].properties === properties);
const groupOf = (key) => Object.keys(GROUPS).find((heading) => GROUPS[heading].includes(key));

function typeOf(declared) {
  const schema = resolved(declared);
  const { title, type, items, additionalProperties: values, minimum, maximum } = schema;
  if (title) return title;
  if (schema.enum) return codes(schema.enum);
  const entry = entryOf(schema);
  const nameOf = (each) => {
    if (each === 'string' && schema.examples) return codes(schema.examples);
    if (each === 'string' && type !== each && items) return typeOf(items);
    if (each === 'object' && entry) return linkTo(entry, /^An? \w+$/.test(entry) ? entry.toLowerCase() : 'mapping');
    if (each === 'object' && values) return `mapping from name to ${typeOf(values)}`;
    if (each === 'array' && items && !entry) return `list, each item ${items.examples ? 'text' : typeOf(items)}`;
    if (each === 'integer' && type === each && minimum !== undefined)
      return `whole number from ${minimum}${maximum === undefined ? '' : ` to ${maximum}`}`;
    return TYPE_NAMES[each];
  };
  return [type].flat().map(nameOf).join(' or ');
}

/** A default that the gateway works out for itself is the last sentence of the description. */
function rowOf(path, declared, isRequired) {
  const { description, default: value } = resolved(declared);
  const [meaning, computed] = description.split(' Default: ');
  const isEmpty = value === undefined || (typeof value === 'object' && Object.keys(value).length === 0);
  const given = isEmpty ? computed?.replace(/\.$/, '') : codes([value].flat());
  return [code(path), typeOf(declared), isRequired ? 'required' : given, meaning];
}

/** The rows of these keys of a mapping, and of the keys inside them that have no table of their own. */
function rowsOf({ properties = {}, required = [] }, keys = Object.keys(properties), prefix = '') {
  return keys.flatMap((key) => {
    const { additionalProperties: values, ...schema } = resolved(properties[key]);
    const [inner, step] = values ? [resolved(values), '.NAME.'] : [schema, '.'];
    const nested = entryOf(inner) ? [] : rowsOf(inner, undefined, prefix + key + step);
    return [rowOf(prefix + key, properties[key], required.includes(key)), ...nested];
  });
}

const keysTable = (rows) => table(['Key', 'Type', 'Default', 'Meaning'], rows);

/** A key that means the same as at the top level is described only there. */
function entryBlock(entry) {
  const keys = Object.keys(entry.properties);
  const meaningOf = (schema) => resolved(schema).description;
  const shared = keys.filter((key) => TOP[key] && meaningOf(TOP[key]) === meaningOf(entry.properties[key]));
  const own = keys.filter((key) => !shared.includes(key));
  const links = shared.map((key) => linkTo(groupOf(key), code(key))).join(', ');
  return paragraphs(
    keysTable(rowsOf(entry, own)),
    links && `It may also set these top-level keys for itself: ${links}.`,
  );
}

export function settingsBlocks() {
  const unplaced = Object.keys(TOP).filter((key) => !groupOf(key));
  if (unplaced.length > 0) throw new Error(`Give ${codes(unplaced)} a heading in scripts/reference/settings.js.`);
  const types = Object.values(DEFS).flatMap(({ title, description }) => (title ? [[title, description]] : []));
  const sources = SOURCES.map(([key, [variable, ...aliases], flag]) => [
    code(key),
    flag && code(flagOf(flag)),
    code(variable),
    codes(aliases),
  ]);
  return Object.fromEntries([
    ['Types', table(['Type', 'What to write'], types)],
    ...Object.entries(GROUPS).map(([heading, keys]) => [heading, keysTable(rowsOf(SCHEMA, keys))]),
    ...Object.entries(ENTRIES).map(([heading, entry]) => [heading, entryBlock(entry)]),
    ['Flags', table(['Key', 'Flag', 'Variable', 'Alias'], sources)],
  ]);
}
