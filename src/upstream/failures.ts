// The errors for a server's failures. No error's text comes from the server or its URL, since either may hold a secret.
import type { ServerSettings } from '../config/settings.js';
import { asGatewayError, type ErrorCode, GatewayError, RETRY_SOON } from '../protocol/errors.js';
import { asObject, type Json } from '../protocol/json.js';
import { RPC, type RpcError } from '../protocol/messages.js';

type RefusalDetails = {
  unsent: boolean;
  status?: number;
  rpc?: RpcError;
  /** The seconds that the server asked for. */
  retryAfter?: number;
  /**
   * Present if the connection is of no more use. `resend`: the request did not run, and may go on a new one.
   * `renegotiate`: that holds only if the server turns out to speak another revision now.
   */
  remedy?: 'resend' | 'renegotiate';
};

/** A request that was refused by the transport, before the server handled it. */
export class RejectedRequest extends GatewayError {
  constructor(
    code: ErrorCode,
    server: string,
    what: string,
    readonly details: RefusalDetails,
  ) {
    const { unsent, retryAfter } = details;
    const headers = retryAfter === undefined ? undefined : { 'retry-after': String(retryAfter) };
    const data = retryAfter === undefined ? { server } : { server, retry_after_secs: retryAfter };
    super(code, `Server "${server}" ${what}`, { data, headers, unsent });
  }
}

export function failure(code: ErrorCode, server: string, what: string, unsent = false): GatewayError {
  return new GatewayError(code, `Server "${server}" ${what}`, { data: { server }, unsent });
}

export function unreachable(server: string, cause: string): RejectedRequest {
  const what = `cannot be reached (${cause}). Check that it runs, and its settings.`;
  return new RejectedRequest('upstream_unavailable', server, what, { unsent: true, remedy: 'resend' });
}

export function cutOff(server: string, cause: string): GatewayError {
  return failure('outcome_unknown', server, `gave no answer (${cause}). The request may have run: check first.`);
}

export function timedOut(server: string, ms: number, unsent = false): GatewayError {
  const what = `did not answer in ${ms} ms. Check it, or raise its "timeout".`;
  return failure('upstream_timeout', server, unsent ? what : `${what} The request may have run.`, unsent);
}

export function tooLarge(server: string, limit: 'resultBytes' | 'nesting', value: number): GatewayError {
  const what = `sent an answer beyond limits.${limit} (${value}). Ask for less, or raise the limit.`;
  return failure('result_too_large', server, what);
}

export function malformed(server: string, what: string): GatewayError {
  return failure('upstream_invalid_response', server, `sent ${what}. Check that it is an MCP server, and its log.`);
}

export function cancelled(reason: string, unsent = false): GatewayError {
  const effect = unsent ? '' : ' It may have run: check first.';
  return new GatewayError('cancelled', `The call was cancelled: ${reason}${effect}`, { unsent });
}

export function unknownState(server: string): GatewayError {
  const what = 'no longer holds the call that this requestState belongs to. Start the call again.';
  return failure('invalid_request_state', server, what, true);
}

/** For operators alone, who are told the host and port. The rest of a URL may be a credential. */
export function withAddress({ code, message }: GatewayError, { transport, problem }: ServerSettings): string {
  if (code !== 'upstream_unavailable' || transport.type === 'stdio' || problem) return message;
  const { hostname, port, protocol } = new URL(transport.url);
  return `${message} Its address is ${hostname}:${port || (protocol === 'https:' ? 443 : 80)}.`;
}

/** For whatever fails before a request is written. */
export function asUnsent(thrown: unknown): GatewayError {
  const error = asGatewayError(thrown);
  if (error.unsent) return error;
  const { code, message, data, headers, cause } = error;
  return new GatewayError(code, message, { data, headers, cause, unsent: true });
}

/** What a server offers in place of the revision that it refuses with this error. */
export function revisionsOffered(error: RpcError | undefined): Json[] | undefined {
  const { supported } = asObject(error?.data);
  return error?.code === RPC.unsupportedRevision && Array.isArray(supported) ? supported : undefined;
}

export function revisionRefused(server: string, rpc: RpcError): RejectedRequest {
  const what = 'refuses the protocol revision that it was spoken to in. Check its "revision" setting.';
  return new RejectedRequest('mcp_protocol_version_unsupported', server, what, { unsent: true, rpc, remedy: 'resend' });
}

export function noRoom(server: string, what: 'connection' | 'process', limit: string, most: number): GatewayError {
  const message = `Server "${server}" needs a ${what}, but all of limits.${limit} (${most}) are in use. Try again.`;
  return new GatewayError('overloaded', message, { data: { server }, headers: RETRY_SOON, unsent: true });
}
