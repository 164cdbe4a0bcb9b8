// The requests of a login. A server chooses most of their URLs, so each is checked and bounded.
import { rootCertificates } from 'node:tls';
import type { FetchLike } from '@modelcontextprotocol/client';
import { Agent, type Response as Answer, fetch, type RequestInit } from 'undici';
import type { HttpTransport } from '../../config/settings.js';

const TIMEOUT = 10_000;
const MAX_BYTES = 1024 * 1024;
const LOOPBACK = /^(localhost|127\.\d+\.\d+\.\d+|\[::1\])$/;

/** Plain HTTP leads only to the server itself, or from one loopback address to another. */
export function checkUrl(url: URL, transport: HttpTransport): void {
  const server = new URL(transport.url);
  const local = url.protocol === 'http:' && LOOPBACK.test(url.hostname) && LOOPBACK.test(server.hostname);
  if (url.protocol === 'https:' || url.origin === server.origin || local) return;
  throw new TypeError(`it points to ${url.protocol}//${url.host}, and a login needs HTTPS`);
}

/** Fails with a TypeError, which is the one kind that the SDK does not take to mean "no such document". */
export function fetchFor(transport: HttpTransport): FetchLike {
  return async (input, init) => {
    const url = new URL(input);
    checkUrl(url, transport);
    try {
      const answer = await send(url, transport, { ...(init as RequestInit), headers: [...new Headers(init?.headers)] });
      const body = await answer.text();
      if (answer.status >= 500 || answer.status === 429) throw new Error(`HTTP ${answer.status}`);
      return new Response(body || null, { status: answer.status, headers: [...answer.headers] });
    } catch (error) {
      const { message, cause } = error as Error;
      throw new TypeError(`${url.origin} failed with ${cause instanceof Error ? cause.message : message}`);
    }
  };
}

/** The challenge, if any, with which the server meets a request that has no token. */
export async function askForChallenge(transport: HttpTransport): Promise<string | undefined> {
  const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'ping' });
  const headers = { accept: 'application/json, text/event-stream', 'content-type': 'application/json' };
  const request = transport.type === 'sse' ? { headers } : { method: 'POST', headers, body };
  const answer = await send(new URL(transport.url), transport, request);
  await answer.body?.cancel();
  return answer.headers.get('www-authenticate') ?? undefined;
}

function send(url: URL, { ca }: HttpTransport, init: RequestInit): Promise<Answer> {
  // With no pipelining a connection closes after its request, so there is nothing to shut down.
  const connect = ca ? { ca: [...rootCertificates, ca] } : {};
  const dispatcher = new Agent({ connect, pipelining: 0, maxResponseSize: MAX_BYTES });
  return fetch(url, { ...init, dispatcher, redirect: 'manual', signal: AbortSignal.timeout(TIMEOUT) });
}
