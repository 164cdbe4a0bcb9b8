/** The start of a text, on one line. */
export function summaryOf(text: string, length: number): string {
  return clipped(text.trim().replace(/\s+/g, ' '), length);
}

/** At most `length` characters of a text, then an ellipsis if there were more. */
export function clipped(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text;
}
