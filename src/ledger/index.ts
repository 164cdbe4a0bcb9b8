import type { PostgresDatabase } from '../store/postgres/database.js';
import type { SqliteDatabase } from '../store/sqlite/database.js';
import type { Statement, Store } from '../store/store.js';
import type { Logger } from '../telemetry/telemetry.js';
import { GENESIS } from './chain.js';
import { exportLines } from './export.js';
import type { Head, Ledger, SignedHead } from './ledger.js';
import { PostgresTable } from './postgres-table.js';
import { hasValidMac, type Row, SELECT_LAST } from './row.js';
import { Search } from './search.js';
import { headText, Signer } from './signer.js';
import { SqliteTable } from './sqlite-table.js';
import { Verifier } from './verify.js';
import { Writer } from './writer.js';

export { verifyExport } from './export.js';

const LOG_HEAD_EVERY_MS = 60_000;

export async function openLedger(store: Store, log: Logger): Promise<Ledger> {
  const { database, keys } = store;
  const table =
    database.dialect === 'sqlite'
      ? new SqliteTable(database as SqliteDatabase, keys)
      : new PostgresTable(database as PostgresDatabase, keys);
  const writer = new Writer(table, log);
  const search = new Search(database, table);
  const verifier = new Verifier(store);
  const signer = new Signer(keys);

  async function head(): Promise<SignedHead> {
    const [last] = await database.all<Head & Row>(SELECT_LAST);
    const { seq, hash } = last ?? GENESIS;
    const isOurs = !last || hasValidMac(hash, last, keys);
    return { seq, hash, signature: isOurs ? signer.sign(headText({ seq, hash })) : '', public_key: signer.publicKey };
  }

  // The log is a copy outside the database, against which a cut tail shows.
  let loggedHash = (await head()).hash;
  async function logHead(): Promise<void> {
    try {
      const signed = await head();
      if (signed.hash !== loggedHash) log.info({ head: signed }, 'Ledger head');
      loggedHash = signed.hash;
    } catch (err) {
      log.warn({ err }, 'The ledger head could not be read.');
    }
  }
  const timer = setInterval(() => void logHead(), LOG_HEAD_EVERY_MS).unref();

  const ledger: Ledger = {
    append: (event, alongside = [], isStale) =>
      writer.add(event, alongside, false, isStale) as Promise<'stale' | undefined>,
    appendIf: (guards, event) => writer.add(event, guards, true) as Promise<Statement | undefined>,
    query: (filter) => search.query(filter),
    count: (filter) => search.count(filter),
    head,
    verify: (knownHead) => verifier.verify(knownHead),
    export: (range) => exportLines(ledger, store, signer, range),
    backup: (path) => table.backup(path),
    async close() {
      clearInterval(timer);
      await writer.close();
      await logHead();
    },
  };
  return ledger;
}
