// The functions that a rule's `when` can call: standard CEL, its string extensions, and mixed arithmetic.
import { createRequire } from 'node:module';
import { type CelEnv, type CelFunc, CelScalar, celEnv, celFunc } from '@bufbuild/cel';
import { strings } from '@bufbuild/cel/ext';
import { LRUCache } from 'lru-cache';
import type { RE2JS } from 're2js';

const { BOOL, DOUBLE, INT } = CelScalar;

const ARITHMETIC: Record<string, (left: number, right: number) => number> = {
  '_+_': (left, right) => left + right,
  '_-_': (left, right) => left - right,
  '_*_': (left, right) => left * right,
  '_/_': (left, right) => left / right,
};

const ORDERINGS: Record<string, (left: bigint | number, right: bigint | number) => boolean> = {
  '_<_': (left, right) => left < right,
  '_<=_': (left, right) => left <= right,
  '_>_': (left, right) => left > right,
  '_>=_': (left, right) => left >= right,
};

/** JSON has one kind of number, so a rule must work whichever kind a caller sends. */
const MIXED_NUMBERS: CelFunc[] = [
  ...Object.entries(ARITHMETIC).flatMap(([name, apply]) => [
    celFunc(name, [INT, DOUBLE], DOUBLE, (left, right) => apply(Number(left), right)),
    celFunc(name, [DOUBLE, INT], DOUBLE, (left, right) => apply(left, Number(right))),
  ]),
  // The library's own would round the integer first.
  ...Object.entries(ORDERINGS).flatMap(([name, compare]) => [
    celFunc(name, [INT, DOUBLE], BOOL, compare),
    celFunc(name, [DOUBLE, INT], BOOL, compare),
  ]),
];

const patterns = new LRUCache<string, RE2JS>({
  max: 1000,
  maxSize: 100_000,
  sizeCalculation: (_compiled, source) => source.length + 1,
  memoMethod: (source) => {
    const re2: typeof import('re2js') = createRequire(import.meta.url)('re2js');
    return re2.RE2JS.compile(source);
  },
});

/** Left to itself, the library compiles a pattern at every match. */
export function compilePattern(source: string): RE2JS {
  return patterns.memo(source);
}

export const environment: CelEnv = celEnv({ funcs: [...strings, ...MIXED_NUMBERS], re2: { compile: compilePattern } });
