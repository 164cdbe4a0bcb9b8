import { randomUUID } from 'node:crypto';
import { rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { describe, expect, onTestFinished, test } from 'vitest';
import { newPostgresDatabase } from '../support/database.js';
import { postgresAvailable, postgresTitle, startPostgres } from '../support/postgres.js';
import { event, postgresSite, times, unreliableLink } from './backends.js';

const unavailable = { code: 'store_unavailable' };

describe.skipIf(!postgresAvailable)(postgresTitle, () => {
  test('a URL that lacks a password is refused with where to put one', async () => {
    const rules = join(tmpdir(), `isthmus-${randomUUID()}.conf`);
    writeFileSync(rules, 'host all all 127.0.0.1/32 scram-sha-256\n', { mode: 0o644 });
    onTestFinished(() => rmSync(rules));
    const cluster = await startPostgres(`hba_file=${rules}`);
    onTestFinished(cluster.stop);
    await expect(postgresSite(cluster.url).open()).rejects.toThrow('It needs a password. Put it in the URL');
  });

  test('a restart refuses appends, reports a gap, and keeps the chain and the claims', async () => {
    const cluster = await startPostgres();
    onTestFinished(cluster.stop);
    const site = postgresSite(cluster.url);
    const [a, b] = await times(2, () => site.open());
    const heard = [];
    b.bus.onGap(() => heard.push('gap'));
    b.bus.subscribe('t', (payload) => heard.push(payload));
    await a.ledger.append(event());
    await a.bus.claim('browser');
    await cluster.restart(async () => {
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
    const site = postgresSite(await newPostgresDatabase());
    const link = await unreliableLink(site.settings.database);
    const { ledger } = await site.open({ database: link.url });
    link.loseNextCommit = true;
    await expect(ledger.append(event())).rejects.toMatchObject(unavailable);
    await ledger.append(event());
    expect(await ledger.verify()).toMatchObject({ valid: true, rowsChecked: 2 });
  });

  test('once a server is found to hang, appends are refused without waiting for it, until it answers', async () => {
    const site = postgresSite(await newPostgresDatabase());
    const link = await unreliableLink(site.settings.database);
    const { ledger, database } = await site.open({ database: link.url });
    link.hung = true;
    const first = await ledger.append(event()).catch((error) => error);
    const second = await ledger.append(event()).catch((error) => error);
    const third = await ledger.append(event()).catch((error) => error);
    expect([first, second]).toMatchObject([unavailable, unavailable]);
    expect(third.cause).toBe(second.cause);
    link.hung = false;
    await expect.poll(() => database.healthy()).toBe(true);
    await ledger.append(event());
    expect(await ledger.verify()).toMatchObject({ valid: true, rowsChecked: 1 });
  });
});
