/** The known word that `typed` is most likely a slip for, if any. */
export function closest(typed: string, known: Iterable<string>): string | undefined {
  const word = stem(typed);
  let best: string | undefined;
  let fewest = word.length > 5 ? 3 : 2;
  for (const candidate of known) {
    const other = stem(candidate);
    if (Math.abs(other.length - word.length) >= fewest) continue;
    const count = edits(word, other);
    if (count < fewest) [best, fewest] = [candidate, count];
  }
  return best;
}

export function didYouMean(typed: string, known: Iterable<string>): string {
  const all = [...known];
  const guess = closest(typed, all);
  return guess ? `Did you mean ${guess}?` : `Known: ${all.join(', ') || 'none'}.`;
}

function stem(word: string): string {
  return word.toLowerCase().replace(/[-_ ]/g, '').replace(/ies$/, 'y');
}

/** Insertions, deletions, changes and swaps of neighbours that turn one word into the other. */
function edits(from: string, to: string): number {
  const rows: number[][] = [];
  const at = (i: number, j: number): number => rows[i]?.[j] ?? Number.POSITIVE_INFINITY;
  for (let i = 0; i <= from.length; i++) {
    const row = [i];
    rows.push(row);
    for (let j = 1; j <= to.length; j++) {
      const change = at(i - 1, j - 1) + (from[i - 1] === to[j - 1] ? 0 : 1);
      const swapped = from[i - 1] === to[j - 2] && from[i - 2] === to[j - 1];
      row.push(Math.min(change, at(i - 1, j) + 1, at(i, j - 1) + 1, swapped ? at(i - 2, j - 2) + 1 : change));
    }
  }
  return at(from.length, to.length);
}
