// The operator API. Paths are relative to the gateway's root, which is the folder above the console.
import type { Failure } from '../../src/operator/api.js';
import { asObject, asString, type Json, parseJson, stringifyJson } from '../../src/protocol/json.js';
import { currentToken, setSession } from './session.js';

/** A failure that says nothing of the request: the gateway, or the way to it, is down. */
export class Outage extends Error {}

export class Refused extends Error {
  constructor(
    message: string,
    readonly code?: Failure['error'],
  ) {
    super(message);
  }
}

export function urlOf(path: string): string {
  return new URL(`../${path}`, location.href).href;
}

/** Leaves out what is empty, since the API refuses an empty filter. */
export function withQuery(path: string, query: Record<string, string | number | boolean | null | undefined>): string {
  const given = Object.entries(query).filter(([, value]) => (value ?? '') !== '');
  return `${path}?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`;
}

/** A GET, or with a body a POST. Rejects with an error whose message is for the operator. */
export async function request<T>(
  path: string,
  { body, signal }: { body?: Json; signal?: AbortSignal } = {},
): Promise<T> {
  const token = currentToken();
  const refuse = (problem: string): Error => {
    if (token && token === currentToken()) setSession({ problem });
    return new Error(problem);
  };
  if (token && /[^ -~]/.test(token)) throw refuse('This key holds a character that no key can. Copy it again.');

  let response: Response;
  let text: string;
  try {
    response = await fetch(urlOf(path), {
      method: body === undefined ? 'GET' : 'POST',
      headers: { ...(token && { authorization: `Bearer ${token}` }), 'content-type': 'application/json' },
      body: body === undefined ? undefined : stringifyJson(body),
      signal,
    });
    text = await response.text();
  } catch {
    throw new Outage('The gateway cannot be reached. Check that it is running.');
  }

  if (response.ok && response.headers.get('content-type')?.startsWith('text/csv')) return text as T;
  // A proxy in front of the gateway may answer with a page of its own.
  const answer = response.headers.get('content-type')?.includes('json') ? parseJson(text) : undefined;
  if (response.ok && answer !== undefined) return answer as T;
  const message = asString(asObject(answer).message) ?? `The answer (HTTP ${response.status}) is not the gateway's.`;
  const isNoOperator = response.status === 401 || (response.status === 403 && path === 'admin/whoami');
  if (isNoOperator) throw refuse(message);
  const code = asString(asObject(answer).error) as Failure['error'] | undefined;
  throw answer === undefined || code === 'store_unavailable' ? new Outage(message) : new Refused(message, code);
}
