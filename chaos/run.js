// npm run chaos -- [--short] [--seed N] [--only sqlite|replicas|tampered|broken] [--sabotage NAME]
import { parseArgs } from 'node:util';
import { nginxAvailable } from '../test/support/nginx.ts';
import { postgresAvailable } from '../test/support/postgres.ts';
import { runTrial } from './trial.js';

/** How many of each fault, in the full form and in the short one. */
const ANYWHERE = {
  'gateway kills': [100, 6],
  'server kills': [40, 3],
  'gateway drains': [5, 1],
  'streams cut': [40, 4],
  'readers stalled': [10, 1],
  'slow readers': [10, 1],
  'readers gone': [10, 1],
  'large bursts': [20, 1],
  floods: [5, 1],
};
const ON_REPLICAS = { 'PostgreSQL restarts': [10, 1], 'gateway freezes': [3, 0], 'sequencer kills': [20, 2] };
const TAMPERING = { 'waiting rows removed': [10, 1], 'waiting rows edited': [10, 1] };
/** What the audit must find in each gateway of sabotage.js. */
const SYMPTOMS = {
  hasty: ['effect without a verdict row', 'answer without an outcome row'],
  forgetful: ['executed twice'],
  crossed: ['answer to the wrong caller'],
  negligent: ['interrupted call with no outcome'],
  revisionist: ['invalid chain'],
  careless: ['large payload damaged', 'large payload of another call', 'refusals miscounted'],
};
/** These trials test the audit and not the gateway, so the short form has only enough to show that it can fail. */
const SHORT_SABOTAGE = ['hasty', 'crossed'];
/** The faults that bring those symptoms out. */
const PROVOCATIONS = { careless: { 'large bursts': 1, floods: 1 } };
const USUAL_PROVOCATIONS = { 'gateway kills': 2, 'streams cut': 2 };

const { short, seed, only, sabotage } = parseArgs({
  options: {
    short: { type: 'boolean' },
    seed: { type: 'string', default: '1' },
    only: { type: 'string' },
    sabotage: { type: 'string' },
  },
}).values;
const sized = (table) => Object.fromEntries(Object.entries(table).map(([name, sizes]) => [name, sizes[short ? 1 : 0]]));
const print = (name, value, note = '') => console.log(`  ${name.padEnd(34)}${String(value).padStart(7)}  ${note}`);

async function holds(title, options) {
  console.log(`${title}, seed ${seed}`);
  const { counts, breaches } = await runTrial({ seed, ...options });
  for (const [name, count] of Object.entries(counts)) print(name, count);
  for (const [name, cases] of Object.entries(breaches)) print(name, cases.length, cases.slice(0, 5).join('; '));
  return Object.values(breaches).every((cases) => cases.length === 0);
}

const PARTS = {
  sqlite: () => holds('One gateway on SQLite', { faults: sized(ANYWHERE) }),
  async replicas() {
    if (!postgresAvailable || !nginxAvailable) {
      console.log('Three replicas: not run. Install the postgresql and nginx packages, or pass --only sqlite.');
      return false;
    }
    const faults = sized({ ...ANYWHERE, ...ON_REPLICAS });
    return holds('Three replicas on PostgreSQL, behind nginx', { replicated: true, faults });
  },
  async tampered() {
    if (!postgresAvailable || !nginxAvailable) {
      console.log('Tampering: not run. Install the postgresql and nginx packages, or pass --only sqlite.');
      return false;
    }
    console.log('Rows tampered with while they wait for the sequencer');
    const { counts, breaches } = await runTrial({ seed, replicated: true, faults: sized(TAMPERING) });
    for (const name of Object.keys(TAMPERING)) print(name, counts[name], 'each reported');
    const [problem] = breaches['invalid chain'];
    print('invalid chain', breaches['invalid chain'].length, problem ?? 'MISSED');
    return /tampered with while rows waited/.test(problem) && breaches['gateway crashed'].length === 0;
  },
  async broken() {
    console.log('Gateways broken on purpose');
    let caughtAll = true;
    const usual = short ? SHORT_SABOTAGE : Object.keys(SYMPTOMS);
    for (const [name, symptoms] of Object.entries(SYMPTOMS)) {
      if (!(sabotage === undefined ? usual : [sabotage]).includes(name)) continue;
      const env = { NODE_OPTIONS: `--import=${new URL(`sabotage.js?${name}`, import.meta.url)}` };
      const { breaches } = await runTrial({ seed, env, faults: PROVOCATIONS[name] ?? USUAL_PROVOCATIONS });
      for (const symptom of symptoms) {
        const { length } = breaches[symptom];
        print(symptom, length, `${name}: ${length > 0 ? 'caught' : 'MISSED'}`);
        caughtAll &&= length > 0;
      }
    }
    return caughtAll;
  },
};

if (only !== undefined && !Object.hasOwn(PARTS, only)) {
  console.error(`--only must be one of ${Object.keys(PARTS).join(', ')}.`);
  process.exit(2);
}
if (sabotage !== undefined && !Object.hasOwn(SYMPTOMS, sabotage)) {
  console.error(`--sabotage must be one of ${Object.keys(SYMPTOMS).join(', ')}.`);
  process.exit(2);
}
for (const part of only ? [only] : Object.keys(PARTS)) if (!(await PARTS[part]())) process.exitCode = 1;
console.log(process.exitCode ? 'Failed.' : 'Passed.');
