import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CLIENTS } from './clients/index.js';
import { CASES } from './scenario.js';

const PAGE = join(import.meta.dirname, '../docs/reference/clients.md');
const BETWEEN_MARKS = /(?<=<!-- npm run interop writes this table\. -->\n)[\s\S]*(?=<!-- End of the table\. -->)/;

const line = (cells) => `| ${cells.join(' | ')} |`;

function row({ client, revisions, played, failures }) {
  const cell = ({ id, quirks }) => {
    if (failures.some((failure) => failure.id === id)) return '**Fails**';
    if (!played.includes(id)) return 'Not reached';
    return client.quirks?.[id] ? quirks[client.quirks[id]] : 'Yes';
  };
  return line([`\`${client.id}\``, client.title, revisions.join(', '), ...CASES.map(cell)]);
}

/** Writes one client's row, and keeps those of the others. */
export function writeRow(result) {
  const page = readFileSync(PAGE, 'utf8');
  const [old] = page.match(BETWEEN_MARKS) ?? [];
  if (old === undefined) throw new Error(`${PAGE} has lost the comments that mark the place of its table.`);
  const known = [row(result), ...old.split('\n')];
  const rows = CLIENTS.flatMap(({ id }) => known.find((text) => text.startsWith(`| \`${id}\` |`)) ?? []);
  const head = ['Name', 'Client', 'Speaks', ...CASES.map(({ title }) => title)];
  const table = [line(head), `|${'---|'.repeat(head.length)}`, ...rows].join('\n');
  writeFileSync(
    PAGE,
    page.replace(BETWEEN_MARKS, () => `\n${table}\n\n`),
  );
}
