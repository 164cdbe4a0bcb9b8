import type { IncomingMessage } from 'node:http';
import type { TLSSocket } from 'node:tls';
import type { Proof } from './identity.js';

/** Node quotes any name that holds a comma, so a name inside another cannot match this. */
const SPIFFE_NAME = /(?:^|, )URI:(spiffe:\/\/[^,]+)/g;

export function proofOf({ headers, socket }: IncomingMessage): Proof {
  const { authorization } = headers;
  const tls = socket as TLSSocket;
  const certificate = tls.encrypted && tls.getPeerX509Certificate();
  if (!certificate) return { authorization };
  if (!tls.authorized) {
    return { authorization, certificateFault: `is not trusted under tls.clientCa (${tls.authorizationError})` };
  }
  const ids = [...(certificate.subjectAltName ?? '').matchAll(SPIFFE_NAME)];
  if (ids.length !== 1) return { authorization, certificateFault: 'does not have exactly one SPIFFE id' };
  return { authorization, spiffeId: ids[0]?.[1] };
}
