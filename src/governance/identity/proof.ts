import type { IncomingMessage } from 'node:http';
import type { TLSSocket } from 'node:tls';
import type { Proof } from './identity.js';

/** Node quotes any name that holds a comma, so a name inside another cannot match this. */
const SPIFFE_NAME = /(?:^|, )URI:(spiffe:\/\/[^,]+)/g;

export function proofOf({ headers, socket }: IncomingMessage): Proof {
  return { authorization: headers.authorization, spiffeId: spiffeIdOf(socket as TLSSocket) };
}

function spiffeIdOf(socket: TLSSocket): string | undefined {
  if (!socket.authorized) return undefined;
  const ids = [...(socket.getPeerX509Certificate()?.subjectAltName ?? '').matchAll(SPIFFE_NAME)];
  // An SVID has exactly one.
  return ids.length === 1 ? ids[0]?.[1] : undefined;
}
