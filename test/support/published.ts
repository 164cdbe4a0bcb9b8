// The reference servers, as they are published on npm.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { ROOT } from './gateway.js';

/** `everything`, `filesystem` or `memory` as a `mcpServers` entry, over stdio. */
export const published = (name, ...args) => ({
  command: process.execPath,
  args: [join(ROOT, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`), ...args],
});

/** Starts server-everything over `streamableHttp` or `sse`, held to loopback. */
export async function startEverything(transport, port = 0) {
  const { command, args } = published('everything', transport);
  const child = spawn(command, ['--import', join(ROOT, 'fixtures/faulty/loopback.js'), ...args], {
    env: { PORT: String(port) },
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  const exited = once(child, 'exit');
  const stop = async () => void (child.kill('SIGKILL') && (await exited));
  for await (const line of createInterface(child.stdout)) {
    const found = /^loopback port (\d+)/.exec(line)?.[1];
    if (!found) continue;
    // It logs every request, and would stall on a full pipe.
    setImmediate(() => child.stdout.resume());
    return { url: `http://127.0.0.1:${found}/${transport === 'sse' ? 'sse' : 'mcp'}`, port: +found, stop };
  }
  throw new Error('server-everything ended before it listened.');
}
