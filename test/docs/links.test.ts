import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/site.js';
import { PAGES, proseOf } from './manual.js';

/** As GitHub makes them. A heading that comes again is numbered. */
function anchorsOf(page) {
  const slugs = [...proseOf(page).matchAll(/^#+ (.+)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, '')
      .replaceAll(' ', '-'),
  );
  return slugs.map((slug, index) => {
    const earlier = slugs.slice(0, index).filter((each) => each === slug).length;
    return earlier === 0 ? slug : `${slug}-${earlier}`;
  });
}

/** Links to other sites are left out, since tests talk only to loopback. */
const linksOf = (page) =>
  [...proseOf(page).matchAll(/\]\(([^)]*)\)/g)]
    .filter(([, link]) => !URL.canParse(link))
    .map(([, link]) => {
      const [path, anchor] = link.split('#');
      return { link, file: path ? join(dirname(page), path) : page, anchor };
    });

const exists = ({ file, anchor }) => existsSync(join(ROOT, file)) && (!anchor || anchorsOf(file).includes(anchor));

test.each(PAGES)('every link in %s leads somewhere', (page) => {
  const broken = linksOf(page).filter((link) => !exists(link));
  expect(broken.map(({ link }) => link)).toEqual([]);
});

test('the contents list every page', () => {
  const listed = ['README.md', 'docs/README.md', ...linksOf('docs/README.md').map(({ file }) => file)];
  expect(PAGES.filter((page) => !listed.includes(page))).toEqual([]);
});

test('every page that the code names exists', () => {
  const search = ['grep', '--only-matching', '-E', 'docs/[a-z/-]+\\.md', '--', '.', ':!*.md'];
  const mentions = execFileSync('git', search, { cwd: ROOT, encoding: 'utf8' }).trim().split('\n');
  expect(mentions.filter((mention) => !existsSync(join(ROOT, mention.split(':')[1])))).toEqual([]);
});
