// Runs the benchmark suites against the built gateway, and prints Markdown. Linux only: CPU and memory come from /proc.
import { existsSync, writeFileSync } from 'node:fs';
import { constants } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { cleanUp } from './harness/cleanup.js';
import { fromRoot } from './harness/processes.js';
import { describeMachine, printHeader, printSuite } from './harness/report.js';
import { CASES } from './isolation/cases.js';

const SUITES = [
  'peers',
  'http',
  'memory',
  'large',
  'fleet',
  'tools',
  'ledger',
  'storage',
  'search',
  'streams',
  'postgres',
  'distant',
  'isolation',
];
const MAX_ROUNDS = 25;
const USAGE = `Usage: node bench/run.js [SUITE…] [--quick] [--rounds N] [--json FILE] [--profile DIR] [--checkout DIR]

  SUITE          ${SUITES.join(', ')} or all. The default is peers.
  --quick        Tiny sizes and one round, to see that it all runs.
  --rounds N     From 1 to ${MAX_ROUNDS}. The default is 5.
  --json FILE    Also writes every sample there.
  --profile DIR  Writes a CPU profile of each gateway there, for bench/profile.js.
  --checkout DIR Measures the gateway that is built there, such as an earlier release.
  --ledger DIR   For search and isolation: keeps the filled ledger there, and uses it again in the next run.
  --tools DIR    For tools: real tools and labelled searches, in servers.json and searches.jsonl.
               See docs/reference/tools.md.

For isolation, which runs each case once:
  --case NAME    Runs only this case. Repeat it for several: ${Object.keys(CASES).join(', ')}.

Data goes under TMPDIR, which must be on a disk. A wrong reply ends the run with status 1; a missed target does not.`;

function readArguments() {
  const [flag, text] = [{ type: 'boolean', default: false }, { type: 'string' }];
  const options = { quick: flag, help: flag, rounds: text, json: text, profile: text, checkout: text, ledger: text };
  options.tools = text;
  options.case = { type: 'string', multiple: true, default: Object.keys(CASES) };
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const unknown = positionals.find((name) => name !== 'all' && !SUITES.includes(name));
  if (unknown) throw new Error(`There is no suite "${unknown}". Choose from ${SUITES.join(', ')} and all.`);
  const unknownCase = values.case.find((name) => !Object.hasOwn(CASES, name));
  if (unknownCase) throw new Error(`There is no case "${unknownCase}". Choose from ${Object.keys(CASES).join(', ')}.`);
  const rounds = Number(values.rounds ?? (values.quick ? 1 : 5));
  if (!Number.isInteger(rounds) || rounds < 1 || rounds > MAX_ROUNDS) {
    throw new Error(`--rounds takes a whole number from 1 to ${MAX_ROUNDS}.`);
  }
  const named = positionals.length > 0 ? new Set(positionals) : new Set(['peers']);
  const suites = named.has('all') ? SUITES : [...named];
  const [profile, checkout, ledger] = [values.profile, values.checkout ?? fromRoot(''), values.ledger].map(
    (folder) => folder && resolve(folder),
  );
  return { ...values, rounds, suites, profile, checkout, ledger };
}

async function main() {
  const { suites, json, help, ...options } = readArguments();
  if (help) return console.log(USAGE);
  if (!existsSync(join(options.checkout, 'dist/cli/main.js'))) {
    throw new Error(`Run \`npm run build\` in ${options.checkout} first.`);
  }
  const results = { machine: describeMachine(), options, suites: {} };
  const save = () => json && writeFileSync(json, `${JSON.stringify(results, null, 2)}\n`);
  save();
  printHeader(results);
  for (const name of suites) {
    const suite = await import(`./suites/${name}.js`);
    results.suites[name] = await suite.run(options);
    printSuite(name, results.suites[name]);
    save();
    await cleanUp();
  }
}

let ending = false;
async function end(status, error) {
  if (ending) return;
  ending = true;
  if (error) console.error(error.message);
  await cleanUp();
  process.exit(status);
}

for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => end(128 + constants.signals[signal]));
process.on('uncaughtException', (error) => end(1, error));
await main();
