import { mkdirSync, writeFileSync } from 'node:fs';
import { type FileHandle, open, realpath } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Sqlite from 'better-sqlite3';
import { LRUCache } from 'lru-cache';
import { messageOf } from '../../protocol/errors.js';
import { storeUnavailable } from '../failure.js';
import { CREATE_VERSIONS, isUnsharable, READ_VERSION, scriptsAfter } from '../migrations.js';
import type { Database, SqlValue } from '../store.js';
import { STATEMENT_TIMEOUT_MS, Timeout } from '../timeout.js';
import { isLocked, livingReplicas } from './locks.js';

export const FILE = 'isthmus.db';
const OPEN_TIMEOUT_MS = 30_000;
const PROBE_VALID_MS = 1000;

export class SqliteDatabase implements Database {
  readonly dialect = 'sqlite';
  private readonly statements = new LRUCache<string, Sqlite.Statement>({ max: 500 });
  /** The last of the writes that wait for another process's lock. */
  private backlog?: Promise<unknown>;
  private healthyUntil = 0;
  /** The write-ahead log. SQLite locks other files, so closing this one drops no lock. */
  private log?: FileHandle;
  private hasFailedToSync = false;

  private constructor(readonly connection: Sqlite.Database) {}

  static async open(dataDir: string): Promise<SqliteDatabase> {
    const path = join(dataDir, FILE);
    let database: SqliteDatabase | undefined;
    try {
      mkdirSync(dataDir, { recursive: true, mode: 0o700 });
      createPrivately(path);
      // SQLite's own wait for a lock would stop the event loop.
      const opened = new SqliteDatabase(new Sqlite(path, { timeout: 0 }));
      database = opened;
      await whenUnlocked(() => opened.setUp(), new Timeout(OPEN_TIMEOUT_MS));
      opened.log = await open(`${await realpath(path)}-wal`, 'r+');
      return opened;
    } catch (error) {
      database?.connection.close();
      throw new Error(`Cannot open the database ${path}. ${messageOf(error)}`);
    }
  }

  static openToRead(dataDir: string): SqliteDatabase {
    return new SqliteDatabase(new Sqlite(join(dataDir, FILE), { readonly: true, timeout: 0 }));
  }

  async all<Row>(sql: string, params: SqlValue[] = []): Promise<Row[]> {
    const select = (): Row[] => this.prepared(sql).all(params.map(bindable)) as Row[];
    if (!sql.trimStart().startsWith('SELECT')) return this.write(select);
    return whenUnlocked(select).catch((error) => this.fail(error));
  }

  run(sql: string, params: SqlValue[] = []): Promise<number> {
    return this.write(() => this.runNow(sql, params));
  }

  /** `work` runs in one piece under the write lock. Within it, use `runNow` and `prepared`. */
  transaction<Result>(work: () => Result): Promise<Result> {
    return this.write(() => this.atomically(work));
  }

  /** As `transaction`, but the main thread does not wait for the disk. Meanwhile readers can see what was written. */
  async transactionThenSync<Result>(work: () => Result): Promise<Result> {
    const result = await this.write(() => {
      // All that this leaves out is the sync of the log after the commit.
      this.connection.exec('PRAGMA synchronous = NORMAL');
      try {
        return this.atomically(work);
      } finally {
        this.connection.exec('PRAGMA synchronous = FULL');
      }
    });
    await this.sync();
    return result;
  }

  /** Makes durable whatever any process has committed. */
  async sync(): Promise<void> {
    try {
      await this.log?.datasync();
    } catch (error) {
      this.hasFailedToSync = true;
      this.fail(error);
    }
  }

  runNow(sql: string, params: SqlValue[] = []): number {
    return this.prepared(sql).run(params.map(bindable)).changes;
  }

  prepared(sql: string): Sqlite.Statement {
    let statement = this.statements.get(sql);
    if (!statement) {
      statement = this.connection.prepare(sql);
      this.statements.set(sql, statement);
    }
    return statement;
  }

