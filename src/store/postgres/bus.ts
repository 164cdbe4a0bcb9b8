import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { MESSAGE_LIFE_MS, SealedBus } from '../bus.js';
import { storeUnavailable } from '../failure.js';
import { withTimeout } from '../timeout.js';
import type { PostgresDatabase } from './database.js';

const EVERYONE = 'isthmus';
/** NOTIFY takes less than 8,000 bytes. */
const MAX_NOTICE = 7900;
/** Begins a notice that names a stored message. No sealed text begins with it. */
const STORED = '@';
const MAX_UNSENT = 10_000;
const PING_EVERY_MS = 1000;
const RECONNECT_EVERY_MS = 200;
/** After a restart of the server, how long other replicas have to take their locks again. */
const REJOIN_GRACE_MS = 2000;
/** For how long an answered ping vouches for the lock. */
const LEASE_MS = 2000;
/** Frees the lock of a replica that froze, or whose host vanished without closing the connection. */
const SILENCE_MS = 8000;
const IDLE_SESSION_TIMEOUT = '57P05';

/** Messages travel by NOTIFY. A replica is alive while its listening connection holds an advisory lock. */
export class PostgresBus extends SealedBus<PostgresDatabase> {
  private listener?: pg.Client;
  private rejoinedAt = Number.NEGATIVE_INFINITY;
  /** When the lock was last known to be held. */
  private heldAt = 0;
  /** Whether the server ended the last connection because this process said nothing. */
  private fellSilent = false;
  private unsent = 0;
  private sending: Promise<unknown> = Promise.resolve();
  private receiving: Promise<void> = Promise.resolve();

  mayHaveSeemedDead(since: number): boolean {
    return this.rejoinedAt >= since || performance.now() - this.heldAt >= LEASE_MS;
  }

  protected async join(): Promise<void> {
    await this.listen();
    this.heldAt = performance.now();
    void this.keepListening();
  }

  protected async leave(): Promise<void> {
    await this.sending;
    // A hung server never confirms the end.
    await Promise.race([this.listener?.end(), sleep(PING_EVERY_MS, undefined, { ref: false })]);
  }

  /** One at a time, because listeners hear notices in the order that they were committed. */
  protected async transmit(recipient: string | null, sealed: string): Promise<void> {
    if (this.unsent >= MAX_UNSENT) throw storeUnavailable(new Error(`${MAX_UNSENT} messages wait to be sent.`));
    this.unsent++;
    const sent = this.sending.then(() => this.notify(recipient ? channelOf(recipient) : EVERYONE, sealed));
    this.sending = Promise.allSettled([sent]).then(() => this.unsent--);
    await sent;
  }

  protected async holdsItsLock(replica: string): Promise<boolean> {
    const isHeld = async (): Promise<boolean> => {
      const sql = 'SELECT 1 WHERE NOT pg_try_advisory_xact_lock_shared(?::bigint)';
      return (await this.database.all(sql, [lockOf(replica)])).length > 0;
    };
    if (await isHeld()) return true;
    const grace = this.listener ? this.rejoinedAt + REJOIN_GRACE_MS - performance.now() : REJOIN_GRACE_MS;
    return grace > 0 && sleep(grace).then(isHeld);
  }

  protected async deleteLeftovers(): Promise<void> {
    await this.database.run(`DELETE FROM store_messages WHERE sent_at < now() - interval '${MESSAGE_LIFE_MS} ms'`);
  }

  private async notify(channel: string, sealed: string): Promise<void> {
    if (sealed.length <= MAX_NOTICE) {
      await this.database.run('SELECT pg_notify(?, ?)', [channel, sealed]);
      return;
    }
    const id = randomUUID();
    await this.database.run(
      'WITH stored AS (INSERT INTO store_messages (id, sealed) VALUES (?, ?)) SELECT pg_notify(?, ?)',
      [id, sealed, channel, STORED + id],
    );
  }

  private async receive({ channel, payload = '' }: pg.Notification, client: pg.Client): Promise<void> {
    // What waited for a frozen replica was given up by its senders, if the replica has lost its lock meanwhile.
    if (performance.now() - this.heldAt >= LEASE_MS && !(await this.renewLease(client))) return this.reportGap();
    if (!payload.startsWith(STORED)) return this.deliver(payload);
    const sql =
      channel === EVERYONE
        ? 'SELECT sealed FROM store_messages WHERE id = ?'
        : 'DELETE FROM store_messages WHERE id = ? RETURNING sealed';
    const [row] = await this.database.all<{ sealed: string }>(sql, [payload.slice(STORED.length)]).catch(() => []);
    if (this.closed) return;
    if (row) this.deliver(row.sealed);
    else this.reportGap();
  }

  private async renewLease(client: pg.Client): Promise<boolean> {
    const askedAt = performance.now();
    const answer = await withTimeout(client.query('SELECT 1')).catch(() => undefined);
    if (answer) this.heldAt = askedAt;
    return answer !== undefined;
  }

  private async listen(): Promise<void> {
    const client = await this.database.connect().catch((error) => Promise.reject(storeUnavailable(error)));
    client.on('notification', (notice) => {
      this.receiving = this.receiving.then(() => this.receive(notice, client));
    });
    client.on('error', (error) => {
      this.fellSilent ||= (error as pg.DatabaseError).code === IDLE_SESSION_TIMEOUT;
    });
    client.on('end', () => {
      if (this.listener === client) this.listener = undefined;
    });
    try {
      const channels = `LISTEN ${EVERYONE}; LISTEN ${channelOf(this.replica)}`;
      await withTimeout(client.query(`SET idle_session_timeout = ${SILENCE_MS}; ${channels}`));
      // Only now, so that whoever finds it alive is also heard.
      await withTimeout(client.query(`SELECT pg_advisory_lock(${lockOf(this.replica)})`));
      if (this.closed) await client.end();
      else this.listener = client;
    } catch (error) {
      void client.end();
      throw storeUnavailable(error);
    }
  }

  private async keepListening(): Promise<void> {
    for (;;) {
      await sleep(this.listener ? PING_EVERY_MS : RECONNECT_EVERY_MS, undefined, { ref: false });
      if (this.closed) return;
      try {
        const askedAt = performance.now();
        if (this.listener) await withTimeout(this.listener.query('SELECT 1'));
        else await this.rejoin();
        this.heldAt = askedAt;
      } catch (err) {
        this.fellSilent ||= (err as pg.DatabaseError).code === IDLE_SESSION_TIMEOUT;
        this.log.debug({ err }, 'Cannot listen for other replicas. Trying again.');
        void this.listener?.end();
        this.listener = undefined;
      }
    }
  }

  private async rejoin(): Promise<void> {
    await this.listen();
    if (this.closed) return;
    this.rejoinedAt = performance.now();
    this.log.warn(
      this.fellSilent
        ? `This gateway was silent for over ${SILENCE_MS / 1000} s, so other replicas took it for dead. It has rejoined.`
        : 'The connection to PostgreSQL was lost, and is back.',
    );
    this.fellSilent = false;
    this.reportGap();
  }
}

function channelOf(replica: string): string {
  return `${EVERYONE}_${replica}`;
}

function lockOf(replica: string): string {
  return BigInt.asUintN(63, BigInt(`0x${replica}`)).toString();
}
