// A schema's patterns come from a server and run on a client's text, so neither may stall the gateway.
import { RE2JS } from 're2js';
import { interruptAfter } from '../deadlines.js';

/** For all the patterns of one check that RE2 cannot express. */
export const PATTERN_BUDGET = 250;
/** JavaScript's `\s`. RE2's is only the ASCII part. */
const SPACE = String.raw`\s\x0B\p{Z}\x{FEFF}`;
/** Its `\S`, as ranges, since a class cannot hold a negated one. */
const NOT_SPACE =
  String.raw`\x00-\x08\x0E-\x1F!-\x9F\xA1-\x{167F}\x{1681}-\x{1FFF}\x{200B}-\x{2027}\x{202A}-\x{202E}` +
  String.raw`\x{2030}-\x{205E}\x{2060}-\x{2FFF}\x{3001}-\x{FEFE}\x{FF00}-\x{10FFFF}`;
/** Its dot. RE2's leaves out only the line feed. */
const NOT_LINE_END = String.raw`[^\n\r\x{2028}\x{2029}]`;

export type Pattern = { test(text: string): boolean; toString(): string };

let spent = 0;

export function renewPatternBudget(): void {
  spent = 0;
}

/** Ajv tells patterns apart by their `toString`. */
export function compilePattern(source: string): Pattern {
  const test = linear(source) ?? interruptible(source);
  return { test, toString: () => source };
}

function linear(source: string): Pattern['test'] | undefined {
  // RE2 reads these as something else: a back-reference as an octal escape, `[]` and `[^]` as a class's start.
  if (/\\[1-9k]|\[\^?\]/.test(source)) return undefined;
  try {
    const pattern = RE2JS.compile(withUnicodeSpaces(RE2JS.translateRegExp(source)));
    return (text) => pattern.test(text);
  } catch {
    return undefined;
  }
}

function withUnicodeSpaces(source: string): string {
  let inClass = false;
  return source.replace(/\\.|[[\].]/gs, (token) => {
    if (token === '[' || token === ']') inClass = token === '[';
    if (token === '\\s') return inClass ? SPACE : `[${SPACE}]`;
    if (token === '\\S') return inClass ? NOT_SPACE : `[${NOT_SPACE}]`;
    return token === '.' && !inClass ? NOT_LINE_END : token;
  });
}

function interruptible(source: string): Pattern['test'] {
  const pattern = nativePattern(source);
  return (text) => {
    if (spent >= PATTERN_BUDGET) throw new Error('The time for patterns is spent.');
    return interruptAfter(PATTERN_BUDGET - spent, () => {
      const started = performance.now();
      const matches = pattern.test(text);
      // Even a quick match costs a thread to watch it.
      spent += performance.now() - started + 0.025;
      return matches;
    });
  };
}

/** `\-` compiles only without the `u` flag, and `\p{L}` works only with it. */
function nativePattern(source: string): RegExp {
  try {
    return new RegExp(source, 'u');
  } catch {
    return new RegExp(source);
  }
}
