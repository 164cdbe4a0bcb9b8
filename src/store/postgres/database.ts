import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { messageOf } from '../../protocol/errors.js';
import type { Logger } from '../../telemetry/telemetry.js';
import { storeUnavailable } from '../failure.js';
import { CREATE_VERSIONS, isUnsharable, READ_VERSION, scriptsAfter } from '../migrations.js';
import type { Database, SqlValue } from '../store.js';
import { NoAnswer, STATEMENT_TIMEOUT_MS, Timeout, withTimeout } from '../timeout.js';
import { Connector } from './connector.js';
import { LIVING_REPLICAS, LOCKS } from './locks.js';

const POOL_SIZE = 8;
/** Few, since the server gives operators' reads the same priority as commits. */
const READING_POOL_SIZE = 2;
const MIGRATION_MS = 60_000;
const PROBE_EVERY_MS = 250;
const STATEMENT_TIMEOUT = '57014';
const LONG_STALL_MS = 1000;
const QUOTED_OR_PARAMETER = /'[^']*'|"[^"]*"|--.*|\?/g;

export class PostgresDatabase implements Database {
  readonly dialect = 'postgres';
  private readonly pool: pg.Pool;
  /** Set while the server hangs. Statements are then refused at once, instead of each waiting out its time. */
  private hung?: Error;

  private constructor(
    private readonly driver: typeof pg,
    private readonly connector: Connector,
    poolSize: number,
    private readonly log?: Logger,
  ) {
    this.pool = connector.createPool(poolSize);
  }

  static open(url: string, log: Logger): Promise<PostgresDatabase> {
    return PostgresDatabase.start(url, POOL_SIZE, log, (database) => database.setUp());
  }

  static openToRead(url: string): Promise<PostgresDatabase> {
    // The first connection finds the host, and the way to it, that the pool then takes.
    return PostgresDatabase.start(url, READING_POOL_SIZE, undefined, async (database) => {
      (await database.connect()).end().catch(ignore);
    });
  }

  private static async start(
    url: string,
    poolSize: number,
    log: Logger | undefined,
    setUp: (database: PostgresDatabase) => Promise<void>,
  ): Promise<PostgresDatabase> {
    const [{ default: driver }, { hostsOf }] = await Promise.all([import('pg'), import('./url.js')]);
    let database: PostgresDatabase | undefined;
    try {
      database = new PostgresDatabase(driver, new Connector(driver, hostsOf(url)), poolSize, log);
      await setUp(database);
      return database;
    } catch (error) {
      await database?.close();
      // Without its cause, which may hold the URL and so the password.
      throw new Error(`Cannot open the PostgreSQL database. ${messageOf(error)}`);
    }
  }

  async all<Row>(sql: string, params: SqlValue[] = []): Promise<Row[]> {
    return (await this.query({ text: numberParameters(sql), values: params })).rows;
  }

  async run(sql: string, params: SqlValue[] = []): Promise<number> {
    return (await this.query({ text: numberParameters(sql), values: params })).rowCount ?? 0;
  }

  /** One statement, which is its own transaction. There is no way to keep one open, and so to hold a lock and stall. */
  async query(statement: pg.QueryConfig): Promise<pg.QueryResult> {
    if (this.hung) throw storeUnavailable(this.hung);
    const wait = new Timeout(Number.POSITIVE_INFINITY);
    try {
      return await this.send(statement);
    } catch (error) {
      // The server's own timeout runs on while it waits for us to send or read a large value. It undoes the statement.
      const isCancelled = error instanceof this.driver.DatabaseError && error.code === STATEMENT_TIMEOUT;
      if (isCancelled && wait.stalledMs > LONG_STALL_MS) return this.query(statement);
      if (error instanceof NoAnswer) void this.refuseUntilItAnswers(error);
      throw storeUnavailable(error);
    } finally {
      wait.end();
    }
  }

  /** A connection outside the pool. */
  connect(): Promise<pg.Client> {
    return this.connector.connect();
  }

  healthy(): Promise<boolean> {
    return this.run('INSERT INTO store_probe VALUES (1, now()) ON CONFLICT (id) DO UPDATE SET probed_at = now()').then(
      () => true,
      () => false,
    );
  }

  async close(): Promise<void> {
    if (!this.pool.ending) await this.pool.end();
    this.connector.destroySockets();
  }

  private async send(statement: pg.QueryConfig): Promise<pg.QueryResult> {
    const connecting = this.pool.connect();
    const client = await withTimeout(connecting, STATEMENT_TIMEOUT_MS).catch((error) => {
      connecting.then((late) => late.release(), ignore);
      throw error;
    });
    try {
      const result = await withTimeout(client.query(statement));
      client.release();
      return result;
    } catch (error) {
      client.release(true);
      throw error;
    }
  }

  private async setUp(): Promise<void> {
    const client = await this.connect();
    try {
      await withTimeout(this.refuseSharedSessions(client), 2 * STATEMENT_TIMEOUT_MS);
      await migrate(client);
    } finally {
      client.end().catch(ignore);
    }
  }

  /** A pooler in transaction mode takes LISTEN and session locks without complaint, and then loses them. */
  private async refuseSharedSessions(client: pg.Client): Promise<void> {
    const backend = await backendOf(client);
    // A pooler makes up the process id that it greets with.
    if (backend === (client as pg.Client & { processID: number }).processID) return;
    const other = await this.connect();
    try {
      await other.query('BEGIN');
      if ((await backendOf(other)) === backend || (await backendOf(client)) !== backend) {
        throw new Error('It is behind a pooler in transaction mode. Use session mode, or connect directly.');
      }
      await other.query('ROLLBACK');
    } finally {
      other.end().catch(ignore);
    }
  }

  private async refuseUntilItAnswers(cause: Error): Promise<void> {
    if (this.hung) return;
    this.hung = cause;
    this.log?.error({ err: cause }, 'PostgreSQL does not answer. Calls are refused until it does.');
    while (this.hung && !this.pool.ending) {
      try {
        await this.send({ text: 'SELECT 1' });
        this.hung = undefined;
        this.log?.info('PostgreSQL answers again.');
      } catch {
        await sleep(PROBE_EVERY_MS, undefined, { ref: false });
      }
    }
  }
}

async function migrate(client: pg.Client): Promise<void> {
  const run = (text: string) => withTimeout(client.query(text), MIGRATION_MS);
  await run(`BEGIN; SET LOCAL statement_timeout = ${MIGRATION_MS}`);
  await run(`SELECT pg_advisory_xact_lock(${LOCKS.migration}); ${CREATE_VERSIONS}`);
  const { rows } = await run(READ_VERSION);
  const [{ version }] = rows;
  const isInUse = isUnsharable(version) && (await run(LIVING_REPLICAS)).rows.length > 0;
  for (const script of scriptsAfter(version, 'postgres', isInUse)) await run(script);
  await run('COMMIT');
}

async function backendOf(client: pg.Client): Promise<number> {
  return (await client.query('SELECT pg_backend_pid() AS pid')).rows[0].pid;
}

/** Turns each `?` into `$1`, `$2`… */
export function numberParameters(sql: string): string {
  let count = 0;
  return replaceParameters(sql, () => `$${++count}`);
}

export function replaceParameters(sql: string, next: () => string): string {
  return sql.replace(QUOTED_OR_PARAMETER, (match) => (match === '?' ? next() : match));
}

function ignore(): void {}
