import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { inspect } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { MAX_WAITING } from '../../src/ledger/writer.js';
import { event, onBothDatabases, onPostgres, sqliteSite, times, unreliableLink } from './backends.js';

const unavailable = { code: 'store_unavailable' };

onBothDatabases((newSite) => {
  test('processes that start together and are killed keep one chain, with every confirmed row', async () => {
    const site = await newSite();
    const writers = await times(3, () => {
      const args = ['--import', 'tsx', join(import.meta.dirname, 'appender.ts'), JSON.stringify(site.settings)];
      const child = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit'] });
      onTestFinished(() => void child.kill());
      const reports = [];
      createInterface(child.stdout).on('line', (line) => reports.push(JSON.parse(line)));
      return { child, reports, closed: once(child, 'close') };
    });
    await expect.poll(() => writers.every(({ reports }) => reports.length > 30), { timeout: 45_000 }).toBe(true);
    const { ledger, bus } = await site.open();
    await ledger.backup(join(site.folder, 'busy.db')).catch((error) => expect(error.message).toMatch(/pg_dump/));
    for (const { child, reports, closed } of writers) {
      const { replica } = reports[0];
      expect(await bus.isAlive(replica)).toBe(true);
      child.kill('SIGKILL');
      await closed;
      await expect.poll(() => bus.isAlive(replica)).toBe(false);
      const confirmed = reports.flatMap((report) => report.ids);
      const rows = await ledger.query({ agent: replica, order: 'oldest', limit: confirmed.length });
      expect(rows.map((row) => row.correlation_id)).toEqual(confirmed);
    }
    expect(await ledger.verify()).toMatchObject({ valid: true, rowsChecked: await ledger.count({}) });
  });
});

test('the queue of appends is bounded', async () => {
  const { ledger } = await sqliteSite().open();
  const accepted = times(MAX_WAITING, () => ledger.append(event()));
  await expect(ledger.append(event())).rejects.toMatchObject(unavailable);
  await accepted;
  expect(await ledger.count({})).toBe(MAX_WAITING);
});

test('a full disk refuses, loses nothing, and recovers', async () => {
  const { ledger, database } = await sqliteSite().open();
  await database.run('CREATE TABLE t (n INTEGER)');
  const [{ page_count }] = await database.all('PRAGMA page_count');
  await database.all(`PRAGMA max_page_count = ${page_count + 20}`);
  let written = 0;
  const append = async () => {
    await ledger.append(event({ reasoning: 'x'.repeat(500) }), [{ sql: 'INSERT INTO t VALUES (1)', params: [] }]);
    written++;
  };
  const fill = async () => {
    for (let round = 0; round < 1000; round++) await times(4, append);
  };
  await expect(fill()).rejects.toMatchObject({ ...unavailable, message: expect.stringMatching(/full/) });
  expect(await database.healthy()).toBe(false);
  expect(await ledger.verify()).toMatchObject({ valid: true, rowsChecked: written });

  await database.all('PRAGMA max_page_count = 1000000');
  await append();
  expect(await database.healthy()).toBe(true);
  expect(await ledger.verify()).toMatchObject({ valid: true, rowsChecked: written });
  expect(await database.all('SELECT count(*) AS n FROM t')).toEqual([{ n: written }]);
});

test("writes wait in order for another process's SQLite lock, and reads go on", async () => {
  const site = sqliteSite();
  const [holder, { database, ledger }] = await times(2, () => site.open());
  await database.run('CREATE TABLE t (n INTEGER)');
  await holder.database.run('BEGIN IMMEDIATE');
  const writes = [1, 2].map((n) => database.run('INSERT INTO t VALUES (?)', [n]));
  const appended = ledger.append(event());
  expect(await ledger.count({})).toBe(0);
  await holder.database.run('COMMIT');
  await Promise.all([...writes, database.run('INSERT INTO t VALUES (3)'), appended]);
  expect(await database.all('SELECT n FROM t')).toEqual([{ n: 1 }, { n: 2 }, { n: 3 }]);
});

onPostgres((newSite, cluster) => {
  test('a restart refuses appends, reports a gap, and keeps the chain and the claims', async () => {
    const site = await newSite();
    const [a, b] = await times(2, () => site.open());
    const heard = [];
    b.bus.onGap(() => heard.push('gap'));
    b.bus.subscribe('t', (payload) => heard.push(payload));
    await a.ledger.append(event());
    await a.bus.claim('browser');
    await cluster().restart(async () => {
      await expect(a.ledger.append(event())).rejects.toMatchObject(unavailable);
      expect(await a.database.healthy()).toBe(false);
      const database = site.settings.database.replace('postgres@', 'postgres:hunter2@');
      const error = await site.open({ database }).catch((refusal) => refusal);
      expect(error.message).toMatch(/Cannot open.*ECONNREFUSED/);
      expect(inspect(error)).not.toContain('hunter2');
    });
    expect(await b.bus.claim('browser')).toBe(a.bus.replica);
    await expect.poll(() => heard).toEqual(['gap']);
    await a.bus.publish('t', 'after');
    await expect.poll(() => heard).toEqual(['gap', 'after']);
    await b.ledger.append(event());
    expect(await a.ledger.verify()).toMatchObject({ valid: true, rowsChecked: 2 });
  });

  test('a commit whose answer is lost is refused, and the chain goes on from it', async () => {
    const site = await newSite();
    const link = await unreliableLink(site.settings.database);
    const { ledger } = await site.open({ database: link.url });
    link.loseNextCommit = true;
    await expect(ledger.append(event())).rejects.toMatchObject(unavailable);
    await ledger.append(event());
    expect(await ledger.verify()).toMatchObject({ valid: true, rowsChecked: 2 });
  });

  test('once a server is found to hang, appends are refused without waiting for it, until it answers', async () => {
    const site = await newSite();
    const link = await unreliableLink(site.settings.database);
    const { ledger, database } = await site.open({ database: link.url });
    link.hung = true;
    const first = await ledger.append(event()).catch((error) => error);
    const second = await ledger.append(event()).catch((error) => error);
    expect(first).toMatchObject(unavailable);
    expect(second.cause).toBe(first.cause);
    link.hung = false;
    await expect.poll(() => database.healthy()).toBe(true);
    await ledger.append(event());
    expect(await ledger.verify()).toMatchObject({ valid: true, rowsChecked: 1 });
  });
});
