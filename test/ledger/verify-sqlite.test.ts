import { Readable } from 'node:stream';
import { expect, test } from 'vitest';
import { canonicalFacts, entryHash } from '../../src/ledger/chain.js';
import { verifyExport } from '../../src/ledger/export.js';
import { collect, event, sqliteSite, times } from '../store/backends.js';

const brokenAt = (seq) => ({ valid: false, firstInvalidSeq: seq, rowsChecked: seq - 1, head: { seq: seq - 1 } });
const check = (lines, key?) => verifyExport(Readable.from(lines), key);
const hashOf = (entry) => entryHash({ ...entry, policy_decision: canonicalFacts(entry.policy_decision) });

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
