// Checks a call's arguments against its tool's input schema. It never changes them, and never quotes their values.

import type { ErrorObject, ValidateFunction } from 'ajv';
import { LRUCache } from 'lru-cache';
import { digestOf } from '../../protocol/digest.js';
import { GatewayError, messageOf } from '../../protocol/errors.js';
import { asObject, isObject, type Json, type JsonObject, withPlainNumbers } from '../../protocol/json.js';
import { andThen } from '../../util/and-then.js';
import { printable } from '../../util/printable.js';
import { Job } from '../../workers/job.js';
import type { ArgumentCheck } from '../catalog.js';
import { standardSchema } from '../schemas/repair.js';
import { quote } from '../views/names.js';
import { CaseCheck } from './case.js';
import { compileSchema } from './compile.js';
import { PATTERN_BUDGET, renewPatternBudget } from './patterns.js';

const MAX_FAULTS = 5;

/** For a tool in `tools.unchecked`, or one that its server does not list. */
export const NO_CHECK: ArgumentCheck = { check: () => undefined, schemaProblem: () => undefined };

type Compiled = { keys: CaseCheck; validate?: ValidateFunction; problem?: string };

/** By content, so that a sync compiles nothing anew. */
const compiledSchemas = new LRUCache<string, Compiled>({ max: 2000 });
/** Empty for a schema that compiles. Kept apart, so that a report does not push out the validators in use. */
const problems = new LRUCache<string, string>({ max: 20_000 });

/** Spares each call the digest of its schema. */
const inUse = new WeakMap<object, Compiled>();

/** @worker imports this by its name. */
export const findArgumentFault = new Job({
  module: import.meta.url,
  name: 'findArgumentFault',
  run(args: JsonObject, schema: Json): string | undefined {
    const { keys, validate } = compileOnce(schema);
    return findMiscasedKey(keys, args) ?? (validate && findFault(validate, args));
  },
});

/** Takes a repaired schema, and compiles it at the first call. */
export function argumentCheck(tool: string, schema: Json, uncompilable: 'send' | 'refuse'): ArgumentCheck {
  return {
    schemaProblem: () => compileOnce(schema).problem,
    check(args, agent = '') {
      const { problem } = compileOnce(schema);
      if (problem && uncompilable === 'refuse') return schemaRefusal(tool, problem, 'tools.uncompilable is refuse');
      return andThen(findArgumentFault.run(agent, args, schema), (fault) =>
        fault === undefined
          ? undefined
          : new GatewayError('invalid_arguments', `Invalid arguments for tool ${quote(tool)}: ${fault}.`),
      );
    },
  };
}

/** `because` says why the call is not sent unchecked. */
export function schemaRefusal(tool: string, problem: string, because: string): GatewayError {
  const fix = "Mend the schema, or name the tool in the server's tools.unchecked.";
  const message = `The tool ${quote(tool)} cannot be called. ${problem} It is not called unchecked, since ${because}. ${fix}`;
  return new GatewayError('tool_schema_invalid', message);
}

export function schemaProblem(schema: Json): string | undefined {
  const digest = digestOf(schema);
  const problem = problems.get(digest) ?? (compiledSchemas.get(digest) ?? compile(schema)).problem ?? '';
  problems.set(digest, problem);
  return problem || undefined;
}

function compileOnce(schema: Json): Compiled {
  const known = inUse.get(schema as object);
  if (known) return known;
  const digest = digestOf(schema);
  const compiled = compiledSchemas.get(digest) ?? compile(schema);
  compiledSchemas.set(digest, compiled);
  if (isObject(schema)) inUse.set(schema, compiled);
  return compiled;
}

function compile(schema: Json): Compiled {
  const standard = standardSchema(asObject(schema));
  const keys = new CaseCheck(standard);
  try {
    if (!isObject(schema)) throw new Error('it is not an object');
    return { keys, validate: compileSchema(standard) };
  } catch (error) {
    return { keys, problem: `Its input schema does not compile: ${printable(messageOf(error).slice(0, 300))}.` };
  }
}

function findMiscasedKey(keys: CaseCheck, args: JsonObject): string | undefined {
  const miscased = keys.find(args);
  if (!miscased) return undefined;
  const { path, key, declared } = miscased;
  return `${placeOf(path)} has ${quote(key)}, which differs only in case from ${quote(declared)}; use that name`;
}

function findFault(validate: ValidateFunction, args: JsonObject): string | undefined {
  try {
    renewPatternBudget();
    if (validate.call(args, withPlainNumbers(args))) return undefined;
  } catch (error) {
    return error instanceof RangeError
      ? "they cannot be checked, because the tool's schema refers to itself without end"
      : `the schema's patterns took more than ${PATTERN_BUDGET} ms on them; send shorter text`;
  }
  return [...new Set(validate.errors?.slice(-MAX_FAULTS).map(describe))].join('; ');
}

function describe({ instancePath, message, params }: ErrorObject): string {
  const extra = params.additionalProperty ?? params.unevaluatedProperty;
  if (extra !== undefined) return `${placeOf(instancePath)} must not have the property ${quote(extra)}`;
  const allowed = params.allowedValues ?? params.allowedValue;
  const detail = allowed === undefined ? '' : `: ${JSON.stringify(allowed)}`;
  return `${placeOf(instancePath)} ${printable(`${message}${detail}`.slice(0, 500))}`;
}

function placeOf(pointer: string): string {
  return `arguments${printable(pointer.slice(0, 200))}`;
}
