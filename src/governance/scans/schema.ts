// Clients check a result against the output schema that they were given, so that schema must allow for redaction.
import { asArray, asObject, isObject, type Json, type JsonObject } from '../../protocol/json.js';
import { SMALLEST_CARD } from './walk.js';

/** Keywords that a marker, or two values that become the same marker, could break. */
const BREAKABLE = new Set(
  `format pattern minLength maxLength contentEncoding contentMediaType contentSchema uniqueItems maxContains
   propertyNames not if then else unevaluatedItems unevaluatedProperties`.split(/\s+/),
);
const HOLDS_SCHEMAS = new Set(
  'items prefixItems additionalItems contains additionalProperties allOf anyOf oneOf'.split(' '),
);
const HOLDS_NAMED_SCHEMAS = new Set(['properties', 'patternProperties', 'dependentSchemas', '$defs', 'definitions']);

/** A schema that accepts the redaction of whatever `schema` accepts. */
export function allowRedaction(schema: Json, isRedacted: (value: Json) => boolean): Json {
  if (Array.isArray(schema)) return schema.map((item) => allowRedaction(item, isRedacted));
  if (!isObject(schema)) return schema;

  const members = Object.entries(schema).flatMap(([keyword, value]): [string, Json][] => {
    if (value === undefined || BREAKABLE.has(keyword)) return [];
    if ((keyword === 'enum' || keyword === 'const') && isRedacted(value)) return [];
    if (keyword === 'required') return [[keyword, asArray(value).filter((name) => !isRedacted(name))]];
    if (!HOLDS_NAMED_SCHEMAS.has(keyword)) {
      return [[keyword, HOLDS_SCHEMAS.has(keyword) ? allowRedaction(value, isRedacted) : value]];
    }
    const named = Object.entries(asObject(value)).map(([name, member]) => [
      name,
      allowRedaction(member ?? {}, isRedacted),
    ]);
    return [[keyword, Object.fromEntries(named)]];
  });
  const { oneOf, ...loose }: JsonObject = Object.fromEntries(members);

  // Looser branches may overlap.
  if (oneOf && loose.anyOf) loose.allOf = [...asArray(loose.allOf), { anyOf: oneOf }];
  else if (oneOf) loose.anyOf = oneOf;
  // A redacted key no longer matches its name or pattern.
  if (loose.patternProperties || isRedacted(Object.keys(asObject(loose.properties)))) delete loose.additionalProperties;
  if (mayBeCardNumber(loose)) loose.type = [...new Set([loose.type as string | string[], 'string'].flat())];
  return loose;
}

function mayBeCardNumber(schema: JsonObject): boolean {
  const isSmall = typeof schema.maximum === 'number' && schema.maximum < SMALLEST_CARD;
  if (isSmall || 'enum' in schema || 'const' in schema) return false;
  return [schema.type].flat().some((type) => type === 'number' || type === 'integer');
}
