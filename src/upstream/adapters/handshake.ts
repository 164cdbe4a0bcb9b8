// A legacy handshake, and its repetition on an open connection to tell the server of other kinds of question.
// declaration.ts says why. A Streamable HTTP session has only one handshake: see session-replacement.ts.
import { asObject, asString, type JsonObject } from '../../protocol/json.js';
import { IMPLEMENTATION } from '../../protocol/messages.js';
import type { Revision } from '../../protocol/revisions.js';
import type { Description, Peer } from '../upstream.js';
import type { Connection } from './connection.js';
import { type Declaration, offerOf, type QuestionKinds, TRIAL_MS } from './declaration.js';

interface DeclaredConnection extends Pick<Connection, 'owner' | 'channel' | 'description' | 'stateful'> {
  readonly declaration: Declaration;
  readonly relaysRoots: boolean;
  /** Whether a call is running to which the server could put a question. */
  readonly hasCarriers: boolean;
}

export function initializeParams(protocolVersion: Revision, capabilities: JsonObject): JsonObject {
  return { protocolVersion, capabilities, clientInfo: IMPLEMENTATION };
}

export function describeLegacy(
  revision: Revision,
  { serverInfo, capabilities, instructions }: JsonObject,
): Description {
  return {
    revision,
    serverInfo: asObject(serverInfo),
    capabilities: asObject(capabilities),
    instructions: asString(instructions),
  };
}

/** Repeats the handshake with this peer's kinds. Undefined if the server has been told those, or cannot be. */
export function redeclareFor(connection: DeclaredConnection, { capabilities }: Peer): Promise<void> | undefined {
  const { declaration, channel } = connection;
  if (channel.transport.kind === 'streamable-http' || channel.broken) return undefined;
  if (declaration.wantedFor(capabilities, true) === declaration.told) return undefined;
  const kinds = declaration.wantedFor(capabilities, !connection.hasCarriers);
  if (kinds === declaration.told) return undefined;
  return declaration.needsTrial(kinds) ? tryKinds(connection, kinds) : declareKinds(connection, kinds);
}

/** Undefined if the server refuses. */
export async function repeatHandshake(
  connection: DeclaredConnection,
  kinds: QuestionKinds,
  timeout: number,
): Promise<Description | undefined> {
  const { channel, declaration } = connection;
  const params = initializeParams(connection.description.revision, declaration.capabilitiesWith(kinds));
  const answer = await channel.request('initialize', params, timeout);
  if (answer.kind === 'error') return undefined;
  await channel.notify('notifications/initialized');
  // The server may now ask for roots again, which must not be taken for a question of the next call.
  if (connection.relaysRoots && connection.stateful) await channel.request('ping', {}, TRIAL_MS).catch(() => {});
  return describeLegacy(answer.result.protocolVersion as Revision, answer.result);
}

async function tryKinds(connection: DeclaredConnection, kinds: QuestionKinds): Promise<void> {
  const { declaration, channel } = connection;
  try {
    const before = await offerOf(channel, connection.description);
    const description = await repeatHandshake(connection, kinds, TRIAL_MS);
    if (!description) return declaration.giveUp(kinds);
    declaration.told = kinds;
    declaration.trials.set(kinds, before === (await offerOf(channel, description)));
    if (!declaration.trials.get(kinds)) await declareKinds(connection, declaration.all);
  } catch {
    declaration.giveUp(kinds);
    // A slow server may still take the handshake that it did not answer.
    if (!channel.broken) await repeatHandshake(connection, declaration.all, TRIAL_MS).catch(() => {});
    declaration.told = declaration.all;
  }
}

/** The server has taken a repeated handshake before. If it now fails to, nobody knows what it was told. */
async function declareKinds(connection: DeclaredConnection, kinds: QuestionKinds): Promise<void> {
  const { declaration, channel, owner } = connection;
  const description = await repeatHandshake(connection, kinds, owner.settings.timeout).catch(() => undefined);
  if (description) declaration.told = kinds;
  else {
    declaration.giveUp(kinds);
    channel.lost();
  }
}
