// Sums the gateway's traffic figures into the bars of a chart.
import type { RevisionPair, Traffic } from '../../src/operator/api.js';

export type Side = 'clientRevision' | 'upstreamRevision';
export type Bar = { start: number; total: number; calls: Map<string, number> };

/** What the revision `none` means on each side. */
export const NONE: Record<Side, string> = { clientRevision: 'Unnamed', upstreamRevision: 'Not sent' };

/** Newest first, and `none` last. */
export function revisionsIn(pairs: RevisionPair[], side: Side): string[] {
  const rank = (revision: string): string => (revision === 'none' ? '0' : revision);
  return [...new Set(pairs.map((pair) => pair[side]))].sort((a, b) => rank(b).localeCompare(rank(a)));
}

export function callsIn(pairs: RevisionPair[]): number {
  return pairs.reduce((sum, { calls }) => sum + calls, 0);
}

/** One bar for each `step` milliseconds, with or without calls. */
export function barsOf({ since, until, points }: Traffic, side: Side, step: number): Bar[] {
  const first = Math.floor(Date.parse(since) / step);
  const length = Math.floor(Date.parse(until) / step) - first + 1;
  const bars = Array.from(
    { length },
    (_, index): Bar => ({ start: (first + index) * step, total: 0, calls: new Map() }),
  );
  for (const point of points) {
    const bar = bars[Math.floor(Date.parse(point.at) / step) - first];
    if (!bar) continue;
    bar.total += point.calls;
    bar.calls.set(point[side], (bar.calls.get(point[side]) ?? 0) + point.calls);
  }
  return bars;
}

/** A round number at or above `most`, whose half is whole too. */
export function axisTop(most: number): number {
  const power = 10 ** Math.floor(Math.log10(Math.max(most, 1)));
  return [1, 2, 3, 4, 6, 8, 10].map((times) => times * power).find((top) => top >= most && top % 2 === 0) as number;
}
