// JSON that keeps every number as it was written. The engine's parser and writer do the work; a number that
// they would change travels through them as a marked string.
import { randomUUID } from 'node:crypto';

export type Json = null | boolean | number | string | RawNumber | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json | undefined;
}

/** Unguessable, so that no peer's string can pose as a number. */
const MARK = randomUUID();
const MARKED_NUMBER = new RegExp(`"${MARK}([^"]+)"`, 'g');
let wroteRawNumber = false;

/** A number that a double would change: `9007199254740997`, `2.0`, `1e999`. */
export class RawNumber {
  constructor(readonly text: string) {}

  toJSON(): string {
    wroteRawNumber = true;
    return MARK + this.text;
  }
}

export class NestingError extends Error {
  constructor(readonly limit: number) {
    super(`JSON is nested deeper than ${limit} levels (limits.nesting).`);
  }
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof RawNumber);
}

/** The value if it is an object, or else an empty one: for reading optional parts of a message. */
export function asObject(value: unknown): JsonObject {
  return isObject(value) ? value : {};
}

export function asArray(value: Json | undefined): Json[] {
  return Array.isArray(value) ? value : [];
}

export function asString(value: unknown): string | undefined {
  return typeof value === 'string' ? value : undefined;
}

/** Throws SyntaxError or NestingError. */
export function parseJson(text: string, maxDepth: number = Number.POSITIVE_INFINITY): Json {
  return build(text, survey(text, maxDepth).inexact);
}

/** As parseJson, and says whether an object named a key twice, which parsers resolve in different ways. */
export function parseUntrustedJson(text: string, maxDepth: number): { value: Json; duplicateKeys: boolean } {
  const { inexact, keys } = survey(text, maxDepth);
  const value = build(text, inexact);
  return { value, duplicateKeys: countKeys(value) !== keys };
}

export function stringifyJson(value: unknown): string {
  wroteRawNumber = false;
  const text = JSON.stringify(value);
  return wroteRawNumber ? text.replace(MARKED_NUMBER, '$1') : text;
}

/** Compact, with keys sorted at every depth: equal values give equal text. */
export function canonicalJson(value: Json | undefined): string {
  if (value instanceof RawNumber) return value.text;
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(',')}]`;
  if (!isObject(value)) return JSON.stringify(value ?? null);
  let members = '';
  for (const key of Object.keys(value).sort()) {
    if (value[key] !== undefined) members += `${members && ','}${JSON.stringify(key)}:${canonicalJson(value[key])}`;
  }
  return `{${members}}`;
}

/** The value with ordinary numbers, for libraries that know no others. */
export function withPlainNumbers(value: Json): Json {
  return mapLeaves(value, (leaf) => (leaf instanceof RawNumber ? Number(leaf.text) : leaf));
}

/** Replaces everything that is not an array or object. Parts with no change are shared, not copied. */
function mapLeaves(value: Json, replace: (leaf: Json) => Json): Json {
  if (Array.isArray(value)) {
    const items = value.map((item) => mapLeaves(item, replace));
    return items.some((item, index) => item !== value[index]) ? items : value;
  }
  if (!isObject(value)) return replace(value);
  let copy: JsonObject | undefined;
  for (const key of Object.keys(value)) {
    const member = value[key];
    const mapped = member === undefined ? member : mapLeaves(member, replace);
    if (mapped === member) continue;
    copy ??= { ...value };
    copy[key] = mapped;
  }
  return copy ?? value;
}

type Span = { start: number; end: number };

/** One pass over the text outside its strings: checks depth, counts keys, and finds the inexact numbers. */
function survey(text: string, maxDepth: number): { inexact: Span[]; keys: number } {
  const inexact: Span[] = [];
  let keys = 0;
  let depth = 0;
  for (let at = 0; at < text.length; at++) {
    const char = text[at] as string;
    if (char === '"') at = closingQuote(text, at);
    else if (char === ':') keys++;
    else if (char === '}' || char === ']') depth--;
    else if (char === '{' || char === '[') {
      if (++depth > maxDepth) throw new NestingError(maxDepth);
    } else if (char === '-' || (char >= '0' && char <= '9')) {
      const start = at;
      while ('0123456789.eE+-'.includes(text[at + 1] ?? ' ')) at++;
      const token = text.slice(start, at + 1);
      if (!survivesDouble(token)) inexact.push({ start, end: at + 1 });
    }
  }
  return { inexact, keys };
}

function survivesDouble(token: string): boolean {
  const number = Number(token);
  return String(number) === token && Math.abs(number) <= Number.MAX_SAFE_INTEGER;
}

function closingQuote(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); at !== -1; at = text.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (text[at - 1 - backslashes] === '\\') backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return text.length;
}

function build(text: string, inexact: Span[]): Json {
  // Also when its value goes unused: marking would turn a malformed number into a well-formed string.
  const value: Json = JSON.parse(text);
  if (inexact.length === 0) return value;
  let marked = '';
  let from = 0;
  for (const { start, end } of inexact) {
    marked += `${text.slice(from, start)}"${MARK}${text.slice(start, end)}"`;
    from = end;
  }
  return mapLeaves(JSON.parse(marked + text.slice(from)), (leaf) =>
    typeof leaf === 'string' && leaf.startsWith(MARK) ? new RawNumber(leaf.slice(MARK.length)) : leaf,
  );
}

function countKeys(value: Json | undefined): number {
  let keys = 0;
  if (Array.isArray(value)) for (const item of value) keys += countKeys(item);
  else if (isObject(value)) for (const key in value) keys += 1 + countKeys(value[key]);
  return keys;
}
