// Exports on disk: one that an operator saved, or the compressed run of them in an archive folder.
import { randomUUID } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { link, mkdir, open, readdir, rm, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { pipeline } from 'node:stream/promises';
import { createGunzip, createGzip } from 'node:zlib';
import { messageOf } from '../protocol/errors.js';
import { GENESIS } from './chain.js';
import { type Expected, verifyExport } from './export.js';
import type { Head, Verification } from './ledger.js';

const ARCHIVE_NAME = /^ledger-\d{15}\.jsonl\.gz$/;
const PARTIAL_NAME = /^ledger-\d{15}\.jsonl\.gz\..*\.partial$/;
const GZIP = 0x8b1f;
/** Windows PowerShell's > writes UTF-16. */
const UTF16 = 0xfeff;

/** By its first row alone, so that whoever archives the same rows again finds it. */
export function archivePath(folder: string, firstSeq: number): string {
  return join(folder, `ledger-${String(firstSeq).padStart(15, '0')}.jsonl.gz`);
}

/** The file appears whole and durable, or not at all. One that exists is never replaced. */
export async function writeArchive(path: string, chunks: AsyncIterable<string>): Promise<void> {
  const partial = `${path}.${randomUUID()}.partial`;
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  try {
    await pipeline(chunks, createGzip(), createWriteStream(partial, { mode: 0o600, flush: true }));
    await link(partial, path);
  } catch (error) {
    if (!(await stat(path).catch(() => undefined))) throw error;
  } finally {
    await rm(partial, { force: true });
  }
  // Windows cannot open a folder, and needs no such sync.
  if (process.platform === 'win32') return;
  const folder = await open(dirname(path));
  await folder.sync().finally(() => folder.close());
}

/** Deletes what a writer that was killed has left of archives that have since been written. */
export async function removePartials(folder: string): Promise<void> {
  const names = new Set(await readdir(folder));
  for (const name of names) {
    const isLeftOver = PARTIAL_NAME.test(name) && names.has(name.replace(/(?<=\.gz).*/, ''));
    if (isLeftOver) await rm(join(folder, name), { force: true });
  }
}

export async function verifyFile(path: string, publicKey?: string, expected?: Expected): Promise<Verification> {
  const magic = await magicOf(path);
  const bytes = createReadStream(path);
  const input = magic === GZIP ? bytes.pipe(createGunzip()) : bytes;
  bytes.on('error', (error) => input.destroy(error));
  input.setEncoding(magic === UTF16 ? 'utf16le' : 'utf8');
  try {
    return await verifyExport(createInterface({ input, crlfDelay: Infinity }), publicKey, expected);
  } catch (error) {
    if (!(error as NodeJS.ErrnoException).code?.startsWith('Z_')) throw error;
    const problem = `The compressed file is damaged: ${messageOf(error)}.`;
    return { valid: false, rowsChecked: 0, firstInvalidSeq: null, problem, head: expected?.after ?? GENESIS };
  } finally {
    input.destroy();
    bytes.destroy();
  }
}

async function magicOf(path: string): Promise<number> {
  const handle = await open(path);
  const { buffer } = await handle.read(Buffer.alloc(2), 0, 2, 0).finally(() => handle.close());
  return buffer.readUInt16LE();
}

/** The archives in a folder, oldest first. */
export async function archivesIn(folder: string): Promise<string[]> {
  const names = (await readdir(folder)).filter((name) => ARCHIVE_NAME.test(name));
  return names.sort().map((name) => join(folder, name));
}

/** Verifies archives as one chain: each must begin where the one before ends. */
export async function verifyArchives(
  paths: Iterable<string> | AsyncIterable<string>,
  publicKey?: string,
  { known, allowsReports }: Omit<Expected, 'after'> = {},
): Promise<Verification> {
  let head: Head | undefined;
  let rowsChecked = 0;
  for await (const path of paths) {
    const result = await verifyFile(path, publicKey, { after: head, known, allowsReports });
    rowsChecked += result.rowsChecked;
    if (!result.valid) return { ...result, rowsChecked, problem: `${basename(path)}: ${result.problem}` };
    head = result.head;
  }
  return covering(known, { valid: true, rowsChecked, firstInvalidSeq: null, head: head ?? GENESIS }, 'these archives');
}

/** Verifies one export, which must hold the row of a head that was kept. */
export async function verifyAgainst(known: Head | undefined, path: string, publicKey?: string): Promise<Verification> {
  return covering(known, await verifyFile(path, publicKey, { known }), 'this export');
}

/** A kept head vouches for nothing unless its row was among those checked. */
function covering(known: Head | undefined, result: Verification, rows: string): Verification {
  const { valid, head, rowsChecked } = result;
  if (!valid || !known || (known.seq > head.seq - rowsChecked && known.seq <= head.seq)) return result;
  return { ...result, valid: false, problem: `Row ${known.seq}, the head that was kept, is not in ${rows}.` };
}
