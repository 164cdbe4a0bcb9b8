// Opens connections to whichever of the URL's hosts takes writes. `connect` searches; the pool follows its last find.
// The bus connects anew whenever its connection breaks, and so leads the pool to the new primary after a failover.
import { Socket } from 'node:net';
import type pg from 'pg';
import { messageOf } from '../../protocol/errors.js';
import { STATEMENT_TIMEOUT_MS, Timeout, withTimeout } from '../timeout.js';
import type { Host } from './url.js';

/** Set by statement, as PgBouncer refuses them among the start-up parameters. */
const SESSION_SETTINGS = [
  'SET synchronous_commit = on',
  "SET default_transaction_isolation = 'read committed'",
  `SET statement_timeout = ${STATEMENT_TIMEOUT_MS}`,
  // Only a migration spans statements. A replica that freezes in one must give up its lock.
  `SET idle_in_transaction_session_timeout = ${STATEMENT_TIMEOUT_MS - 1000}`,
].join('; ');

export class Connector {
  private readonly common: pg.ClientConfig;
  private readonly sockets = new Map<Socket, Host>();
  private current: { host: Host; way: pg.ClientConfig };

  constructor(
    private readonly driver: typeof pg,
    private readonly hosts: Host[],
  ) {
    const types = new driver.TypeOverrides();
    types.setTypeParser(driver.types.builtins.INT8, Number);
    types.setTypeParser(driver.types.builtins.NUMERIC, Number);
    // With none of the driver's own timeouts, which count a stall of ours against the server.
    this.common = { types, fallback_application_name: 'isthmus' };
    const host = hosts[0] as Host;
    this.current = { host, way: host[0] as pg.ClientConfig };
  }

  createPool(size: number): pg.Pool {
    const configure = (): pg.ClientConfig => this.configOf(this.current.host, this.current.way);
    class Client extends this.driver.Client {
      constructor() {
        super(configure());
        watch(this);
      }
    }
    const options = { Client, max: size };
    return new this.driver.Pool({ ...options, onConnect: (client) => this.prepare(client) }).on('error', ignore);
  }

  /** A connection outside the pool. Rejects with what each host said. */
  async connect(): Promise<pg.Client> {
    const problems = new Set<string>();
    for (const host of this.hosts) {
      for (const way of host) {
        const client = watch(new this.driver.Client(this.configOf(host, way)));
        try {
          await client.connect();
          await this.prepare(client);
          this.moveTo(host, way);
          return client;
        } catch (error) {
          client.end().catch(ignore);
          const reason = reasonOf(error);
          const isExpected = host.length > 1 && reason.includes('does not support SSL');
          if (!isExpected) problems.add(this.hosts.length > 1 ? `${client.host}:${client.port}: ${reason}` : reason);
          // Trying a silent host with or without TLS would only double the wait.
          if (/timeout/.test(reason)) break;
        }
      }
    }
    throw new Error([...problems].join('; '));
  }

  /** A hung server never closes its side, which would keep the process alive. */
  destroySockets(): void {
    for (const socket of this.sockets.keys()) socket.destroy();
  }

  private async prepare(client: pg.ClientBase): Promise<void> {
    await withTimeout(client.query(SESSION_SETTINGS));
    if (this.hosts.length === 1) return;
    const { rows } = await withTimeout(client.query('SHOW transaction_read_only'));
    if (rows[0].transaction_read_only === 'on') throw new Error('it is read-only');
  }

  private moveTo(host: Host, way: pg.ClientConfig): void {
    const left = this.current.host;
    this.current = { host, way };
    if (left === host) return;
    for (const [socket, its] of this.sockets) if (its === left) socket.destroy();
  }

  private configOf(host: Host, way: pg.ClientConfig): pg.ClientConfig {
    const stream = (): Socket => {
      const socket = new Socket();
      this.sockets.set(socket, host);
      return socket.on('close', () => this.sockets.delete(socket));
    };
    return { ...way, ...this.common, stream };
  }
}

function reasonOf(error: unknown): string {
  const message = messageOf(error) || String((error as NodeJS.ErrnoException).code);
  // The driver words a missing password as a type error.
  return /client password must be/.test(message) ? 'It needs a password. Put it in the URL, or in PGPASSWORD' : message;
}

/** For a client that is about to connect. */
function watch(client: pg.Client): pg.Client {
  const timeout = new Timeout(STATEMENT_TIMEOUT_MS, (error) => client.connection.stream.destroy(error));
  const end = (): void => timeout.end();
  // A broken connection also fails its next statement, which is where it is reported.
  return client.once('connect', end).once('end', end).on('error', ignore);
}

function ignore(): void {}
