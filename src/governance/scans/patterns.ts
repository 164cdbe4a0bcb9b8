import { createRequire } from 'node:module';
import type { RE2JS } from 're2js';
import type { Span } from './pii.js';

type OperatorPattern = { kind: string; expression: RE2JS };

/** Microseconds of CPU: what one scan starts with, and what it earns for each character that it gets past. */
const ALLOWANCE = { initial: 100_000, perCharacter: 5 };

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

/**
 * Finds the patterns in the texts of one scan. Each search is linear, but a pattern like `a*b|a` reads to the end of
 * the text again for every match. So once the allowance is spent, a match takes in the rest of its text.
 */
export function patternSearch(patterns: OperatorPattern[]): (text: string) => Span[] {
  let allowance = ALLOWANCE.initial;
  return (text) => {
    const spans: Span[] = [];
    for (const { kind, expression } of patterns) {
      // A yes or no costs RE2 much less than a position does.
      if (!expression.test(text)) continue;
      const matcher = expression.matcher(text);
      const started = cpuTime();
      while (matcher.find()) {
        const [start, end] = [matcher.start(), matcher.end()];
        const isSpent = cpuTime() - started > allowance + end * ALLOWANCE.perCharacter;
        if (isSpent || end > start) spans.push({ kind, start, end: isSpent ? text.length : end });
        if (isSpent) break;
      }
      allowance += text.length * ALLOWANCE.perCharacter - (cpuTime() - started);
    }
    return spans;
  };
}

/** Not the clock, by which a busy machine would redact more than an idle one. */
function cpuTime(): number {
  const { user, system } = process.cpuUsage();
  return user + system;
}
