// A certificate authority for tests, made with openssl.
import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export type Certificate = { cert: string; key: string; certFile: string; keyFile: string };

export function createAuthority() {
  const folder = mkdtempSync(join(tmpdir(), 'isthmus-certificates-'));
  function make(extensions: string[], signer?: Certificate, renewing?: Certificate): Certificate {
    const name = randomUUID();
    const [certFile, keyFile] = [join(folder, `${name}.crt`), join(folder, `${name}.key`)];
    const args = [
      ...['req', '-x509', '-nodes', '-days', '2'],
      ...(renewing ? ['-key', renewing.keyFile] : ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256']),
      ...['-subj', `/CN=${name}`, '-out', certFile, '-keyout', keyFile],
      ...extensions.flatMap((extension) => ['-addext', extension]),
      ...(signer ? ['-CA', signer.certFile, '-CAkey', signer.keyFile] : []),
    ];
    execFileSync('openssl', args, { stdio: 'pipe' });
    return { certFile, keyFile, cert: readFileSync(certFile, 'utf8'), key: readFileSync(keyFile, 'utf8') };
  }
  const root = make([]);
  /** `altNames` as openssl writes them, such as `URI:spiffe://example.org/ci`. With `renewing`, its key is kept. */
  const issue = (altNames: string, renewing?: Certificate) =>
    make(['basicConstraints=CA:FALSE', `subjectAltName=${altNames}`], root, renewing);
  return {
    root,
    issue,
    issueForLoopback: (renewing?: Certificate) => issue('IP:127.0.0.1,DNS:localhost', renewing),
    remove: () => rmSync(folder, { recursive: true, force: true }),
  };
}
