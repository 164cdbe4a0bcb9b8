// Lines up two texts side by side, and finds the words that differ within changed lines.

/** Past this many comparisons, all between the common start and the common end counts as changed. */
const MAX_CELLS = 1_000_000;
/** Rewritten lines are compared word by word, so each gets a smaller share. */
const MAX_WORD_CELLS = 40_000;

export type Piece = { text: string; changed: boolean };
/** A side is absent where it has no line. */
export type DiffRow = { changed: boolean; before?: Piece[]; after?: Piece[] };
type Run = { same: boolean; before: string[]; after: string[] };

export function sideBySide(before: string | null, after: string | null): DiffRow[] {
  return runs(before?.split('\n') ?? [], after?.split('\n') ?? [], MAX_CELLS).flatMap((run) =>
    Array.from({ length: Math.max(run.before.length, run.after.length) }, (_, index) =>
      rowOf(run.before[index], run.after[index]),
    ),
  );
}

function rowOf(before: string | undefined, after: string | undefined): DiffRow {
  if (before === undefined || after === undefined || before === after) {
    const whole = (text?: string): Piece[] | undefined => (text === undefined ? text : [{ text, changed: false }]);
    return { changed: before !== after, before: whole(before), after: whole(after) };
  }
  const found = runs(words(before), words(after), MAX_WORD_CELLS);
  const side = (name: 'before' | 'after'): Piece[] =>
    found.map((run) => ({ text: run[name].join(''), changed: !run.same })).filter(({ text }) => text);
  return { changed: true, before: side('before'), after: side('after') };
}

function words(line: string): string[] {
  return line.match(/[\p{L}\p{N}]+|./gsu) ?? [];
}

/** Alternating runs of what the two share and what they do not, by longest common subsequence. */
function runs(before: string[], after: string[], maxCells: number): Run[] {
  const shorter = Math.min(before.length, after.length);
  let start = 0;
  while (start < shorter && before[start] === after[start]) start++;
  let end = 0;
  while (start + end < shorter && before.at(-1 - end) === after.at(-1 - end)) end++;
  const left = before.slice(start, before.length - end);
  const right = after.slice(start, after.length - end);
  const shared = (items: string[]): Run => ({ same: true, before: items, after: items });
  const middle =
    left.length * right.length > maxCells ? [{ same: false, before: left, after: right }] : align(left, right);
  return [shared(before.slice(0, start)), ...middle, shared(before.slice(before.length - end))];
}

function align(left: string[], right: string[]): Run[] {
  const width = right.length + 1;
  const table = new Uint32Array((left.length + 1) * width);
  const common = (l: number, r: number): number => table[l * width + r] as number;
  for (let l = left.length - 1; l >= 0; l--) {
    for (let r = right.length - 1; r >= 0; r--) {
      table[l * width + r] =
        left[l] === right[r] ? common(l + 1, r + 1) + 1 : Math.max(common(l + 1, r), common(l, r + 1));
    }
  }
  const found: Run[] = [];
  for (let l = 0, r = 0; l < left.length || r < right.length; ) {
    const same = left[l] === right[r];
    if (found.at(-1)?.same !== same) found.push({ same, before: [], after: [] });
    const run = found.at(-1) as Run;
    const removed = !same && l < left.length && (r === right.length || common(l + 1, r) >= common(l, r + 1));
    if (same || removed) run.before.push(left[l++] as string);
    if (!removed) run.after.push(right[r++] as string);
  }
  return found;
}
