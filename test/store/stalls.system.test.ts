import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { describe, expect, onTestFinished, test } from 'vitest';
import { STATEMENT_TIMEOUT_MS } from '../../src/store/timeout.js';
import { newPostgresDatabase } from '../support/database.js';
import { postgresAvailable, postgresTitle } from '../support/postgres.js';
import { event, postgresSite, times } from './backends.js';

describe.skipIf(!postgresAvailable)(postgresTitle, () => {
  test('replicas that stall in a commit, past every timeout, lose no row and hold up nobody', async () => {
    const site = postgresSite(await newPostgresDatabase());
    const { ledger, database } = await site.open();
    await database.run('CREATE TABLE kept (value TEXT)');
    // The large commit is more than a socket takes at once, so the server is left waiting for the rest of it.
    const sizes = [1, 16_000_000];
    const stallers = sizes.map((bytes) => {
      const args = [site.settings, STATEMENT_TIMEOUT_MS + 1000, bytes].map((value) => JSON.stringify(value));
      const child = spawn(process.execPath, [join(import.meta.dirname, 'staller.js'), ...args], {
        stdio: ['ignore', 'pipe', 'inherit'],
      });
      onTestFinished(() => void child.kill());
      const lines = [];
      createInterface(child.stdout).on('line', (line) => lines.push(line));
      return { lines, closed: once(child, 'close') };
    });
    await expect.poll(() => stallers.map(({ lines }) => lines)).toEqual([['stalled'], ['stalled']]);

    const held = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND state LIKE 'idle in trans%'";
    expect(await database.all(held)).toEqual([]);
    for (let n = 0; n < 20; n++) await ledger.append(event());
    expect(stallers.map(({ lines }) => lines)).toEqual([['stalled'], ['stalled']]);

    for (const { lines, closed } of stallers) {
      await closed;
      expect(JSON.parse(lines[1])).toEqual({ failures: [], logged: [] });
    }
    expect(await database.all('SELECT length(value) AS n FROM kept ORDER BY n')).toEqual(sizes.map((n) => ({ n })));
    expect(await ledger.verify()).toMatchObject({ valid: true, rowsChecked: 28 });
  });

  test('replicas that never pause take turns', async () => {
    const site = postgresSite(await newPostgresDatabase());
    const replicas = await times(3, () => site.open());
    const written = [0, 0, 0];
    await times(3, async (index) => {
      for (; Math.max(...written) < 150; written[index]++) await replicas[index].ledger.append(event());
    });
    expect(Math.min(...written)).toBeGreaterThan(50);
    expect(await replicas[0].ledger.verify()).toMatchObject({ rowsChecked: written.reduce((a, b) => a + b) });
  });
});
