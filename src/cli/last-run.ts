// A gateway notes in its data folder how it was started, so that `isthmus servers diff crm` needs no flags.
import { existsSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Overrides } from '../config/index.js';
import type { Settings } from '../config/settings.js';

const FILE = 'last-run.json';

/** `path` is its PATH: with another one, a server's command could be another program, which would trip its pin. */
export type LastRun = Pick<Overrides, 'file' | 'command' | 'upstream' | 'cwd' | 'port'> & { path?: string };

export function noteRun({ dataDir, file, port }: Settings, { command, upstream }: Overrides): void {
  const run: LastRun = { file, command, upstream, port, cwd: process.cwd(), path: process.env.PATH };
  const draft = join(dataDir, `${FILE}.${process.pid}`);
  try {
    writeFileSync(draft, JSON.stringify(run), { mode: 0o600 });
    renameSync(draft, join(dataDir, FILE));
  } catch {
    // A replica on PostgreSQL may have no folder to write to. Commands then need --config.
  }
}

export function lastRun(dataDir: string): LastRun {
  const note = join(dataDir, FILE);
  const owner = statSync(note, { throwIfNoEntry: false })?.uid;
  // It names programs to start, so under sudo the service's user must not be believed.
  if (owner === undefined || owner !== (process.getuid?.() ?? owner)) return {};
  const run: LastRun = JSON.parse(readFileSync(note, 'utf8'));
  return run.file === undefined || existsSync(run.file) ? run : {};
}
