// Prints where a CPU profile's time went: self time by folder or package, and by function.
import { readFileSync } from 'node:fs';
import { markdownTable } from './harness/report.js';

const SHOWN = 40;

function originOf({ url, functionName }) {
  if (!url) return functionName.startsWith('(') ? functionName : '(native)';
  if (url.startsWith('node:')) return `node:${url.replace(/^node:(internal\/)?/, '').split('/')[0]}`;
  const [, name] = /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(url) ?? [];
  return name ?? url.replace(/.*\/dist\/([^/]+).*/, 'src/$1');
}

function functionOf({ url, functionName, lineNumber }) {
  const place = url && ` ${url.replace(/.*node_modules\/|.*\/(?=dist\/)/, '')}:${lineNumber + 1}`;
  return `\`${functionName.replaceAll('|', '\\|').slice(0, 80) || '(anonymous)'}\`${place}`;
}

/** Each busy sample's frame and length. A native function counts toward the folder or package that called it. */
function busySamples({ nodes, samples, timeDeltas }) {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  for (const node of nodes) for (const child of node.children ?? []) byId.get(child).parent = node;
  const ownerOf = (node) => (node.callFrame.url || !node.parent?.parent ? node : ownerOf(node.parent));
  return samples
    .map((id, at) => ({ node: byId.get(id), ms: (timeDeltas[at + 1] ?? 0) / 1000 }))
    .filter(({ node }) => node.callFrame.functionName !== '(idle)')
    .map(({ node, ms }) => ({ frame: node.callFrame, owner: ownerOf(node).callFrame, ms }));
}

function printBy(heading, samples, keyOf) {
  const totals = new Map();
  for (const sample of samples) totals.set(keyOf(sample), (totals.get(keyOf(sample)) ?? 0) + sample.ms);
  const busy = samples.reduce((sum, { ms }) => sum + ms, 0);
  const largest = [...totals].sort((a, b) => b[1] - a[1]).slice(0, SHOWN);
  const rows = largest.map(([key, ms]) => [key, ms.toFixed(0), `${((100 * ms) / busy).toFixed(1)}%`]);
  console.log(`${markdownTable([heading, 'Self ms', 'Share'], rows)}\n`);
}

const [file] = process.argv.slice(2);
if (!file) {
  console.error('Usage: node bench/profile.js FILE.cpuprofile, from `node bench/run.js --profile DIR`.');
  process.exit(1);
}
const samples = busySamples(JSON.parse(readFileSync(file, 'utf8')));
console.log('Main thread, from start to exit, less idle time. A wait for fsync counts as time in SQLite.\n');
printBy('Folder or package', samples, ({ owner }) => originOf(owner));
printBy('Function', samples, ({ frame }) => functionOf(frame));
