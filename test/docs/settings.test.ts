import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';

const schema = JSON.parse(readFileSync(new URL('../../schemas/config.schema.json', import.meta.url), 'utf8'));

/** Every key that the schema declares, wherever it is, with its own description or that of the mapping it refers to. */
function* keysIn(node) {
  if (typeof node !== 'object') return;
  for (const [key, { description, $ref }] of Object.entries(node.properties ?? {})) {
    const shared = schema.$defs[$ref?.split('/').at(-1)];
    // A definition with a title is a type such as "duration", and says nothing of the key.
    yield { key, description: description ?? (shared?.title ? undefined : shared?.description) };
  }
  for (const child of Object.values(node)) yield* keysIn(child);
}
const keys = [...keysIn(schema)];

test('every key is described in whole sentences', () => {
  expect(keys.length).toBeGreaterThan(250);
  expect(keys.filter(({ description = '' }) => !/^[A-Z`].* .* .*\.$/.test(description))).toEqual([]);
});

test('every key is on the page, with its description', () => {
  const rows = readFileSync(new URL('../../docs/reference/settings.md', import.meta.url), 'utf8').split('\n');
  const isListed = ({ key, description }) =>
    rows.some((row) => row.includes(`${key}\` |`) && row.endsWith(`| ${description.split(' Default: ')[0]} |`));
  expect(keys.filter((key) => !isListed(key))).toEqual([]);
});
