// The little Markdown that the generated pages need.

export const code = (value) => `\`${value}\``;
export const codes = (values) => values.map(code).join(', ');
export const paragraphs = (...parts) => parts.flat(Infinity).filter(Boolean).join('\n\n');

export function table(headings, rows) {
  const cell = (text = '') =>
    String(text)
      .replaceAll('|', '\\|')
      .replace(/\s*\n\s*/g, ' ');
  const line = (cells) => `| ${cells.map(cell).join(' | ')} |`;
  return [line(headings), `|${'---|'.repeat(headings.length)}`, ...rows.map(line)].join('\n');
}

/** Replaces what stands between `<!-- generated: NAME -->` and `<!-- end -->` with the block of that name. */
export function fill(page, blocks) {
  const marked = /<!-- generated: (.+?) -->\n.*?<!-- end -->/gs;
  const [found, wanted] = [[...page.matchAll(marked)].map(([, name]) => name), Object.keys(blocks)];
  if (String(found.toSorted()) !== String(wanted.toSorted())) {
    throw new Error(`The page marks the blocks ${codes(found)}, but its generator makes ${codes(wanted)}.`);
  }
  return page.replace(marked, (_, name) => `<!-- generated: ${name} -->\n\n${blocks[name]}\n\n<!-- end -->`);
}
