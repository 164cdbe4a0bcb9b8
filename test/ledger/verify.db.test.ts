import { Readable } from 'node:stream';
import { expect, onTestFinished, test, vi } from 'vitest';
import { canonicalFacts, entryHash } from '../../src/ledger/chain.js';
import { verifyExport } from '../../src/ledger/export.js';
import { collect, event, onBothDatabases, times } from '../store/backends.js';

const brokenAt = (seq) => ({ valid: false, firstInvalidSeq: seq, rowsChecked: seq - 1, head: { seq: seq - 1 } });
const check = (lines, key?) => verifyExport(Readable.from(lines), key);
const hashOf = (entry) => entryHash({ ...entry, policy_decision: canonicalFacts(entry.policy_decision) });

onBothDatabases((newSite) => {
  async function chainOf(length) {
    const opened = await (await newSite()).open();
    await times(length, (n) => opened.ledger.append(event({ correlationId: `c${n}`, facts: { duration_ms: n } })));
    await opened.ledger.head();
    return opened;
  }

  test('an edit of any column names its row, or its group', async () => {
    const { ledger, database } = await chainOf(450);
    const [row] = await database.all('SELECT * FROM ledger WHERE seq = 405');
    for (const [column, value] of Object.entries(row).filter(([name]) => name !== 'seq')) {
      const edit = (to) => database.run(`UPDATE ledger SET ${column} = ? WHERE seq = 405`, [to]);
      await edit(typeof value === 'number' ? value + 1 : `${value} `);
      const isOfGroup = ['entry_hash', 'correlation_id', 'mac'].includes(column);
      expect(await ledger.verify(), column).toMatchObject(brokenAt(isOfGroup ? 401 : 405));
      const [shown] = await ledger.query({ after: 404, order: 'oldest', limit: 1 });
      expect(shown.problem, column).toMatch(/Row 405|rows 401 to 4/);
      await edit(value);
    }
    expect(await ledger.verify()).toMatchObject({ valid: true, rowsChecked: 450, firstInvalidSeq: null });
  });

  test('an edit of the text that rows share names the first of them', async () => {
    const { ledger, database } = await chainOf(3);
    await times(2, () => ledger.append(event({ reasoning: 'other' })));
    await ledger.head();
    await database.run("UPDATE ledger_forms SET reasoning = 'edited' WHERE reasoning = 'other'");
    expect(await ledger.verify()).toMatchObject(brokenAt(4));
  });

  test('a row that is stored another way, to hide it from a search, is named', async () => {
    const { ledger, database } = await chainOf(1);
    await database.run("UPDATE ledger_forms SET facts = replace(facts, 'verdict', ?)", ['\x01']);
    await database.run('UPDATE ledger SET policy_decision = policy_decision || ?', ['\x01verdict']);
    const [shown] = await ledger.query({ order: 'oldest', limit: 1 });
    expect(shown.policy_decision.event).toBe('proxy.verdict');
    expect(await ledger.verify()).toMatchObject(brokenAt(1));
  });

  test('removed and reordered rows are named', async () => {
    const { ledger, database } = await chainOf(40);
    await database.run('DELETE FROM ledger WHERE seq = 40');
    expect(await ledger.verify()).toMatchObject({ ...brokenAt(40), problem: expect.stringMatching(/missing/) });
    await database.run('DELETE FROM ledger WHERE seq = 35');
    expect(await ledger.verify()).toMatchObject({ ...brokenAt(35), problem: expect.stringMatching(/missing/) });
    const move = (from, to) => database.run('UPDATE ledger SET seq = ? WHERE seq = ?', [to, from]);
    await move(20, 0);
    expect(await ledger.verify()).toMatchObject(brokenAt(1));
    await move(21, 20);
    await move(0, 21);
    expect(await ledger.verify()).toMatchObject({ ...brokenAt(17), problem: expect.stringMatching(/rows 17 to 32/) });
  });

  test('a row hashed again is named, and neither signed nor exported', async () => {
    const { ledger, database } = await chainOf(3);
    const [last] = await ledger.query({ order: 'newest', limit: 1 });
    const hash = hashOf({ ...last, reasoning: 'edited' });
    await database.run("UPDATE ledger SET reasoning = 'edited', entry_hash = ? WHERE seq = 3", [hash]);
    expect(await ledger.verify()).toMatchObject({
      ...brokenAt(1),
      problem: expect.stringMatching(/1 to 3.*signature/),
    });
    expect((await ledger.head()).signature).toBe('');
    await expect(collect(ledger.export({}))).rejects.toThrow(/fails verification.*rows 1 to 3/);
  });

  test('a head kept elsewhere shows a cut tail, even once the chain has grown again', async () => {
    const { ledger, database } = await chainOf(3);
    await times(2, () => ledger.append(event()));
    const head = await ledger.head();
    expect((await ledger.verify(head)).valid).toBe(true);
    await database.run('DELETE FROM ledger WHERE seq > 3');
    expect(await ledger.verify(head)).toMatchObject(brokenAt(4));
    await times(4, () => ledger.append(event()));
    expect(await ledger.verify(head)).toMatchObject(brokenAt(5));
  });

  test('an export of a date range verifies with the public key alone', async () => {
    const { ledger } = await chainOf(0);
    vi.useFakeTimers({ toFake: ['Date'] });
    onTestFinished(() => void vi.useRealTimers());
    for (const second of [1, 2, 3, 4, 5]) {
      vi.setSystemTime(second * 1000);
      await ledger.append(event({ facts: { 10: 1, 9: '\0\u2028', '😀': 2, '\uff5e': 3 } }));
    }
    const key = (await ledger.head()).public_key;
    const lines = await collect(ledger.export({ since: 2000, until: 4000 }));
    expect(lines.map((line) => JSON.parse(line).seq)).toEqual([2, 3, 4, undefined]);
    expect(await check(lines, key)).toMatchObject({ valid: true, rowsChecked: 3, head: { seq: 4 } });
    expect(await check(await collect(ledger.export({ since: 9000 })), key)).toMatchObject({
      valid: true,
      rowsChecked: 0,
    });
  });

  test('an export checks its own rows and their neighbours, and no others', async () => {
    const { ledger, database } = await chainOf(0);
    vi.useFakeTimers({ toFake: ['Date'] });
    onTestFinished(() => void vi.useRealTimers());
    for (let second = 1; second <= 9; second++) {
      vi.setSystemTime(second * 1000);
      await ledger.append(event());
    }
    await ledger.head();
    const exported = (since, until) => collect(ledger.export({ since, until }));
    const redate = (seq, time) => database.run('UPDATE ledger SET written_at = ? WHERE seq = ?', [time, seq]);
    await redate(1, 1);
    expect(await exported(4000, 6000)).toHaveLength(4);
    await expect(exported()).rejects.toThrow(/Row 1 /);
    for (const [seq, time, since, until] of [
      [4, 3500, 4000, 6000],
      [6, 6500, 4000, 6000],
      [5, 4500, 5000, 5000],
      [5, 5500, 5000, 5000],
      [9, 8500, 9000, undefined],
    ]) {
      await redate(seq, time);
      await expect(exported(since, until)).rejects.toThrow(`Row ${seq} `);
      await redate(seq, seq * 1000);
    }
    await database.run('DELETE FROM ledger WHERE seq = 6');
    await expect(exported(4000, 6000)).rejects.toThrow(/Row 6 is missing/);
    await expect(exported(6000, 8000)).rejects.toThrow(/Row 6 is missing/);
  });
});
