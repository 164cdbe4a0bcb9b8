import { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { messageOf } from '../../protocol/errors.js';
import type { Logger } from '../../telemetry/telemetry.js';
import { PATIENCE_MS, storeUnavailable } from '../failure.js';
import { CREATE_VERSIONS, READ_VERSION, scriptsAfter } from '../migrations.js';
import type { Database, SqlValue } from '../store.js';

/** Advisory locks of the two-number kind, which never collide with those that replicas hold to show life. */
export const LOCKS = { migration: '1769174120, 1', chain: '1769174120, 2' };
const PROBE_EVERY_MS = 250;
const QUOTED_OR_PARAMETER = /'[^']*'|"[^"]*"|--.*|\?/g;

export class PostgresDatabase implements Database {
  readonly dialect = 'postgres';
  private readonly pool: pg.Pool;
  /** Set while the server hangs. Statements are then refused at once, instead of each waiting out its time. */
  private hung?: Error;
  private readonly config: pg.ClientConfig;
  private readonly sockets = new Set<Socket>();

  private constructor(
    private readonly driver: typeof pg,
    config: pg.ClientConfig,
    private readonly log: Logger,
  ) {
    this.config = { ...config, stream: () => this.newSocket() };
    this.pool = new driver.Pool({ ...this.config, max: 8 });
    // A broken connection also fails its next statement, which is where it is reported.
    this.pool.on('error', ignore).on('connect', (client) => client.on('error', ignore));
  }

  static async open(url: string, log: Logger): Promise<PostgresDatabase> {
    const { default: driver } = await import('pg');
    const types = new driver.TypeOverrides();
    types.setTypeParser(driver.types.builtins.INT8, Number);
    types.setTypeParser(driver.types.builtins.NUMERIC, Number);
    const config: pg.ClientConfig = {
      connectionString: url,
      types,
      fallback_application_name: 'isthmus',
      options: '-c synchronous_commit=on -c default_transaction_isolation=read\\ committed',
      connectionTimeoutMillis: PATIENCE_MS,
      statement_timeout: PATIENCE_MS,
      query_timeout: PATIENCE_MS + 500,
      // A frozen replica must give up the chain before the others give up waiting for it.
      idle_in_transaction_session_timeout: PATIENCE_MS - 1000,
    };
    const database = new PostgresDatabase(driver, config, log);
    try {
      await database.migrate();
      return database;
    } catch (error) {
      await database.close();
      // Without its cause, which may hold the URL and so the password.
      const reason = messageOf(error) || (error as NodeJS.ErrnoException).code;
      throw new Error(`Cannot open the PostgreSQL database that the "database" setting names. ${reason}`);
    }
  }

  async all<Row>(sql: string, params: SqlValue[] = []): Promise<Row[]> {
    return (await this.withClient((client) => client.query(numberParameters(sql), params))).rows;
  }

  async run(sql: string, params: SqlValue[] = []): Promise<number> {
    return (await this.withClient((client) => client.query(numberParameters(sql), params))).rowCount ?? 0;
  }

  /** If `work` fails, its connection is closed, and any open transaction with it. */
  async withClient<Result>(work: (client: pg.ClientBase) => Promise<Result>): Promise<Result> {
    if (this.hung) throw storeUnavailable(this.hung);
    const started = performance.now();
    let client: pg.PoolClient | undefined;
    try {
      client = await this.pool.connect();
      const result = await work(client);
      client.release();
      return result;
    } catch (error) {
      client?.release(true);
      const timedOut = performance.now() - started > PATIENCE_MS * 0.9;
      if (timedOut && !this.isRefusal(error)) void this.refuseUntilItAnswers(error as Error);
      throw storeUnavailable(error);
    }
  }

  /** Whether the server itself turned a statement down, leaving the connection usable. */
  isRefusal(error: unknown): boolean {
    return error instanceof this.driver.DatabaseError;
  }

  /** A connection outside the pool, not yet connected. */
  newClient(): pg.Client {
    return new this.driver.Client(this.config).on('error', ignore);
  }

  healthy(): Promise<boolean> {
    return this.run('INSERT INTO store_probe VALUES (1, now()) ON CONFLICT (id) DO UPDATE SET probed_at = now()').then(
      () => true,
      () => false,
    );
  }

  async close(): Promise<void> {
    if (!this.pool.ending) await this.pool.end();
    // A hung server never closes its side, which would keep the process alive.
    for (const socket of this.sockets) socket.destroy();
  }

  private newSocket(): Socket {
    const socket = new Socket();
    this.sockets.add(socket);
    return socket.on('close', () => this.sockets.delete(socket));
  }

  private async migrate(): Promise<void> {
    const client = new this.driver.Client({ ...this.config, query_timeout: 60_000, statement_timeout: 60_000 });
    try {
      await client.on('error', ignore).connect();
      await client.query(`BEGIN; SELECT pg_advisory_xact_lock(${LOCKS.migration}); ${CREATE_VERSIONS}`);
      const { rows } = await client.query(READ_VERSION);
      for (const script of scriptsAfter(rows[0].version, 'postgres')) await client.query(script);
      await client.query('COMMIT');
    } finally {
      client.end().catch(ignore);
    }
  }

  private async refuseUntilItAnswers(cause: Error): Promise<void> {
    if (this.hung) return;
    this.hung = cause;
    this.log.error({ err: cause }, 'PostgreSQL does not answer. Calls are refused until it does.');
    while (this.hung && !this.pool.ending) {
      try {
        await this.pool.query('SELECT 1');
        this.hung = undefined;
        this.log.info('PostgreSQL answers again.');
      } catch {
        await sleep(PROBE_EVERY_MS, undefined, { ref: false });
      }
    }
  }
}

/** Turns each `?` into `$1`, `$2`… */
export function numberParameters(sql: string): string {
  let count = 0;
  return sql.replace(QUOTED_OR_PARAMETER, (match) => (match === '?' ? `$${++count}` : match));
}

function ignore(): void {}
