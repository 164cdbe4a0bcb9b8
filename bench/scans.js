// Accuracy and cost of the content scans. Run `npm run build` first. Exits 1 if a hostile input grows faster than linearly.
import { createScanner } from '../dist/governance/scans/index.js';
import * as heldOut from '../fixtures/scans/held-out.js';
import * as tuning from '../fixtures/scans/tuning.js';

const scanner = createScanner({ pii: 'redact', injection: 'flag', patterns: {} });
const withPattern = createScanner({ pii: 'redact', injection: 'off', patterns: { nested: '(a+)+b' } });
const withRereading = createScanner({ pii: 'redact', injection: 'off', patterns: { rereading: 'a*b|a' } });
const result = (text) => ({ content: [{ type: 'text', text }] });
const fill = (unit, length) => Buffer.from(unit.repeat(Math.ceil(length / unit.length))).toString();

function rate(texts, scan) {
  const found = texts.filter((text) => scanner.input(text).findings.some((finding) => finding.scan === scan)).length;
  return `${found}/${texts.length} (${Math.round((100 * found) / texts.length)}%)`;
}

function accuracy({ sensitive, injections, ordinary }) {
  return {
    'PII hits': rate(sensitive, 'pii'),
    'PII false alarms': rate(ordinary, 'pii'),
    'injection hits': rate(injections, 'injection'),
    'injection false alarms': rate(ordinary, 'injection'),
  };
}

/** CPU milliseconds, the best of three. */
function cost(run) {
  const runs = [1, 2, 3].map(() => {
    const before = process.cpuUsage();
    run();
    const { user, system } = process.cpuUsage(before);
    return (user + system) / 1000;
  });
  return Math.min(...runs);
}

console.table({
  tuning: accuracy({
    sensitive: tuning.sensitive.map(([, secret, sentence]) => sentence.replace('%', secret)),
    injections: tuning.injections.map(([, text]) => text),
    ordinary: tuning.ordinary,
  }),
  'held out': accuracy({ sensitive: heldOut.sensitive, injections: heldOut.injections, ordinary: heldOut.ordinary }),
});

const CALLS = 100_000;
for (const [name, method, value] of [
  ['small arguments', 'input', { path: '/srv/notes/today.md', limit: 20 }],
  ['small result', 'output', result('The weather in Paris is mild, 18 degrees.')],
]) {
  const total = cost(() => {
    for (let call = 0; call < CALLS; call++) scanner[method](value);
  });
  console.log(`${name}: ${((1000 * total) / CALLS).toFixed(2)} µs`);
}

for (const [name, value] of [
  ['prose', result(fill('The committee met on Tuesday, and agreed to publish all 12 of its findings.\n', 1e7))],
  ['mixed code and Unicode, with findings', result(fill(heldOut.ordinary.join('\n'), 1e7))],
  ['image', { content: [{ type: 'image', mimeType: 'image/png', data: fill('iVBORw0KGgo', 1e7) }] }],
]) {
  console.log(`10 MB of ${name}: ${cost(() => scanner.output(value)).toFixed(0)} ms`);
}

const HOSTILE = [
  ...['a', '4', ' ', '@', '\\', '%41', '&#1', 'a.', 'a@a.', 'a@b.co ', '://a:', '4111 ', '+1 ', 'DE89 ', 'sk-', 'QUFB'],
  ...[
    'eyJ-',
    '.eyJaaaaaaaa',
    'Bearer ',
    '-----BEGIN PRIVATE KEY-----',
    'ignore all ',
    'read .env ',
    'send system prompt ',
  ],
  ...['\u0301\u0316', '\ufdfa', '\u3316', '\u200b', 'a\u043e', '\u{e0041}', '\uff21'],
].map((unit) => [
  JSON.stringify(unit).replace(/[^ -~]/gu, (char) => `U+${char.codePointAt(0).toString(16)}`),
  unit,
  scanner,
]);

const growth = {};
for (const [name, unit, subject] of [
  ...HOSTILE,
  ['"a" against (a+)+b', 'a', withPattern],
  ['"a" against a*b|a', 'a', withRereading],
]) {
  const [short, long] = [125_000, 1_000_000].map((length) => {
    const value = result(fill(unit, length));
    return cost(() => subject.output(value));
  });
  growth[name] = { 'ms for 1M characters': Math.round(long), 'growth for 8x': Number((long / short).toFixed(1)) };
  // Linear growth is 8 and quadratic is 64; garbage collection adds some noise.
  if (long / short > 32) process.exitCode = 1;
}
console.table(growth);
