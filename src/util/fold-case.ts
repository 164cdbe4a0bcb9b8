/** Through upper case, so that `ſ` folds to `s` as it does in servers that ignore case. */
export function foldCase(name: string): string {
  return name.toUpperCase().toLowerCase();
}
