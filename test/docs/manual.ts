// The manual's pages, taken apart into prose and fenced blocks.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../support/site.js';

const FENCED = /^( *)```(\w*)(?: title="(.+)")?\n([\s\S]*?)^\1```$/gm;

export const PAGES = [
  'README.md',
  ...readdirSync(join(ROOT, 'docs'), { recursive: true })
    .filter((name) => name.endsWith('.md'))
    .map((name) => join('docs', name)),
];

const read = (page) => readFileSync(join(ROOT, page), 'utf8');

export const proseOf = (page) => read(page).replace(FENCED, '');

/** Each has its `language`, its `text`, the `title` of the file that it shows, and `at`, its page and line. */
export function blocksOf(page) {
  const text = read(page);
  return [...text.matchAll(FENCED)].map(({ 1: indent, 2: language, 3: title, 4: body, index }) => ({
    language,
    title,
    text: body.replace(new RegExp(`^${indent}`, 'gm'), ''),
    at: `${page}:${text.slice(0, index).split('\n').length}`,
  }));
}
