import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { fill } from '../../scripts/reference/markdown.js';
import { FILES, generate, pathOf } from '../../scripts/reference/pages.js';

test.each(FILES)('docs/reference/%s is what the source gives', async (file) => {
  expect(readFileSync(pathOf(file), 'utf8'), `${file} is stale: run npm run docs`).toBe(await generate(file));
});

test('a page that has lost the marks of a block is refused', () => {
  expect(() => fill('# Metrics\n', { metrics: 'A table' })).toThrow('its generator makes `metrics`');
});
