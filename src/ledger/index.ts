import type { SqliteDatabase } from '../store/sqlite/database.js';
import type { Statement, Store } from '../store/store.js';
import type { Logger } from '../telemetry/telemetry.js';
import { archivedEvent, type Removal } from './archive.js';
import { GENESIS } from './chain.js';
import type { Committer } from './committer.js';
import { lastCheckpoint, signedHead } from './head.js';
import { tableOf } from './jobs.js';
import type { Archived, ArchiveOrder, Head, Ledger, Range, SignedHead, Verification } from './ledger.js';
import { PostgresCommitter } from './postgres/committer.js';
import { Reader } from './reader.js';
import { Search } from './search.js';
import { Signer } from './signer.js';
import { SqliteCommitter } from './sqlite/committer.js';
import { Verifier } from './verifier.js';
import { Writer } from './writer.js';

const LOG_HEAD_EVERY_MS = 60_000;

export async function openLedger(store: Store, log: Logger): Promise<Ledger> {
  const { database, keys } = store;
  const table = tableOf(database);
  const source = { database, keys, table };
  const committer: Committer =
    database.dialect === 'sqlite'
      ? new SqliteCommitter(database as SqliteDatabase, keys)
      : await PostgresCommitter.open(store, log);
  const writer = new Writer(committer, log);
  const reader = new Reader(source, store, () => committer.linked(), log);
  const signer = new Signer(keys);

  /** A head that is kept elsewhere must not name a row that a power cut could still take. */
  async function onceSynced<Value>(value: Value): Promise<Value> {
    await committer.synced();
    return value;
  }
  const verifier = new Verifier((knownHead, signal) =>
    reader.result<Verification>({ kind: 'verify', knownHead }, signal).then(onceSynced),
  );
  async function head(): Promise<SignedHead> {
    await committer.linked();
    return onceSynced(await signedHead(source, signer));
  }
  async function* exportRows(range: Range, signal?: AbortSignal): AsyncGenerator<Uint8Array> {
    for await (const chunk of reader.values<Uint8Array>({ kind: 'export', range }, signal)) yield onceSynced(chunk);
  }

  async function archive(order: ArchiveOrder, signal?: AbortSignal): Promise<Archived> {
    const checkpointNow = async (): Promise<Head> => (await lastCheckpoint(source)) ?? GENESIS;
    const archived: Archived = { rows: 0, files: [], checkpoint: GENESIS };
    await committer.synced();
    for (;;) {
      archived.checkpoint = await checkpointNow();
      try {
        const removal = await reader.result<Removal | undefined>({ kind: 'archive', order }, signal);
        if (!removal) return archived;
        const { checkpoint, statements } = removal;
        await writer.add(archivedEvent(checkpoint, order), statements, false);
        archived.rows += checkpoint.seq - checkpoint.first_seq + 1;
        archived.files.push(checkpoint.file);
      } catch (error) {
        // Unless another gateway has archived the same rows meanwhile.
        if ((await checkpointNow()).seq === archived.checkpoint.seq) throw error;
      }
    }
  }

  // The log is a copy outside the database, against which a cut tail shows.
  let loggedHash = (await signedHead(source, signer)).hash;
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

  return {
    append: (event, alongside = [], isStale) =>
      writer.add(event, alongside, false, isStale) as Promise<'stale' | undefined>,
    appendIf: (guards, event) => writer.add(event, guards, true) as Promise<Statement | undefined>,
    fence: (replica) => committer.fence(replica),
    query: (filter) => committer.linked().then(() => new Search(source).query(filter)),
    search: (filter, signal) => reader.result({ kind: 'search', filter }, signal),
    callers: (names, filter, signal) => reader.result({ kind: 'callers', names, filter }, signal),
    count: (filter, signal) => reader.result({ kind: 'count', filter }, signal),
    calls: (filter, signal) => reader.result({ kind: 'calls', filter }, signal),
    countTools: (filter, signal) => reader.result({ kind: 'countTools', filter }, signal),
    head,
    verify: (knownHead, signal) => verifier.verify(knownHead, signal),
    export: exportRows,
    archive,
    async close() {
      clearInterval(timer);
      await Promise.all([writer.close(), reader.close()]);
      await logHead();
      await committer.close();
    },
  };
}
