// Usage: node conformance/run.js [RUN…] [--scenario NAME]…
// A RUN is a name in runs.js, or the start of some: `direct`, `legacy`, `modern`, `tasks`, `client`.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { startFixture } from '../fixtures/servers/start.js';
import { startGateway } from './gateway.js';
import { score, summary, table } from './report.js';
import { runs } from './runs.js';
import { readChecks, runSuite, scenariosOf } from './suite.js';

const { positionals: prefixes, values } = parseArgs({
  allowPositionals: true,
  options: { scenario: { type: 'string', multiple: true } },
});

const modeOf = (run) => (run.driver ? 'client' : 'server');
const oneScenario = (run, { name }) => ['--scenario', name, '--spec-version', run.revision, '--force'];

function chosenScenarios(run) {
  return scenariosOf(run.revision, modeOf(run)).filter(
    ({ name }) => (run.include?.(name) ?? true) && (values.scenario?.includes(name) ?? true),
  );
}

async function checkServer(run, scenarios, folder) {
  const fixture = await startFixture('--era', run.era);
  let gateway;
  try {
    if (!run.direct) gateway = await startGateway({ url: fixture.url });
    // Starting the suite costs more than most scenarios, so it is started once unless few of them are wanted.
    const wantsMost = scenarios.length > scenariosOf(run.revision, 'server').length / 2;
    const selections = wantsMost ? [['--requirements', run.revision]] : scenarios.map((one) => oneScenario(run, one));
    for (const selection of selections)
      await runSuite(['server', '--url', (gateway ?? fixture).url, ...selection], folder);
  } finally {
    await gateway?.stop();
    await fixture.stop();
    if (gateway) writeFileSync(join(folder, 'gateway.log'), gateway.log());
  }
  return readChecks(folder, 'server');
}

/** One scenario at a time: the suite would start every gateway at once, and some scenarios measure time. */
async function checkClient(run, scenarios, folder) {
  const failed = [];
  for (const scenario of scenarios) {
    const args = ['client', '--command', `node ${run.driver}`, '--timeout', '90000', ...oneScenario(run, scenario)];
    if (!(await runSuite(args, folder))) failed.push(scenario.name);
  }
  const checks = readChecks(folder, 'client');
  for (const name of failed) {
    const seen = checks.get(name) ?? [];
    if (seen.some(({ status }) => status === 'FAILURE' || status === 'WARNING')) continue;
    checks.set(name, [
      ...seen,
      { id: 'driver', status: 'FAILURE', errorMessage: 'The driver failed. See stderr.txt.' },
    ]);
  }
  return checks;
}

async function perform(run, folder) {
  mkdirSync(folder);
  const scenarios = chosenScenarios(run);
  try {
    const checks = await (run.driver ? checkClient : checkServer)(run, scenarios, folder);
    const rows = scenarios.map((scenario) => score(scenario, checks.get(scenario.name) ?? [], run.baseline));
    console.log(table(rows));
    return { ok: rows.every((row) => row.problems.length === 0), text: summary(rows) };
  } catch (error) {
    console.error(error.message);
    return { ok: false, text: 'could not be run' };
  }
}

function refuse(message) {
  console.error(message);
  process.exit(2);
}

for (const prefix of prefixes) {
  if (!runs.some(({ name }) => name.startsWith(prefix))) {
    refuse(`No run is named ${prefix}. Choose from ${runs.map(({ name }) => name).join(', ')}.`);
  }
}
const named = runs.filter(({ name }) => prefixes.length === 0 || prefixes.some((prefix) => name.startsWith(prefix)));
const offered = named.flatMap(chosenScenarios).map(({ name }) => name);
for (const name of values.scenario ?? []) {
  if (!offered.includes(name)) refuse(`These runs have no scenario ${name}. Leave out --scenario to see them all.`);
}

// Exiting, unlike dying of the signal, also ends the processes that were started.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));

const results = mkdtempSync(join(tmpdir(), 'isthmus-conformance-results-'));
const outcomes = [];
for (const run of named.filter((candidate) => chosenScenarios(candidate).length > 0)) {
  console.log(`\n${run.name} (${run.revision})`);
  outcomes.push({ name: run.name, ...(await perform(run, join(results, run.name))) });
}
console.log();
for (const { name, ok, text } of outcomes) console.log(`${ok ? 'ok  ' : 'MISS'} ${name.padEnd(18)} ${text}`);
if (outcomes.every(({ ok }) => ok)) {
  rmSync(results, { recursive: true });
} else {
  console.log(`\nEvery check and log is in ${results}`);
  process.exitCode = 1;
}
