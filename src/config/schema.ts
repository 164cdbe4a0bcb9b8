// Applies schemas/config.schema.json, which is the one home of every key and every default.
import { readFileSync } from 'node:fs';
import { Ajv2020, type ErrorObject, type ValidateFunction } from 'ajv/dist/2020.js';
import { isObject } from '../protocol/json.js';
import type { Path, Source } from './source.js';
import { closest, didYouMean } from './spelling.js';

/** Fills in the variables of `text`. With `mark`, what that returns for each value takes the value's place. */
export type Expand = (text: string, path: Path, mark?: (value: string) => string) => string;

/** The same, but it may leave a setting out. */
export type ExpandOrOmit = (...args: Parameters<Expand>) => string | undefined;

interface Schema {
  $ref?: string;
  type?: string | string[];
  default?: unknown;
  items?: Schema;
  properties?: Record<string, Schema>;
  /** `false` where an unknown key, if ignored, could weaken governance. */
  additionalProperties?: Schema | false;
  'x-verbatim'?: boolean;
  'x-inherits'?: boolean;
}

interface Walk {
  source: Source;
  expand: ExpandOrOmit | undefined;
  inherits: boolean;
}

const SCHEMA: { properties: Record<string, Schema>; $defs: Record<string, Schema> } = JSON.parse(
  readFileSync(new URL('../../schemas/config.schema.json', import.meta.url), 'utf8'),
);
export const TOP_LEVEL_KEYS = Object.keys(SCHEMA.properties);
export const SERVER_KEYS = Object.keys(SCHEMA.$defs.server?.properties ?? {});

const PARTS = { file: '#', server: '#/$defs/server', next: '#/$defs/next' };
const TYPE_NAMES: Record<string, string> = {
  string: 'text',
  integer: 'a whole number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a mapping of keys to values',
};
/** Misspelt or wrongly indented, one of these is an error anywhere, since the gateway would run without it. */
// biome-ignore format: a list of words
export const GOVERNING = [
  'agents', 'operators', 'workspaces', 'oauth', 'tls', 'policy', 'approvals', 'scans', 'input', 'selection',
  'minRevision', 'rateLimit', 'budget', 'tools', 'isolation', 'disabled', 'includeTools', 'excludeTools',
  'default', 'pii', 'injection', 'globalRules', 'loops', 'classifiers', 'reads', 'toolset',
];

const ajv = new Ajv2020({
  strict: false,
  coerceTypes: true,
  verbose: true,
  validateSchema: false,
  inlineRefs: false,
  code: { optimize: false },
  formats: { 'http-url': (text: string) => /^https?:\/\/\S+$/i.test(text) && URL.canParse(text) },
}).addSchema(SCHEMA, 'config');

/** A copy of `value` with variables expanded and defaults filled in, valid for that part of the schema. */
export function conform<T>(
  part: keyof typeof PARTS,
  value: unknown,
  path: Path,
  source: Source,
  expand: ExpandOrOmit,
): T {
  const schema = part === 'file' ? SCHEMA : { $ref: PARTS[part] };
  const prepared = prepare(value, schema, path, { source, expand, inherits: false });
  const validate = ajv.getSchema(`config${PARTS[part]}`) as ValidateFunction<T>;
  if (validate(prepared)) return prepared;
  const [error] = validate.errors as [ErrorObject];
  const steps = error.instancePath.split('/').slice(1).map(stepOfPointer);
  throw source.error([...path, ...steps], `${explain(error)}.`);
}

function prepare(value: unknown, declared: Schema, path: Path, outer: Walk): unknown {
  const schema = dereference(declared);
  const walk: Walk = {
    source: outer.source,
    expand: schema['x-verbatim'] ? undefined : outer.expand,
    inherits: schema['x-inherits'] ?? outer.inherits,
  };
  if (typeof value === 'string') return walk.expand ? walk.expand(value, path) : value;
  if (value === null) {
    if (schema.type === 'object') return prepare({}, schema, path, walk);
    if (schema.type === 'array') return [];
    throw walk.source.error(path, 'has no value. Give it one, or remove it.');
  }
  const { items, properties = {}, additionalProperties: others } = schema;
  if (Array.isArray(value) && items) return value.map((item, index) => prepare(item, items, [...path, index], walk));
  if (!isObject(value) || !(schema.properties || others)) return value;

  const members = new Map<string, unknown>();
  for (const [key, member] of Object.entries(value)) {
    if (member === undefined) continue;
    const memberSchema = Object.hasOwn(properties, key) ? properties[key] : others;
    if (memberSchema) members.set(key, prepare(member, memberSchema, [...path, key], walk));
    else reportUnknown(key, schema, path, walk.source);
  }
  for (const [key, property] of walk.inherits ? [] : Object.entries(properties)) {
    if (members.has(key) || property.default === undefined) continue;
    members.set(key, prepare(property.default, property, [...path, key], walk));
  }
  return Object.fromEntries(members);
}

function dereference(schema: Schema): Schema {
  return schema.$ref ? { ...SCHEMA.$defs[schema.$ref.replace('#/$defs/', '')], ...schema } : schema;
}

function reportUnknown(key: string, schema: Schema, path: Path, source: Source): void {
  const known = Object.keys(schema.properties ?? {});
  const governs = GOVERNING.includes(closest(key, [...known, ...GOVERNING]) ?? '');
  const problem = `is not a setting here. ${didYouMean(key, known)}`;
  if (schema.additionalProperties === false || governs) throw source.error([...path, key], problem);
  source.warn([...path, key], problem);
}

function stepOfPointer(step: string): string | number {
  return /^\d+$/.test(step) ? Number(step) : step.replaceAll('~1', '/').replaceAll('~0', '~');
}

function explain({ keyword, params, parentSchema, message, data }: ErrorObject): string {
  if (keyword === 'required') return `needs the key ${params.missingProperty}`;
  if (keyword === 'format') return 'must be a URL that starts with http:// or https://';
  if (keyword === 'minLength' || keyword === 'minItems') return 'is empty. Give it a value, or remove it';
  if (keyword === 'enum') {
    const guess = typeof data === 'string' && closest(data, params.allowedValues);
    return `must be one of ${params.allowedValues.join(', ')}${guess ? `; probably ${guess}` : ''}`;
  }
  if (parentSchema?.patternErrorMessage) return parentSchema.patternErrorMessage;
  if (keyword !== 'type') return String(message);
  const types: string[] = [params.type].flat();
  return `must be ${types.map((type) => TYPE_NAMES[type]).join(' or ')}`;
}
