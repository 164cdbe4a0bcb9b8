// How to tell that a legacy server has forgotten a session. It should answer 404, but many answer with another status,
// or with an ordinary JSON-RPC error. Both can have other causes, so a ping decides, by failing in the same way.

import type { JsonObject } from '../protocol/json.js';
import { type Message, RPC, type RpcError } from '../protocol/messages.js';
import type { Transport } from './transports/transport.js';

const SESSION_STATUSES = [400, 401, 403, 409, 410, 422, 440, 500];
/** What legacy SDKs answer to a request without a session that they know. */
const SESSION_CODES: number[] = [-32000, -32001, RPC.invalidRequest];
const PING_MS = 5000;

type Requester = { request(method: string, params: JsonObject, timeout: number): Promise<Message> };

export function mentionsSession(text: string): boolean {
  return /session|not initialized/i.test(text);
}

export function isAboutSession({ code, message }: RpcError): boolean {
  return SESSION_CODES.includes(code) && mentionsSession(message);
}

export function isSessionError(answer: Message | undefined): boolean {
  return answer?.kind === 'error' && isAboutSession(answer.error);
}

/** With a login, a 401 is about the token. */
export function mayBeSessionStatus(status: number, usesLogin: boolean): boolean {
  return SESSION_STATUSES.includes(status) && !(status === 401 && usesLogin);
}

/** After request `id` was refused with such a status. Only the status of the ping is read. */
export async function refusesPing(transport: Transport, id: number): Promise<boolean> {
  return !(await transport.post({ jsonrpc: '2.0', id: `session-${id}`, method: 'ping' }));
}

/** After an error about a session, which may have meant one of a tool's own. */
export async function pingGetsSessionError(channel: Requester): Promise<boolean> {
  return isSessionError(await channel.request('ping', {}, PING_MS).catch(() => undefined));
}
