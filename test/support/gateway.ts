// Runs the built command, as a user does.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSite, endpointsOf, ROOT } from './site.js';

export { OPERATOR_KEY, ROOT, scratch } from './site.js';

export const BIN = join(ROOT, 'bin/isthmus.js');

/**
 * Starts `isthmus serve` with these settings, and an operator whose key is OPERATOR_KEY unless they name their own.
 * Give `dir` to start again on an earlier gateway's folder, which then stays for its owner to remove.
 */
export async function startGateway(config, { dir, env = {}, args = [], port = 0, waitForReady = true } = {}) {
  const { remove, ...site } = createSite(config, dir);
  const { file, dataDir } = site;
  const child = spawn(
    process.execPath,
    [BIN, 'serve', '--config', file, '--data-dir', dataDir, '--port', String(port), ...args],
    {
      env: { ...process.env, ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
    },
  );
  let log = '';
  child.stderr.setEncoding('utf8').on('data', (text) => {
    log += text;
  });
  const killAtExit = () => child.kill('SIGKILL');
  process.once('exit', killAtExit);
  const exited = once(child, 'close').finally(() => process.off('exit', killAtExit));

  const [line] = await Promise.race([once(createInterface(child.stdout), 'line'), exited]);
  const url = /https?:\/\/[^/\s]+/.exec(String(line))?.[0];
  if (!url) throw new Error(`The gateway did not start:\n${log}`);
  for (let tries = 0; waitForReady && tries < 1500 && !(await fetch(`${url}/readyz`)).ok; tries++) await sleep(20);

  /** Ends the process, keeps its folder, and resolves to its exit code. */
  const kill = async (signal = 'SIGTERM') => {
    child.kill(signal);
    return (await exited)[0];
  };

  return {
    ...site,
    ...endpointsOf(url),
    pid: child.pid,
    log: () => log,
    kill,
    async stop() {
      await kill();
      remove();
    },
  };
}

/** Runs a command to its end. */
export function isthmus(args, { env = {}, input = '', cwd } = {}) {
  return new Promise((resolve) => {
    const options = { env: { ...process.env, ...env }, cwd, maxBuffer: 2 ** 26, timeout: 55_000 };
    const child = execFile(process.execPath, [BIN, ...args], options, (_, stdout, stderr) =>
      resolve({ code: child.exitCode, stdout, stderr }),
    );
    child.stdin.end(input);
  });
}
