// Queries and bodies, from the validators that the routes read them with.
import { z } from 'zod';
import { text } from '../../../src/operator/input.js';

const parsed = (validator, value) => validator.safeParse(value).data;

const ANY_TEXT = z.toJSONSchema(text).pattern;

/** Leaves out the patterns that would tell a reader nothing: that of any text, and those of the standard formats. */
function simplify({ jsonSchema: schema }) {
  if (schema.pattern === ANY_TEXT) schema.minLength = 1;
  if (schema.pattern === ANY_TEXT || schema.format) delete schema.pattern;
}

const jsonSchemaOf = (validator) =>
  z.toJSONSchema(validator, { io: 'input', unrepresentable: 'any', override: simplify });

/** Each member's schema, with its meaning from `meanings`. */
function membersOf(validator, meanings) {
  const schema = jsonSchemaOf(validator);
  return Object.entries(schema.properties).map(([name, member]) => {
    if (!meanings[name]) throw new Error(`Say what "${name}" means, in scripts/reference/operations.`);
    const own = validator.shape[name];
    // A custom check has no JSON Schema. The only one is for an object.
    const known = Object.keys(member).length === 0 ? { type: 'object' } : member;
    return { name, description: meanings[name], required: !own.safeParse(undefined).success, schema: known, own };
  });
}

/** A query is all text, but a client is better told what the text stands for. */
function querySchemaOf(schema, own) {
  const fallback = parsed(own, undefined);
  if (parsed(own, 'true') === true) return { type: 'boolean' };
  if (parsed(own, '1') !== 1) return schema;
  const most = parsed(own, '999999999');
  return {
    type: 'integer',
    minimum: parsed(own, '0') ?? 1,
    default: fallback,
    description: most < 999999999 ? `A number above ${most} is read as ${most}.` : undefined,
  };
}

export function queryParameters({ validator, meanings, inPath }) {
  return membersOf(validator, meanings)
    .filter(({ name }) => name !== inPath)
    .map(({ own, schema, ...member }) => ({ ...member, in: 'query', schema: querySchemaOf(schema, own) }));
}

export function bodySchema({ validator, meanings }) {
  const members = membersOf(validator, meanings);
  const required = members.flatMap((member) => (member.required ? member.name : []));
  return {
    type: 'object',
    properties: Object.fromEntries(members.map(({ name, description, schema }) => [name, { description, ...schema }])),
    required: required.length > 0 ? required : undefined,
    additionalProperties: jsonSchemaOf(validator).additionalProperties,
  };
}
