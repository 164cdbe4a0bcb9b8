// Does what docs/tutorial.md tells its reader to do, from the page's own text, in two shells and a browser.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { freePort } from '../../fixtures/free-port.js';
import { browserAvailable, launch, openConsole, titled } from '../console/browser.js';
import { BIN, ROOT, scratch } from '../support/gateway.js';
import { blocksOf } from './manual.js';

const ADDRESS = '127.0.0.1:8088';
const UUID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/;

describe.skipIf(!browserAvailable)(titled('the tutorial'), () => {
  const home = scratch();
  const folder = join(home, 'isthmus-tutorial');
  const terminals = [];
  /** What both terminals have printed since the reader last typed or saved anything. */
  let printed = '';
  let browser;

  afterAll(async () => {
    await Promise.all([browser?.close(), ...terminals.map((terminal) => terminal.close())]);
    rmSync(home, { recursive: true, force: true });
  });

  /** The reader's machine. Its gateway takes a free port, to which curl is led, and `npx` finds its server on disk. */
  function installAt(port) {
    mkdirSync(join(home, 'bin'));
    symlinkSync(BIN, join(home, 'bin/isthmus'));
    symlinkSync(join(ROOT, 'node_modules'), join(home, 'node_modules'));
    writeFileSync(join(home, '.npmrc'), 'offline=true\n');
    writeFileSync(join(home, '.curlrc'), `connect-to = ${ADDRESS}:127.0.0.1:${port}\n`);
    return { HOME: home, PATH: join(home, 'bin') + delimiter + process.env.PATH, ISTHMUS_PORT: String(port) };
  }

  /** A shell that ends at the first command to fail. */
  function openTerminal(env) {
    const shell = spawn('bash', ['-e'], { cwd: home, env, detached: true });
    const closed = once(shell, 'close');
    for (const stream of [shell.stdout, shell.stderr]) {
      stream.setEncoding('utf8').on('data', (text) => {
        printed += text.replaceAll(`127.0.0.1:${env.ISTHMUS_PORT}`, ADDRESS);
      });
    }
    const terminal = {
      type: (text) => shell.stdin.write(text),
      async run(text) {
        terminal.type(`${text}echo '(prompt)'\n`);
        await expect.poll(() => printed.includes('(prompt)') || shell.exitCode !== null).toBe(true);
        expect(shell.exitCode, text + printed).toBe(null);
      },
      async close() {
        if (shell.exitCode === null) process.kill(-shell.pid, 'SIGTERM');
        await closed;
      },
    };
    terminals.push(terminal);
    return terminal;
  }

  /** Each line must come in its turn. `…` is any text, and a table's columns may have any width. */
  function patternOf(text) {
    const literal = (line) => line.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
    const lines = text.trim().split('\n');
    return new RegExp(lines.map((line) => literal(line).replace(/ +/g, ' +').replaceAll('…', '.*')).join('[^]*'));
  }

  it('works as it is written', { timeout: 180_000 }, async () => {
    const port = await freePort();
    const env = installAt(port);
    let terminal = openTerminal(env);
    let id;

    for (const { language, title, text, at } of blocksOf('docs/tutorial.md')) {
      if (language === 'text') {
        await expect.poll(() => printed, { message: at }).toMatch(patternOf(text));
        id ??= UUID.exec(printed)?.[0];
        continue;
      }
      printed = '';
      if (title) writeFileSync(join(folder, title), text);
      else if (!text.startsWith('isthmus serve')) await terminal.run(text.replace(/\bID\b/g, id));
      else {
        terminal.type(text);
        terminal = openTerminal(env);
      }
    }

    browser = await launch();
    const page = await openConsole(browser, { url: `http://127.0.0.1:${port}` }, { token: null });
    await page.locator('input[type=password]').fill(readFileSync(join(folder, 'data/operator-token'), 'utf8'));
    await page.press('Sign in');
    await page.getByRole('link', { name: 'Calls' }).click();
    await page.getByRole('link', { name: 'files__write_file' }).click();
    const shown = () => page.locator('main').innerText();
    await expect.poll(shown).toMatch(patternOf('Changes to files need approval.\nLooks fine.'));
    expect(page.url()).toContain(id);
    expect(page.faults).toEqual([]);
  });
});
