// npm run interop [-- CLIENT... [--write]]. With no names it runs every client, and writes the table in
// docs/reference/clients.md.
// With names, it writes their rows only under --write.
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { CLIENTS } from './clients/index.js';
import { install, SetupError } from './install.js';
import { playSession } from './session.js';
import { writeRow } from './table.js';

function choose(names) {
  const ids = CLIENTS.map(({ id }) => id);
  const unknown = names.find((name) => !ids.includes(name));
  if (unknown) throw new SetupError(`There is no client "${unknown}". Name any of: ${ids.join(', ')}.`);
  return CLIENTS.filter(({ id }) => names.length === 0 || names.includes(id));
}

async function run(client) {
  const started = performance.now();
  const folder = mkdtempSync(join(tmpdir(), `isthmus-interop-${client.id}-`));
  const result = await playSession(client, folder);
  const { failures, revisions } = result;
  const passed = failures.length === 0;
  const seconds = Math.round((performance.now() - started) / 1000);
  console.log(
    `${passed ? 'pass' : 'FAIL'}  ${client.id}, on ${revisions.join(' and ') || 'no revision'}, in ${seconds} s`,
  );
  for (const { id, server, message } of failures) console.log(`      ${id}${server ? `, ${server}` : ''}: ${message}`);
  if (passed) rmSync(folder, { recursive: true });
  else console.log(`      The logs of the model, the client and the gateway are in ${folder}`);
  if (!passed) process.exitCode = 1;
  return { client, ...result };
}

// Children are ended on exit, which a signal would skip.
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));

try {
  const { values, positionals: names } = parseArgs({ options: { write: { type: 'boolean' } }, allowPositionals: true });
  const clients = choose(names);
  if (!existsSync(join(import.meta.dirname, '../dist/index.js'))) {
    throw new SetupError('The gateway is not built. Run `npm run build` first.');
  }
  install(clients);
  for (const client of clients) {
    const result = await run(client);
    if (values.write || names.length === 0) writeRow(result);
  }
} catch (error) {
  if (!(error instanceof SetupError)) throw error;
  console.error(error.message);
  process.exitCode = 2;
}
