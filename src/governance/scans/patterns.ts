import { createRequire } from 'node:module';
import type { RE2JS } from 're2js';

export type OperatorPattern = { kind: string; expression: RE2JS };

/** Compiled by RE2, which cannot be made to backtrack. The library is loaded only if there is a pattern. */
export function compilePatterns(patterns: Record<string, string>): OperatorPattern[] {
  return Object.entries(patterns).map(([kind, source]) => {
    const re2: typeof import('re2js') = createRequire(import.meta.url)('re2js');
    try {
      return { kind, expression: re2.RE2JS.compile(source) };
    } catch (cause) {
      throw new Error(
        `scans.patterns.${kind} will not compile: ${(cause as Error).message}. ` +
          'Write it in RE2 syntax, which has no lookaround or backreferences.',
        { cause },
      );
    }
  });
}
