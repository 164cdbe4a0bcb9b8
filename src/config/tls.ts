import { createSecureContext } from 'node:tls';
import { messageOf } from '../protocol/errors.js';
import type { Document } from './document.js';
import { readPem } from './paths.js';
import type { Settings } from './settings.js';
import type { Path, Source } from './source.js';

export function tlsOf({ tls }: Document, source: Source): Settings['tls'] {
  if (!tls) return undefined;
  if (tls.requireClientCert && !tls.clientCa) {
    throw source.error(['tls'], 'needs clientCa to check client certificates.');
  }
  const cert = readCertificates(tls.cert, ['tls', 'cert'], source);
  const key = readPem(tls.key, ['tls', 'key'], source);
  try {
    createSecureContext({ cert, key });
  } catch (error) {
    throw source.error(['tls', 'key'], `must be the unencrypted key of tls.cert (${messageOf(error)}).`);
  }
  const clientCa = tls.clientCa && readCertificates(tls.clientCa, ['tls', 'clientCa'], source);
  return { cert, key, clientCa, requireClientCert: tls.requireClientCert };
}

/** Node takes any PEM as an authority, and then trusts nobody. */
export function readCertificates(typed: string, path: Path, source: Source): string {
  const pem = readPem(typed, path, source);
  if (/-----BEGIN [\w ]*CERTIFICATE-----/.test(pem)) return pem;
  throw source.error(path, 'holds no certificate. Name the certificate, not its key or request.');
}
