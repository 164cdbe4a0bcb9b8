// Real nginx on a loopback port, with the configuration that docs/reference/replicas.md gives.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from '../../fixtures/free-port.js';
import { ROOT, scratch } from './gateway.js';

const program = ['/usr/sbin/nginx', '/usr/local/bin/nginx', '/opt/homebrew/bin/nginx'].find(existsSync);
export const nginxAvailable = program !== undefined;
export const nginxTitle = nginxAvailable ? 'nginx' : 'nginx (skipped: install the nginx package)';

/** Only the addresses are changed. Choose `port` beforehand where the gateways must know it. */
export async function startNginx(urls, { port = undefined, serverOptions = '' } = {}) {
  port ??= await freePort();
  const folder = scratch();
  // Under root, the workers run as another user.
  chmodSync(folder, 0o755);
  const [, documented] = /```nginx\n(.*?)```/s.exec(readFileSync(join(ROOT, 'docs/reference/replicas.md'), 'utf8'));
  const servers = urls.map((url) => `server ${new URL(url).host} ${serverOptions};`).join('\n');
  const site = documented
    .replace(/^ *(server \S+;|ssl_.*)\n/gm, '')
    .replace('upstream isthmus {', `$&\n${servers}`)
    .replace(/listen .*;/, `listen 127.0.0.1:${port};`);
  const paths = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((name) => `${name}_temp_path ${name};`);
  const http = `access_log off; ${paths.join(' ')}\n${site}`;
  writeFileSync(join(folder, 'nginx.conf'), `daemon off; pid nginx.pid; events {} http { ${http} }`);

  const child = spawn(program, ['-p', folder, '-c', 'nginx.conf', '-e', 'error.log'], { stdio: 'ignore' });
  const kill = () => child.kill();
  process.once('exit', kill);
  const exited = once(child, 'exit').finally(() => process.off('exit', kill));
  // It writes this file once it has its port.
  while (!existsSync(join(folder, 'nginx.pid'))) {
    if (child.exitCode !== null) throw new Error(`nginx did not start:\n${readFileSync(join(folder, 'error.log'))}`);
    await sleep(20);
  }
  const url = `http://127.0.0.1:${port}`;
  return {
    url,
    mcp: `${url}/mcp`,
    async stop() {
      kill();
      await exited;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
