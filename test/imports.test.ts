// The import direction of docs/contributing/architecture.md: nothing reaches upward, and there is no cycle.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from './support/gateway.js';

const SOURCE = join(ROOT, 'src');
/** A folder may also import whatever its imports may. `.` is the files that wire the parts together. */
const MAY_IMPORT = {
  util: [],
  protocol: ['util'],
  workers: ['protocol'],
  config: ['protocol'],
  capacity: ['config'],
  net: ['config'],
  telemetry: ['net'],
  store: ['telemetry'],
  ledger: ['store'],
  upstream: ['capacity', 'workers', 'telemetry'],
  catalog: ['upstream', 'ledger'],
  cluster: ['upstream', 'store'],
  governance: ['catalog', 'cluster'],
  search: ['catalog'],
  gateway: ['governance', 'search'],
  downstream: ['gateway'],
  operator: ['gateway'],
  '.': ['downstream', 'operator'],
  cli: ['.'],
};

const reachable = (folder) => [folder, ...MAY_IMPORT[folder].flatMap(reachable)];
const folderOf = (file) => (file.includes(sep) ? file.split(sep)[0] : '.');
const files = readdirSync(SOURCE, { recursive: true }).filter((file) => file.endsWith('.ts'));
const imports = files.flatMap((file) =>
  [...readFileSync(join(SOURCE, file), 'utf8').matchAll(/(?:from |import\(|import )'([^']+)'/g)].map(([, name]) => ({
    file,
    name,
  })),
);

test('no folder imports from above or beside it', () => {
  const local = imports.filter(({ name }) => name.startsWith('.'));
  const wrong = local.filter(({ file, name }) => {
    const target = relative(SOURCE, join(SOURCE, dirname(file), name));
    return !reachable(folderOf(file)).includes(folderOf(target));
  });
  expect(local.length).toBeGreaterThan(files.length);
  expect(wrong).toEqual([]);
});

test('the protocol folder imports nothing that does I/O', () => {
  const outside = imports.filter(({ file, name }) => folderOf(file) === 'protocol' && !name.startsWith('.'));
  expect(new Set(outside.map(({ name }) => name))).toEqual(new Set(['node:buffer', 'node:crypto']));
});

test('no file imports itself through others, not even for a type', () => {
  const targetOf = ({ file, name }) => join(dirname(file), name).replace(/\.js$/, '.ts');
  const local = imports.filter(({ name }) => name.startsWith('.'));
  const cycles = [];
  const finished = new Set();
  const visit = (file, path) => {
    if (path.includes(file)) cycles.push([...path.slice(path.indexOf(file)), file].join(' > '));
    else if (!finished.has(file)) {
      for (const each of local) if (each.file === file) visit(targetOf(each), [...path, file]);
      finished.add(file);
    }
  };
  for (const file of files) visit(file, []);
  expect(local.map(targetOf).filter((target) => !files.includes(target))).toEqual([]);
  expect(cycles).toEqual([]);
});