  async healthy(): Promise<boolean> {
    if (performance.now() < this.healthyUntil) return true;
    try {
      // Several pages, since a full disk still takes a write that fits in an old one.
      await this.transaction(() => {
        this.runNow('INSERT INTO store_probe VALUES (zeroblob(32768))');
        this.runNow('DELETE FROM store_probe');
      });
    } catch {
      return false;
    }
    this.healthyUntil = performance.now() + PROBE_VALID_MS;
    return true;
  }

  async close(): Promise<void> {
    await this.backlog;
    this.healthyUntil = 0;
    this.connection.close();
    await this.log?.close();
  }

  private setUp(): void {
    this.connection.exec(`
      PRAGMA journal_mode = WAL;
      PRAGMA synchronous = FULL;
      PRAGMA foreign_keys = ON;
      PRAGMA secure_delete = FAST;
      PRAGMA cache_size = -2048;
      PRAGMA wal_autocheckpoint = 2048;
      PRAGMA journal_size_limit = 16777216;`);
    const scripts = (): string[] => {
      this.connection.exec(CREATE_VERSIONS);
      const { version } = this.prepared(READ_VERSION).get() as { version: number };
      return scriptsAfter(version, 'sqlite', isUnsharable(version) && livingReplicas(this.connection).length > 0);
    };
    if (scripts().length === 0) return;
    this.atomically(() => {
      for (const script of scripts()) this.connection.exec(script);
    });
  }

  /** A failed sync may have left a hole in the log, and recovery would drop every commit after it. */
  private restartLog(): void {
    const { busy } = this.prepared('PRAGMA wal_checkpoint(TRUNCATE)').get() as { busy: number };
    if (busy) throw new Sqlite.SqliteError('The log cannot be restarted while it is read.', 'SQLITE_BUSY');
    this.hasFailedToSync = false;
  }

  private atomically<Result>(work: () => Result): Result {
    if (this.hasFailedToSync) this.restartLog();
    this.prepared('BEGIN IMMEDIATE').run();
    try {
      const result = work();
      this.prepared('COMMIT').run();
      return result;
    } finally {
      if (this.connection.inTransaction) this.prepared('ROLLBACK').run();
    }
  }

  /** Writes happen in the order asked: at once, or behind those that found the database locked. */
  private async write<Result>(work: () => Result): Promise<Result> {
    if (!this.backlog) {
      try {
        return work();
      } catch (error) {
        if (!isLocked(error)) this.fail(error);
      }
    }
    const timeout = new Timeout(STATEMENT_TIMEOUT_MS);
    const result = Promise.resolve(this.backlog).then(() => whenUnlocked(work, timeout));
    const turn = Promise.allSettled([result]).then(() => {
      if (this.backlog === turn) this.backlog = undefined;
    });
    this.backlog = turn;
    return result.catch((error) => this.fail(error));
  }

  private fail(cause: unknown): never {
    this.healthyUntil = 0;
    throw storeUnavailable(cause);
  }
}

async function whenUnlocked<Result>(work: () => Result, timeout?: Timeout): Promise<Result> {
  try {
    for (; ; await sleep(1)) {
      try {
        return work();
      } catch (error) {
        if (!isLocked(error) || timeout?.isOver) throw error;
        timeout ??= new Timeout(STATEMENT_TIMEOUT_MS);
      }
    }
  } finally {
    timeout?.end();
  }
}

/** The driver binds every number as a float, which divides and compares unlike PostgreSQL's integers. */
function bindable(value: SqlValue): SqlValue | bigint {
  return Number.isSafeInteger(value) ? BigInt(value as number) : value;
}

/** Never opens a file that exists: closing it would drop this process's locks on it. */
function createPrivately(path: string): void {
  try {
    writeFileSync(path, '', { flag: 'wx', mode: 0o600 });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  }
}
