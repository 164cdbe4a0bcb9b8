import { DETECTOR_GROUPS, type Detector } from './detectors.js';

export type Span = { kind: string; start: number; end: number };

/** `a@b.co` */
const SHORTEST_MATCH = 6;
const ANY_HINT = new RegExp(DETECTOR_GROUPS.map(({ hint }) => hint.source).join('|'));
const LOOKALIKE = /\\(?:[\\nrt]|u[\dA-Fa-f]{4})|[\u00a0\u2007\u2009\u202f\u2010-\u2013\uff01-\uff5e]/g;
const JSON_NUMBER = /(?<=[:,[]\s{0,200})\d+(?=\s{0,200}[,\]}])/y;
const MAY_HOLD_LOOKALIKE = /[\\\u00a0\u2007-\u202f\uff01-\uff5e]/;

/** The text's personal data and secrets, and what the operator's patterns find: in order, and never overlapping. */
export function findPii(text: string, findPatterns: (text: string) => Span[]): Span[] {
  let spans = findPatterns(text);
  const plain = MAY_HOLD_LOOKALIKE.test(text) ? text.replace(LOOKALIKE, toPlain) : text;
  if (plain !== text) spans = spans.concat(findPatterns(plain));
  if (text.length >= SHORTEST_MATCH && ANY_HINT.test(plain)) {
    for (const { hint, detectors } of DETECTOR_GROUPS) {
      if (hint.test(plain)) for (const detector of detectors) detect(plain, detector, spans);
    }
  }
  return spans.length > 1 ? merge(spans) : spans;
}

export function redact(text: string, spans: Span[]): string {
  const mayBeJson = /^\s*[[{]/.test(text);
  let redacted = '';
  let from = 0;
  let quotes = 0;
  for (const span of spans) {
    const before = text.slice(from, span.start);
    const marker = `[REDACTED_${span.kind.toUpperCase().replace(/[^\p{L}\p{N}]+/gu, '_')}]`;
    if (mayBeJson) quotes += before.replace(/\\./g, '').split('"').length - 1;
    // Results often hold JSON as text, which must still parse.
    redacted += before + (mayBeJson && quotes % 2 === 0 && isJsonNumber(text, span) ? `"${marker}"` : marker);
    from = span.end;
  }
  return redacted + text.slice(from);
}

function isJsonNumber(text: string, { start, end }: Span): boolean {
  JSON_NUMBER.lastIndex = start;
  return JSON_NUMBER.exec(text)?.[0].length === end - start;
}

/**
 * Keeps the length, so that positions hold for the original. Escapes are masked because results often hold JSON
 * as text, where the `n` of `\n` would otherwise join the next word.
 */
function toPlain(found: string): string {
  if (found.length === 2) return '  ';
  if (found.length === 6) {
    const char = String.fromCharCode(Number.parseInt(found.slice(2), 16));
    return /[\w+À-ɏ]/.test(char) ? '______' : '      ';
  }
  if (found >= '\uff01') return found.normalize('NFKC');
  return found >= '\u2010' && found <= '\u2013' ? '-' : ' ';
}

function detect(text: string, { kind, pattern, confirm }: Detector, spans: Span[]): void {
  pattern.lastIndex = 0;
  for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
    const length = confirm ? confirm(match[0]) : match[0].length;
    if (length > 0) spans.push({ kind, start: match.indices?.[1]?.[0] ?? match.index, end: match.index + length });
    // The real thing may begin inside a candidate that failed.
    pattern.lastIndex = match.index + Math.max(length, 1);
  }
}

function merge(spans: Span[]): Span[] {
  const merged: Span[] = [];
  for (const span of spans.sort((a, b) => a.start - b.start || b.end - a.end)) {
    const last = merged.at(-1);
    if (last && span.start < last.end) last.end = Math.max(last.end, span.end);
    else merged.push(span);
  }
  return merged;
}
