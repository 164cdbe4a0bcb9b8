import fc from 'fast-check';
import { expect, it } from 'vitest';
import { sideBySide } from '../../console/lib/diff.js';
import { axisTop, barsOf } from '../../console/lib/traffic.js';

const textOf = (pieces) => pieces.map(({ text }) => text).join('');
const sideOf = (rows, side) => rows.flatMap((row) => (row[side] ? [textOf(row[side])] : [])).join('\n');

it('shows every character of both sides of a diff, and marks every line that differs', () => {
  const text = fc.string({ unit: fc.constantFrom('a', 'b', ' ', '\n', '\r', '😀', '\u200b'), maxLength: 40 });
  const property = fc.property(text, text, (before, after) => {
    const rows = sideBySide(before, after);
    expect([sideOf(rows, 'before'), sideOf(rows, 'after')]).toEqual([before, after]);
    for (const row of rows.filter(({ changed }) => !changed)) expect(row.before).toEqual(row.after);
  });
  fc.assert(property, { seed: 7, numRuns: 500 });
});

it('loses nothing of texts too large to line up', () => {
  const lines = (word) => Array.from({ length: 5000 }, (_, line) => `${word} ${line}`).join('\n');
  const rows = sideBySide(lines('old'), lines('new'));
  expect([sideOf(rows, 'before'), sideOf(rows, 'after')]).toEqual([lines('old'), lines('new')]);
});

it('sums points into bars, and keeps the quiet ones', () => {
  const at = (hour) => `2026-08-01T${hour}:00:00Z`;
  const points = ['01', '02', '07'].map((hour) => ({ at: at(hour), clientRevision: 'none', calls: Number(hour) }));
  const bars = barsOf({ since: at('01'), until: at('08'), points }, 'clientRevision', 3 * 3_600_000);
  expect(bars.map(({ total }) => total)).toEqual([3, 0, 7]);
});

it('ends an axis on a round number whose half is whole', () => {
  expect([0, 1, 3, 9, 10, 11, 45, 1001].map(axisTop)).toEqual([2, 2, 4, 10, 10, 20, 60, 2000]);
});
