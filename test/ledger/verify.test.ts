import { Readable } from 'node:stream';
import { expect, onTestFinished, test, vi } from 'vitest';
import { canonicalFacts, entryHash } from '../../src/ledger/chain.js';
import { verifyExport } from '../../src/ledger/index.js';
import { event, onBothDatabases, sqliteSite, times } from '../store/backends.js';

const brokenAt = (seq) => ({ valid: false, firstInvalidSeq: seq, rowsChecked: seq - 1, head: { seq: seq - 1 } });
const collect = (lines) => Readable.from(lines).toArray();
const check = (lines, key?) => verifyExport(Readable.from(lines), key);
const hashOf = (entry) => entryHash({ ...entry, policy_decision: canonicalFacts(entry.policy_decision) });

onBothDatabases((newSite) => {
  async function chainOf(length) {
    const opened = await (await newSite()).open();
    await times(length, (n) => opened.ledger.append(event({ correlationId: `c${n}` })));
    return opened;
  }

  test('an edit of any column names its row', async () => {
    const { ledger, database } = await chainOf(450);
    const [row] = await database.all('SELECT * FROM ledger WHERE seq = 401');
    for (const [column, value] of Object.entries(row).filter(([name]) => name !== 'seq')) {
      const edit = (to) => database.run(`UPDATE ledger SET ${column} = ? WHERE seq = 401`, [to]);
      await edit(typeof value === 'number' ? value + 1 : `${value} `);
      expect(await ledger.verify(), column).toMatchObject(brokenAt(401));
      await edit(value);
    }
    expect(await ledger.verify()).toMatchObject({ valid: true, rowsChecked: 450, firstInvalidSeq: null });
  });

  test('removed and reordered rows are named', async () => {
    const { ledger, database } = await chainOf(9);
    await database.run('DELETE FROM ledger WHERE seq = 7');
    expect(await ledger.verify()).toMatchObject({ ...brokenAt(7), problem: expect.stringMatching(/missing/) });
    const move = (from, to) => database.run('UPDATE ledger SET seq = ? WHERE seq = ?', [to, from]);
    await move(3, 0);
    expect(await ledger.verify()).toMatchObject(brokenAt(1));
    await move(4, 3);
    await move(0, 4);
    expect(await ledger.verify()).toMatchObject(brokenAt(3));
  });

  test('a row hashed again is named, and neither signed nor exported', async () => {
    const { ledger, database } = await chainOf(3);
    const [last] = await ledger.query({ order: 'newest', limit: 1 });
    const hash = hashOf({ ...last, reasoning: 'edited' });
    await database.run("UPDATE ledger SET reasoning = 'edited', entry_hash = ? WHERE seq = 3", [hash]);
    expect(await ledger.verify()).toMatchObject({ ...brokenAt(3), problem: expect.stringMatching(/signature/) });
    expect((await ledger.head()).signature).toBe('');
    await expect(collect(ledger.export({}))).rejects.toThrow(/fails verification.*Row 3/);
  });

  test('a head kept elsewhere shows a cut tail, even once the chain has grown again', async () => {
    const { ledger, database } = await chainOf(5);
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
});

test('a changed export fails, and one saved by an editor does not', async () => {
  const { ledger } = await sqliteSite().open();
  await times(3, (n) => ledger.append(event({ correlationId: `c${n}` })));
  const key = (await ledger.head()).public_key;
  const [a, b, c, seal] = await collect(ledger.export({}));
  const edited = { ...JSON.parse(c), reasoning: 'edited' };
  expect((await check([`\ufeff${a}`, b.replace('\n', '\r\n'), c, seal, ''], key)).valid).toBe(true);
  expect(await check([a, b.replace('"ok"', '"no"'), c, seal], key)).toMatchObject(brokenAt(2));
  expect(await check([a, c, b, seal], key)).toMatchObject(brokenAt(2));
  for (const lines of [
    [],
    [a, b, c],
    [a, b, seal],
    [b, c, seal],
    [a, b, c, seal, c],
    [a, b, '{"seq":', seal],
    [a, b.replace('{', '{"reasoning":"no",'), c, seal],
    [a, b.replace('"c1"', '"c9"'), c, seal],
    [a, b, JSON.stringify({ ...edited, entry_hash: hashOf(edited) }), seal],
    [a, b, c, seal.replace('"since":null', '"since":"2020"')],
  ]) {
    expect(await check(lines, key)).toMatchObject({ valid: false, problem: expect.any(String) });
  }
  const otherKey = (await (await sqliteSite().open()).ledger.head()).public_key;
  for (const wrong of [otherKey, 'nonsense', '']) expect((await check([a, b, c, seal], wrong)).valid).toBe(false);
});

test('calls go on during a verification, and those who ask together share it', async () => {
  const { ledger } = await sqliteSite().open();
  await times(2000, () => ledger.append(event()));
  const walks = [ledger.verify(), ledger.verify()];
  expect(await Promise.race([...walks, ledger.append(event()).then(() => 'appended')])).toBe('appended');
  const later = ledger.verify();
  expect(await walks[0]).toBe(await walks[1]);
  expect((await later).rowsChecked).toBe(2001);
});

test('text that SQLite holds as a blob counts as an edit', async () => {
  const { ledger, database } = await sqliteSite().open();
  await ledger.append(event());
  await database.run('UPDATE ledger SET agent_id = CAST(agent_id AS BLOB)');
  expect(await ledger.verify()).toMatchObject(brokenAt(1));
});
