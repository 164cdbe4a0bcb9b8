// What an HTTP status other than 2xx proves about a request, and about its connection.
import { retryAfterOf } from '../../net/headers.js';
import type { GatewayError } from '../../protocol/errors.js';
import { parseJson } from '../../protocol/json.js';
import { type Message, RPC, readMessage } from '../../protocol/messages.js';
import { isModern, type Revision } from '../../protocol/revisions.js';
import { RejectedRequest, revisionRefused, revisionsOffered } from '../failures.js';
import { isAboutSession, mentionsSession } from '../forgotten-session.js';
import type { HttpClient } from './http-client.js';
import type { HttpResponse } from './http-response.js';

const NEVER_RAN = [307, 308, 401, 403, 404, 405, 406, 407, 413, 415, 429, 431];
const WRONG_ENDPOINT = [400, 404, 405];
const ERROR_DEPTH = 64;

type Sent = { id: number; revision?: Revision; session?: string };
type ErrorMessage = Extract<Message, { kind: 'error' }>;

/** The server's own answer to the request, or else the failure. */
export function readRefusal(client: HttpClient, sent: Sent, response: HttpResponse): ErrorMessage | GatewayError {
  const { server, forwarder } = client;
  const { status } = response;
  const body = response.text();
  const message = errorIn(body);
  const rpc = message?.error;
  const answers = message?.id === sent.id;
  const retryAfter = retryAfterOf(response.headers);
  // A proxy that forwards plain HTTP refuses with statuses of its own, which look like the server's.
  const answered = `HTTP ${status}${forwarder && !message ? `, or ${forwarder.name} did` : ''}`;
  const wait = retryAfter === undefined ? '' : `, and asks for ${retryAfter} s before the next try`;
  const refusal = (what: string, remedy?: 'resend' | 'renegotiate'): RejectedRequest => {
    const unsent = remedy === 'resend' || NEVER_RAN.includes(status);
    const code = unsent ? 'upstream_unavailable' : 'outcome_unknown';
    return new RejectedRequest(code, server, `answered ${answered}${wait}. ${what}`, {
      unsent,
      status,
      rpc,
      remedy,
      retryAfter,
    });
  };

  if (status === 401 || (status === 403 && !answers)) {
    const what = `refused the gateway's credential with ${answered}${wait}. Check its "headers" or "oauth" settings.`;
    return new RejectedRequest('upstream_unauthorized', server, what, { unsent: true, status, retryAfter });
  }
  if (rpc && revisionsOffered(rpc)) return revisionRefused(server, rpc);
  if (status < 400) return refusal('Only 307 and 308 within its origin are followed: set its final "url".');
  if (!WRONG_ENDPOINT.includes(status)) {
    if (message && answers) return withWait(message, retryAfter);
    if (status === 429) return refusal('It limits its rate, and did not run the request: try again later.');
    return refusal(NEVER_RAN.includes(status) ? 'See its log.' : 'The request may have run: check first.');
  }

  const aboutSession = rpc ? isAboutSession(rpc) : mentionsSession(body);
  if (sent.session && (aboutSession || (status === 404 && !answers))) {
    return refusal('It does not keep its sessions: see its log.', 'resend');
  }
  const wantsModern = rpc?.code === RPC.headerMismatch || rpc?.message.includes('io.modelcontextprotocol/');
  const otherEra = isModern(sent.revision) ? aboutSession || !answers : wantsModern || (!answers && !sent.session);
  if (message && answers && !otherEra) return message;
  return refusal('Check its "url", and see its log.', otherEra ? 'renegotiate' : undefined);
}

/** The header does not travel with the server's own error, so the wait goes into its text. */
function withWait(message: ErrorMessage, seconds: number | undefined): ErrorMessage {
  if (seconds === undefined) return message;
  return { ...message, error: { ...message.error, message: `${message.error.message} (Try again in ${seconds} s.)` } };
}

function errorIn(body: string): ErrorMessage | undefined {
  try {
    const message = readMessage(parseJson(body, ERROR_DEPTH));
    return message.kind === 'error' ? message : undefined;
  } catch {
    return undefined;
  }
}
