import {
  copyFileSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { expect, onTestFinished, test, vi } from 'vitest';
import { verifyExport } from '../../src/ledger/export.js';
import { archivePath, archivesIn, verifyArchives } from '../../src/ledger/files.js';
import { SEGMENT } from '../../src/ledger/table.js';
import { TAMPERED } from '../../src/ledger/verify.js';
import { collect, event, onBothDatabases, times } from '../store/backends.js';

const all = { order: 'oldest', limit: 100 } as const;

onBothDatabases((newSite) => {
  /** Row n is written at second n, and all in one commit, so that an archive ends inside a group. */
  async function chainOf(length) {
    const site = await newSite();
    const opened = await site.open();
    const { ledger } = opened;
    vi.useFakeTimers({ toFake: ['Date'] });
    onTestFinished(() => void vi.useRealTimers());
    await times(length, (n) => {
      vi.setSystemTime((n + 1) * 1000);
      return ledger.append(event({ correlationId: `call-${n + 1}`, facts: { tool: 't' } }));
    });
    const folder = join(site.folder, 'archive');
    const archive = async (through, by = ledger) =>
      by.archive({ before: through * 1000 + 1, last: length, folder, operator: 'ada' });
    return { ...opened, site, folder, archive, head: await ledger.head() };
  }

  test('old rows move to files that verify, and the chain goes on from a checkpoint', async () => {
    const { ledger, archive, folder, head } = await chainOf(40);
    const entries = await ledger.query(all);
    const checkpoint = { seq: 20, hash: entries[19].entry_hash };
    expect(await archive(0)).toMatchObject({ rows: 0, files: [] });
    expect(await archive(5)).toMatchObject({ rows: 5, files: [archivePath(folder, 1)] });
    expect(await archive(20)).toEqual({ rows: 15, files: [archivePath(folder, 6)], checkpoint });

    expect(readdirSync(folder).map((name) => statSync(join(folder, name)).mode & 0o777)).toEqual([0o600, 0o600]);
    const archived = await verifyArchives(await archivesIn(folder), head.public_key);
    expect(archived).toMatchObject({ valid: true, rowsChecked: 20, head: checkpoint });
    expect(await ledger.verify(head)).toMatchObject({ valid: true, rowsChecked: 22, checkpoint });
    expect(await ledger.query(all)).toEqual([
      ...entries.slice(20),
      expect.anything(),
      expect.objectContaining({ policy_decision: expect.objectContaining({ last_seq: 20, operator: 'ada' }) }),
    ]);
    for (const [range, rowsChecked] of [
      [{}, 22],
      [{ since: 21_000, until: 22_000 }, 2],
    ]) {
      const lines = Readable.from(await collect(ledger.export(range)));
      expect(await verifyExport(lines, head.public_key)).toMatchObject({ valid: true, rowsChecked });
    }
    await expect(collect(ledger.export({ until: 3000 }))).rejects.toThrow(/are archived/);
    expect(JSON.parse((await collect(ledger.export({ since: 3000 }))).at(-1)).since).toBe(entries[20].timestamp);
  });

  test('every row can go, with its index and its forms, while another gateway archives too', async () => {
    const rows = SEGMENT + 600;
    const { ledger, archive, database, site, head } = await chainOf(rows);
    const other = await site.open();
    await archive(100);
    expect(await ledger.count({ tool: 't' })).toBe(rows - 100);
    const [one, two] = await Promise.all([archive(rows), archive(rows, other.ledger)]);
    expect(one.rows + two.rows).toBe(rows - 100);
    expect(await ledger.verify(head)).toMatchObject({ valid: true, rowsChecked: 2, checkpoint: { seq: rows } });
    expect(await ledger.query({ ...all, correlationId: 'call-200' })).toEqual([]);
    expect(await database.all(`SELECT id FROM ledger_forms WHERE id <= ${SEGMENT}`)).toEqual([]);
    if (database.dialect !== 'sqlite') return;
    expect(await database.all("SELECT rowid FROM ledger_index WHERE ledger_index MATCH 'a' || hex('ci')")).toEqual([]);
  });

  test('a checkpoint with no row after it is a deletion', async () => {
    const { ledger, archive, database } = await chainOf(10);
    await archive(5);
    await ledger.head();
    await database.run('DELETE FROM ledger');
    expect(await ledger.verify()).toMatchObject({ valid: false, firstInvalidSeq: 6 });
  });

  test('a report of tampering goes to the archive, which then fails at that row', async () => {
    const { ledger, folder } = await chainOf(2);
    await ledger.append(event({ event: TAMPERED }));
    await ledger.archive({ before: Date.now() + 1, last: 3, folder });
    expect((await ledger.verify()).valid).toBe(true);
    expect(await verifyArchives(await archivesIn(folder))).toMatchObject({ valid: false, firstInvalidSeq: 3 });
  });

  test('a deletion with no checkpoint is caught, and so is a forged checkpoint', async () => {
    const { ledger, archive, database } = await chainOf(40);
    const hashes = (await ledger.query(all)).map((entry) => entry.entry_hash);
    await archive(10);
    await database.run('DELETE FROM ledger WHERE seq <= 16');
    expect(await ledger.verify()).toMatchObject({ valid: false, firstInvalidSeq: 11 });
    await expect(collect(ledger.export({}))).rejects.toThrow(/Row 16 is missing/);
    await expect(archive(30)).rejects.toThrow(/Row 11 is missing/);
    await database.run('UPDATE ledger_checkpoints SET seq = 16, hash = ?', [hashes[15]]);
    expect(await ledger.verify()).toMatchObject({ valid: false, problem: expect.stringMatching(/checkpoint/) });
    await expect(archive(30)).rejects.toThrow(/checkpoint/);
    await database.run('DELETE FROM ledger_checkpoints');
    expect(await ledger.verify()).toMatchObject({ valid: false, firstInvalidSeq: 1 });
  });

  test('nothing is deleted unless its archive reads back, and a run that was killed is taken up', async () => {
    const { ledger, archive, folder, database, site } = await chainOf(20);
    writeFileSync(folder, '');
    await expect(archive(10)).rejects.toThrow(/Cannot write the archive/);
    rmSync(folder);
    mkdirSync(folder);

    const foreign = await chainOf(20);
    copyFileSync((await foreign.archive(10)).files[0], archivePath(folder, 1));
    await expect(archive(10)).rejects.toThrow(/is not an archive of this ledger/);
    rmSync(archivePath(folder, 1));

    await database.run('ALTER TABLE ledger_segments RENAME TO out_of_reach');
    await expect(archive(10)).rejects.toMatchObject({ code: 'store_unavailable' });
    await database.run('ALTER TABLE out_of_reach RENAME TO ledger_segments');
    const whole = readFileSync(archivePath(folder, 1));
    writeFileSync(archivePath(folder, 1), whole.subarray(0, -20));
    await expect(archive(10)).rejects.toThrow(/damaged/);
    expect(await ledger.verify()).toMatchObject({ valid: true, rowsChecked: 20 });

    writeFileSync(archivePath(folder, 1), whole);
    writeFileSync(`${archivePath(folder, 1)}.killed.partial`, '');
    expect(await archive(15, (await site.open()).ledger)).toMatchObject({ rows: 15 });
    expect(readdirSync(folder)).toHaveLength(2);
  });

  test('a head that has been archived is checked through the files', async () => {
    const { ledger, archive, folder } = await chainOf(30);
    const entries = await ledger.query(all);
    for (const through of [5, 10, 15]) await archive(through);
    for (const seq of [3, 10, 15]) {
      expect((await ledger.verify({ seq, hash: entries[seq - 1].entry_hash })).valid).toBe(true);
      expect((await ledger.verify({ seq, hash: entries[0].entry_hash })).valid).toBe(false);
    }
    renameSync(archivePath(folder, 6), join(folder, 'elsewhere'));
    await expect(ledger.verify({ seq: 3, hash: entries[2].entry_hash })).rejects.toThrow(/cannot read/);
    expect(await verifyArchives(await archivesIn(folder))).toMatchObject({ valid: false, firstInvalidSeq: 6 });
  });
});
