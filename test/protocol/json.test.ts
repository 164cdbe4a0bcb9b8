import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import {
  canonicalJson,
  NestingError,
  parseJson,
  parseUntrustedJson,
  RawNumber,
  stringifyJson,
  withPlainNumbers,
} from '../../src/protocol/json.js';

const seeded = { seed: 20260728, numRuns: 500 };
const numberText = fc.stringMatching(/^-?(0|[1-9]\d{0,24})(\.\d{1,20})?([eE][+-]?\d{1,3})?$/);
const stringText = fc.string({ unit: fc.constantFrom(...'"\\:{[]}1.0e- é\u2028') }).map((text) => JSON.stringify(text));
/** Compact JSON text with numbers in every spelling, and strings that look like JSON. */
const { jsonText } = fc.letrec((tie) => ({
  jsonText: fc.oneof(
    { maxDepth: 4 },
    numberText,
    stringText,
    fc.constantFrom('true', 'false', 'null'),
    fc.array(tie('jsonText'), { maxLength: 4 }).map((items) => `[${items.join(',')}]`),
    fc
      .array(tie('jsonText'), { maxLength: 4 })
      .map((items) => `{${items.map((item, index) => `"k:${index}":${item}`).join(',')}}`),
  ),
}));

const attempt = (parse) => {
  try {
    return parse();
  } catch (error) {
    return error.name;
  }
};

describe('numbers', () => {
  test.each(['9007199254740997', '2.0', '1e999', '-0', '1E2', '0.10'])('%s keeps its spelling', (text) => {
    expect(parseJson(text)).toEqual(new RawNumber(text));
    expect(stringifyJson(parseJson(`{"n":[${text}]}`))).toBe(`{"n":[${text}]}`);
  });

  test('any compact text comes back byte for byte', () => {
    fc.assert(
      fc.property(jsonText, (text) => void expect(stringifyJson(parseJson(text))).toBe(text)),
      seeded,
    );
  });

  test('damaged text is accepted exactly when the engine accepts it, with the same value', () => {
    const damage = fc.constantFrom('', '"', '\\', '.', 'e', '-', '0', ',', ':', ' ', '{', ']');
    fc.assert(
      fc.property(jsonText, fc.nat(), damage, (text, place, replacement) => {
        const at = place % text.length;
        const damaged = text.slice(0, at) + replacement + text.slice(at + 1);
        expect(attempt(() => withPlainNumbers(parseJson(damaged)))).toEqual(attempt(() => JSON.parse(damaged)));
      }),
      { ...seeded, numRuns: 3000 },
    );
  });
});

describe('untrusted text', () => {
  test.each([
    ['{"a":1,"a":2}', true],
    ['{"a":1,"\\u0061":2}', true],
    ['[{"x":{"a":1,"b":{},"a":1}}]', true],
    ['{"__proto__":1,"__proto__":2}', true],
    ['{"a":":","A":{"a":1},"__proto__":{}}', false],
  ])('%s: duplicate keys %s', (text, expected) => {
    expect(parseUntrustedJson(text, 10).duplicateKeys).toBe(expected);
  });

  test('text with distinct keys is never suspected', () => {
    fc.assert(
      fc.property(jsonText, (text) => !parseUntrustedJson(text, 10).duplicateKeys),
      seeded,
    );
  });

  test('nesting is counted outside strings only', () => {
    expect(parseJson('[[["[[[["]]]', 3)).toEqual([[['[[[[']]]);
    expect(() => parseJson('[[[[]]]]', 3)).toThrow(NestingError);
    expect(() => parseJson('['.repeat(1e6), 128)).toThrow('limits.nesting');
  });

  test('__proto__ stays an ordinary key beside an exact number', () => {
    const text = '{"__proto__":{"n":2.0}}';
    expect(stringifyJson(parseJson(text))).toBe(text);
  });
});

test('canonical text ignores key order and nothing else', () => {
  const reversed = (value) => {
    if (Array.isArray(value)) return value.map(reversed);
    if (typeof value !== 'object' || value === null) return value;
    return Object.fromEntries(
      Object.entries(value)
        .reverse()
        .map(([key, member]) => [key, reversed(member)]),
    );
  };
  fc.assert(
    fc.property(fc.jsonValue(), (value) => {
      expect(canonicalJson(reversed(value))).toBe(canonicalJson(value));
      expect(JSON.parse(canonicalJson(value))).toEqual(JSON.parse(JSON.stringify(value)));
    }),
    seeded,
  );
});
