import { setMaxListeners } from 'node:events';
import { readdirSync } from 'node:fs';
import { getPriority } from 'node:os';
import { Readable } from 'node:stream';
import { expect, test, vi } from 'vitest';
import { verifyExport } from '../../src/ledger/export.js';
import { MAX_JOBS, MAX_ROWS_INLINE } from '../../src/ledger/reader.js';
import { collect, event, onBothDatabases, times } from '../store/backends.js';

const ROWS = 4 * MAX_ROWS_INLINE;
const cancelled = { code: 'cancelled' };
const isLinux = process.platform === 'linux';
const threads = () => (isLinux ? readdirSync('/proc/self/task') : []);

onBothDatabases((newSite) => {
  async function longChain() {
    const opened = await (await newSite()).open();
    await times(ROWS, (n) => opened.ledger.append(event({ correlationId: `c${n}`, facts: { tool: `t${n % 2}` } })));
    await opened.ledger.head();
    return opened;
  }

  test('a long ledger is read by a thread of low priority, which starts when it is needed', async () => {
    // Earlier files may have left idle workers in this process.
    const earlier = threads();
    const lowThreads = () => threads().filter((id) => !earlier.includes(id) && getPriority(Number(id)) > getPriority());
    const { ledger, database, close } = await longChain();
    const filter = { tool: 't1', order: 'newest', limit: 900 } as const;
    const entries = await ledger.query(filter);
    expect(await ledger.count({ correlationId: 'c7' })).toBe(1);
    expect(await ledger.count({ after: ROWS - 10 })).toBe(10);
    if (isLinux) expect(lowThreads()).toHaveLength(0);

    const reads = vi.spyOn(database, 'all');
    expect(JSON.parse(Buffer.from(await ledger.search(filter)).toString())).toEqual(entries);
    expect(await ledger.count({ tool: 't0' })).toBe(ROWS / 2);
    expect(await ledger.verify()).toMatchObject({ valid: true, rowsChecked: ROWS });
    const lines = await collect(ledger.export({}));
    expect(reads.mock.calls.filter(([sql]) => /FROM ledger(_rows)? WHERE/.test(sql))).toEqual([]);
    const { public_key: key } = await ledger.head();
    expect(await verifyExport(Readable.from(lines), key)).toMatchObject({ valid: true, rowsChecked: ROWS });
    if (isLinux) expect(lowThreads()).toHaveLength(1);

    await database.run("UPDATE ledger SET reasoning = 'edited' WHERE seq = 1500");
    expect(await ledger.verify()).toMatchObject({ valid: false, firstInvalidSeq: 1500 });
    await expect(ledger.export({})[Symbol.asyncIterator]().next()).rejects.toMatchObject({ code: 'ledger_invalid' });
    await close();
    if (isLinux) expect(lowThreads()).toHaveLength(0);
  });

  test('reads wait for their consumer, stop when it leaves, and are bounded', async () => {
    const { ledger, database } = await longChain();
    const paused = ledger.export({})[Symbol.asyncIterator]();
    await paused.next();
    expect(await ledger.count({})).toBe(ROWS);

    const leaving = new AbortController();
    setMaxListeners(MAX_JOBS, leaving.signal);
    const counts = Array.from({ length: MAX_JOBS - 1 }, () => ledger.count({}, leaving.signal).catch((error) => error));
    await expect(ledger.count({})).rejects.toMatchObject({ code: 'overloaded' });
    leaving.abort();
    expect((await Promise.all(counts)).at(-1)).toMatchObject(cancelled);

    const [one, other] = [new AbortController(), new AbortController()];
    const shared = [ledger.verify(undefined, one.signal), ledger.verify(undefined, other.signal)];
    one.abort();
    expect((await shared[1]).valid).toBe(true);
    const alone = ledger.verify(undefined, other.signal);
    other.abort();
    await expect(alone).rejects.toMatchObject(cancelled);

    // The paused export has not read this far, so it meets the edit.
    await database.run("UPDATE ledger SET reasoning = 'edited' WHERE seq = 1000");
    await expect(collect({ [Symbol.asyncIterator]: () => paused })).rejects.toThrow(/Row 1000/);
  });

  test('closing ends the reads that are under way', async () => {
    const { ledger } = await longChain();
    const paused = ledger.export({})[Symbol.asyncIterator]();
    await paused.next();
    await ledger.close();
    await expect(paused.next()).rejects.toThrow(/shutting down/);
  });
});
