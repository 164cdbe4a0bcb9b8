import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { ERRORS } from '../../src/protocol/errors.js';

test('the manual lists every code, with its status and number', () => {
  const manual = readFileSync(new URL('../../docs/reference/errors.md', import.meta.url), 'utf8');
  const listed = [...manual.matchAll(/^\| `(\w+)` \| (\d+) \| (-\d+) \|/gm)].map((row) => row.slice(1).join(' '));
  expect(listed).toEqual(Object.entries(ERRORS).map(([code, { status, rpc }]) => `${code} ${status} ${rpc}`));
});
