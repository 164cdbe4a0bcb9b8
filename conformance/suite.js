import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parse } from 'yaml';

const SUITE = dirname(createRequire(import.meta.url).resolve('@modelcontextprotocol/conformance/package.json'));
const PRELOAD = new URL('preload.js', import.meta.url).href;

/** The scenarios that a revision's requirement set names for `server` or `client` mode, scored ones first. */
export function scenariosOf(revision, mode) {
  const set = parse(readFileSync(join(SUITE, 'requirements', `${revision}.yaml`), 'utf8'));
  return [
    ...set[mode].map((name) => ({ name, scored: true })),
    ...set.not_scored.filter(({ leg }) => leg === mode).map(({ scenario }) => ({ name: scenario, scored: false })),
  ];
}

/** Runs the suite's command, leaving its results and output in `folder`. Returns whether it succeeded. */
export async function runSuite(args, folder) {
  const child = spawn(process.execPath, ['--import', PRELOAD, join(SUITE, 'dist/index.js'), ...args, '-o', folder], {
    cwd: fileURLToPath(new URL('.', import.meta.url)),
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  for (const output of [child.stdout, child.stderr]) {
    output.on('data', (chunk) => appendFileSync(join(folder, 'suite.log'), chunk));
  }
  const kill = () => child.kill();
  process.once('exit', kill);
  const [code] = await once(child, 'close');
  process.off('exit', kill);
  return code === 0;
}

/** Checks by scenario. The suite writes them to `[server-]<scenario>-<time>/checks.json`. */
export function readChecks(folder, mode) {
  const checks = new Map();
  for (const path of readdirSync(folder, { recursive: true })) {
    const name = /^(.+)-\d{4}-\d\d-\d\dT[\d-]+Z\/checks\.json$/.exec(path.replaceAll('\\', '/'))?.[1];
    if (!name) continue;
    const scenario = mode === 'server' ? name.slice('server-'.length) : name;
    checks.set(scenario, JSON.parse(readFileSync(join(folder, path), 'utf8')));
  }
  return checks;
}
