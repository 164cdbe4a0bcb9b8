// A throw-away PostgreSQL cluster on a free loopback port. Node can run this file with its types stripped.
import { execFile } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';

const INSTALLED = '/usr/lib/postgresql';
const programs = (existsSync(INSTALLED) ? readdirSync(INSTALLED) : [])
  .sort((a, b) => Number(b) - Number(a))
  .map((version) => join(INSTALLED, version, 'bin'))
  .find((folder) => existsSync(join(folder, 'initdb')));

export const postgresAvailable = programs !== undefined;
/** For a suite's title, so that a skipped one says why. */
export const postgresTitle = postgresAvailable ? 'PostgreSQL' : 'PostgreSQL (skipped: install the postgresql package)';

export interface Postgres {
  url: string;
  /** The URL of a new, empty database. */
  createDatabase(): Promise<string>;
  /** Stops the server as a crash would, runs `whileDown`, and starts it again on the same port. */
  restart(whileDown?: () => unknown): Promise<void>;
  /** Stops the server and deletes its files. */
  stop(): Promise<void>;
}

export async function startPostgres(): Promise<Postgres> {
  if (!programs) throw new Error(`PostgreSQL is not installed under ${INSTALLED}.`);
  const folder = (await asOwner('mktemp', '-d', join(tmpdir(), 'isthmus-postgres-XXXXXX'))).trim();
  const data = join(folder, 'data');
  const port = await freePort();
  const run = (program: string, ...args: string[]) => asOwner(join(programs, program), ...args);
  const options = `-p ${port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c shared_buffers=32MB`;
  const start = () => run('pg_ctl', 'start', '-w', '-D', data, '-l', join(folder, 'log'), '-o', options);
  const halt = () => run('pg_ctl', 'stop', '-w', '-D', data, '-m', 'immediate');
  const urlOf = (name: string) => `postgres://postgres@127.0.0.1:${port}/${name}`;
  let databases = 0;

  await run('initdb', '-D', data, '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-locale', '--no-sync');
  await start();
  return {
    url: urlOf('postgres'),
    async createDatabase() {
      const name = `isthmus_${++databases}`;
      await run('createdb', '-h', '127.0.0.1', '-p', String(port), '-U', 'postgres', name);
      return urlOf(name);
    },
    async restart(whileDown) {
      await halt();
      try {
        await whileDown?.();
      } finally {
        await start();
      }
    },
    async stop() {
      await halt();
      await rm(folder, { recursive: true, force: true });
    },
  };
}

/** PostgreSQL refuses to run as root. */
async function asOwner(program: string, ...args: string[]): Promise<string> {
  const isRoot = process.getuid?.() === 0;
  const [command, ...rest] = isRoot ? ['runuser', '-u', 'postgres', '--', program, ...args] : [program, ...args];
  return (await promisify(execFile)(command, rest, { cwd: tmpdir() })).stdout;
}

export function freePort(): Promise<number> {
  return new Promise((resolve, reject) => {
    const server = createServer().on('error', reject);
    server.listen(0, '127.0.0.1', () => {
      const { port } = server.address() as AddressInfo;
      server.close(() => resolve(port));
    });
  });
}
