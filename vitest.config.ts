// A test file's name puts it in a project. docs/contributing/testing.md gives the rule.
import { defineConfig } from 'vitest/config';
import { noSkips } from './test/support/no-skips.js';

const SYSTEM = 'test/**/*.system.test.ts';
const EACH_DATABASE = 'test/**/*.db.test.ts';

// Tests talk only to loopback. With this set, Node 20 parses every root certificate as it starts, which triples the
// cost of each server process.
delete process.env.NODE_EXTRA_CA_CERTS;

const project = (name: string, options: object) => ({
  test: {
    name,
    provide: { project: name },
    // Generous, for a busy machine. No test should come near them.
    testTimeout: 60_000,
    hookTimeout: 90_000,
    expect: { poll: { timeout: 20_000, interval: 10 } },
    // Loading the gateway costs more than most files' tests, so a worker keeps its modules from file to file.
    isolate: false,
    execArgv: ['--max-semi-space-size=32', '--import', new URL('test/support/workers.js', import.meta.url).href],
    ...options,
  },
});

export default defineConfig({
  test: {
    // Here and not in the projects, where --maxWorkers would not override it. Tests wait on sockets and on the disk
    // for much of their time, so four keep two cores busy.
    maxWorkers: 4,
    ...(process.env.CI && { reporters: ['default', noSkips] }),
    projects: [
      project('fast', { include: ['test/**/*.test.ts'], exclude: [SYSTEM] }),
      project('system', { include: [SYSTEM, EACH_DATABASE], globalSetup: 'test/support/global-setup.ts' }),
    ],
  },
});
