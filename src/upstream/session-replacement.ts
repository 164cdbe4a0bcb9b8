// Over Streamable HTTP a session has one handshake, so other kinds of question (see declaration.ts) take a new session.
//
// The new one is opened before the old one is ended. A server with a single session often takes no other even after
// that has ended, and must then keep the one that it has.
import type { JsonObject } from '../protocol/json.js';
import type { Clock } from '../util/clock.js';
import type { Connection } from './adapters/connection.js';
import { Declaration, offerOf, type QuestionKinds } from './adapters/declaration.js';
import { LegacyConnection } from './adapters/legacy.js';
import { failure } from './failures.js';
import { CLOSING_MS, type Pool, type Slot } from './pool.js';
import type { PoolKey } from './pool-keys.js';
import type { Peer } from './upstream.js';
import { atMost } from './waiting.js';

type Services = { server: string; release: string; pool: Pool; clock: Clock };

interface Opener {
  connect(poolKey: PoolKey, capabilities: JsonObject, declaration: Declaration): Promise<Connection>;
  /** What a connection must pass before its first call. */
  check(slot: Slot, connection: Connection): Promise<void>;
}

export class SessionReplacer {
  private readonly replacing = new WeakMap<Connection, Promise<void>>();

  constructor(
    private readonly services: Services,
    private readonly opener: Opener,
  ) {}

  /** A session beside `first`. Undefined if the peer needs none, or the server takes none. */
  async secondFor(of: Slot, first: LegacyConnection, peer: Peer): Promise<Connection | undefined> {
    const kinds = kindsForSecondSession(first, peer);
    if (kinds === undefined) return undefined;
    const { pool, release, server } = this.services;
    const poolKey = { ...of.poolKey, key: `${of.poolKey.key} ${kinds}` };
    const open = async (): Promise<Connection> => {
      const opened = await openReplacement(first, kinds, (...declared) => this.opener.connect(poolKey, ...declared));
      if (opened) return opened;
      throw failure('upstream_unavailable', server, 'takes no second session.', true);
    };
    const slot = pool.find(release, poolKey) ?? pool.add(release, poolKey, of.capabilities, open);
    const connection = await slot.opening.catch(() => undefined);
    if (connection && !slot.checked) await this.opener.check(slot, connection);
    return connection?.retired ? undefined : connection;
  }

  /** Replaces a session whose server was told of other kinds of question than this peer takes, where that can be done. */
  replaceFor(slot: Slot, old: LegacyConnection, peer: Peer): Promise<void> | undefined {
    const kinds = kindsForNewSession(old, peer);
    if (kinds === undefined || this.replacing.has(old)) return this.replacing.get(old);
    const { pool, clock } = this.services;
    const replace = async (): Promise<void> => {
      const opened = await openReplacement(old, kinds, (...declared) => this.opener.connect(slot.poolKey, ...declared));
      this.replacing.delete(old);
      if (!opened || old.retired) return opened?.close();
      pool.retire(slot);
      try {
        pool.add(slot.release, slot.poolKey, slot.capabilities, async () => opened);
      } catch (error) {
        await opened.close();
        throw error;
      }
      if (!old.busy) await atMost(clock, CLOSING_MS, slot.closed);
    };
    this.replacing.set(old, replace());
    return this.replacing.get(old);
  }
}

export function needsOtherSession(connection: LegacyConnection, peer: Peer): boolean {
  return (kindsForSecondSession(connection, peer) ?? kindsForNewSession(connection, peer)) !== undefined;
}

/** The kinds that a new session should be told for this peer, if not this one's. */
function kindsForNewSession(connection: LegacyConnection, { capabilities }: Peer): QuestionKinds | undefined {
  if (!isSession(connection)) return undefined;
  const { declaration, used } = connection;
  const kinds = declaration.wantedFor(capabilities, !used && declaration.chosen === undefined);
  return kinds === declaration.told ? undefined : kinds;
}

/** A session that is in use keeps its kinds. A peer with fewer gets one beside it, once the server has shown the need. */
function kindsForSecondSession(connection: LegacyConnection, { capabilities }: Peer): QuestionKinds | undefined {
  const { declaration, poolKey } = connection;
  if (!isSession(connection) || poolKey.agent === undefined) return undefined;
  const kinds = declaration.wantedFor(capabilities, true);
  return declaration.hasAskedBeyond(kinds) ? kinds : undefined;
}

function isSession(connection: Connection): boolean {
  return connection.channel.transport.kind === 'streamable-http' && connection.stateful;
}

/** Undefined if the server refuses it, or offers something else on it. */
async function openReplacement(
  old: LegacyConnection,
  kinds: QuestionKinds,
  connect: (capabilities: JsonObject, declaration: Declaration) => Promise<Connection>,
): Promise<Connection | undefined> {
  const { full, trials } = old.declaration;
  const declaration = new Declaration(full, trials, kinds);
  const isTrial = declaration.needsTrial(kinds);
  let opened: Connection | undefined;
  try {
    const before = isTrial && (await offerOf(old.channel, old.description));
    opened = await connect(declaration.capabilitiesWith(kinds), declaration);
    if (
      opened instanceof LegacyConnection &&
      (!isTrial || before === (await offerOf(opened.channel, opened.description)))
    ) {
      if (isTrial) trials.set(kinds, true);
      opened.typical = old.typical;
      return opened;
    }
  } catch {
    // An expired session says nothing of the server.
    if (old.channel.broken && !opened) return undefined;
  }
  await opened?.close();
  declaration.giveUp(kinds);
  if (old.declaration.told !== declaration.all) old.retire();
  return undefined;
}
