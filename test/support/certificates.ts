// A certificate authority for tests, made with openssl.
import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export type Certificate = { cert: string; key: string; certFile: string; keyFile: string };

export function createAuthority() {
  const folder = mkdtempSync(join(tmpdir(), 'isthmus-certificates-'));
  function make(extensions: string[], signer?: Certificate): Certificate {
    const name = randomUUID();
    const [certFile, keyFile] = [join(folder, `${name}.crt`), join(folder, `${name}.key`)];
    const args = [
      ...['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-days', '2'],
      ...['-subj', `/CN=${name}`, '-out', certFile, '-keyout', keyFile],
      ...extensions.flatMap((extension) => ['-addext', extension]),
      ...(signer ? ['-CA', signer.certFile, '-CAkey', signer.keyFile] : []),
    ];
    execFileSync('openssl', args, { stdio: 'pipe' });
    return { certFile, keyFile, cert: readFileSync(certFile, 'utf8'), key: readFileSync(keyFile, 'utf8') };
  }
  const root = make([]);
  /** `altNames` as openssl writes them, such as `URI:spiffe://example.org/ci`. */
  const issue = (altNames: string) => make(['basicConstraints=CA:FALSE', `subjectAltName=${altNames}`], root);
  return {
    root,
    issue,
    issueForLoopback: () => issue('IP:127.0.0.1,DNS:localhost'),
    remove: () => rmSync(folder, { recursive: true, force: true }),
  };
}
