import { randomUUID } from 'node:crypto';
import { rmSync, writeFileSync } from 'node:fs';

/**
 * Writes a file that only its owner can read, and that appears whole or not at all.
 * `place` is `renameSync` to replace a file of that name, or `linkSync` to fail if there is one.
 */
export function writePrivateFile(path: string, content: string, place: (draft: string, path: string) => void): void {
  const draft = `${path}.${randomUUID()}`;
  try {
    writeFileSync(draft, content, { mode: 0o600, flush: true });
    place(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
}
