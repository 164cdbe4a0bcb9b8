import { setImmediate as nextTurn } from 'node:timers/promises';
import { GatewayError } from '../protocol/errors.js';
import type { Store } from '../store/store.js';
import { entryHash, GENESIS } from './chain.js';
import type { Head, Verification } from './ledger.js';
import { hashableOf, hasValidMac, type Row } from './row.js';
import { lastSeq } from './table.js';

const SLICE = 200;
const MAX_WAITING_WALKS = 16;

/** Walks the chain one verification at a time. Those who ask the same of a walk that has not begun share it. */
export class Verifier {
  private readonly waiting = new Map<string, Promise<Verification>>();
  private lastWalk: Promise<unknown> = Promise.resolve();

  constructor(private readonly store: Store) {}

  async verify(knownHead?: Head): Promise<Verification> {
    const question = `${knownHead?.seq}:${knownHead?.hash}`;
    const shared = this.waiting.get(question);
    if (shared) return shared;
    if (this.waiting.size >= MAX_WAITING_WALKS) {
      throw new GatewayError('overloaded', `${MAX_WAITING_WALKS} verifications are waiting. Try again when they end.`);
    }
    const walk = this.lastWalk.then(() => {
      this.waiting.delete(question);
      return this.walk(knownHead);
    });
    this.waiting.set(question, walk);
    this.lastWalk = Promise.allSettled([walk]);
    return walk;
  }

  private async walk(known: Head = GENESIS): Promise<Verification> {
    let head = GENESIS;
    const last = await lastSeq(this.store.database);
    for await (const rows of readRows(this.store, Number.MIN_SAFE_INTEGER, last)) {
      for (const row of rows) {
        const problem =
          problemWith(row, head, this.store) ??
          (row.seq === known.seq && row.entry_hash !== known.hash
            ? `Row ${row.seq} is not the head that was kept: the chain was replaced at or before it.`
            : undefined);
        if (problem) return brokenAfter(head, head.seq, problem);
        head = { seq: row.seq, hash: row.entry_hash };
      }
    }
    if (head.seq < known.seq) {
      return brokenAfter(head, head.seq, `The chain ends at row ${head.seq}, but once reached row ${known.seq}.`);
    }
    return { valid: true, rowsChecked: head.seq, firstInvalidSeq: null, head };
  }
}

/** Slices of the rows after one, up to another. Calls run between slices. */
export async function* readRows({ database }: Store, after: number, last: number): AsyncGenerator<Row[]> {
  const sql = `SELECT * FROM ledger WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT ${SLICE}`;
  for (let reached = after; reached < last; await nextTurn()) {
    const rows = await database.all<Row>(sql, [reached, last]);
    yield rows;
    reached = rows.at(-1)?.seq ?? last;
  }
}

export function problemWith(row: Row, previous: Head, { keys }: Store): string | undefined {
  const seq = previous.seq + 1;
  if (row.seq !== seq) return `Row ${seq} is missing: row ${row.seq} stands in its place.`;
  if (!hasItsTypes(row) || entryHash(hashableOf(row, previous.hash)) !== row.entry_hash) {
    return `Row ${seq} does not match its hash: it was edited or moved.`;
  }
  if (!hasValidMac(row.entry_hash, row, keys)) {
    return (
      `Row ${seq} does not match its signature: it was hashed again, its correlation id was edited, ` +
      'or the secret that signed it is not under previousSecrets.'
    );
  }
  return undefined;
}

export function brokenAfter(head: Head, rowsChecked: number, problem: string): Verification {
  return { valid: false, rowsChecked, firstInvalidSeq: head.seq + 1, problem, head };
}

/** SQLite lets a column hold a blob, which can read like the original text and yet match no filter. */
function hasItsTypes(row: Row): boolean {
  return (row.authorized === 0 || row.authorized === 1) && !Object.values(row).some(Buffer.isBuffer);
}
