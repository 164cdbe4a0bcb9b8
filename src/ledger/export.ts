// An export is a run of entries, one a line, and then a signed seal. The seal holds a digest of the entries, which
// covers what the chain does not: their correlation ids, and where the run begins.
import { createHash } from 'node:crypto';
import { GatewayError } from '../protocol/errors.js';
import {
  asObject,
  canonicalJson,
  isObject,
  type JsonObject,
  parseUntrustedJson,
  stringifyJson,
} from '../protocol/json.js';
import type { Store } from '../store/store.js';
import { canonicalFacts, entryHash, GENESIS, type Hashable, timestampOf } from './chain.js';
import type { Head, Ledger, Verification } from './ledger.js';
import { entryOf } from './row.js';
import { isSignedBy, type Signer } from './signer.js';
import { brokenAfter, problemWith, readRows } from './verify.js';

const CONTRACT = 'isthmus.export/v1';
const MAX_NESTING = 256;
const TEXT_FIELDS = ['id', 'timestamp', 'agent_id', 'method', 'intent_category', 'reasoning', 'prev_hash'];

type Range = { since?: number; until?: number };

export async function* exportLines(ledger: Ledger, store: Store, signer: Signer, range: Range): AsyncGenerator<string> {
  const verified = await ledger.verify();
  if (verified.problem) throw refusal(verified.problem);
  const filter = { since: range.since, until: range.until, before: verified.head.seq + 1, limit: 1 };
  const [first] = await ledger.query({ ...filter, order: 'oldest' });
  const [last] = first ? await ledger.query({ ...filter, order: 'newest' }) : [];

  const digest = createHash('sha256');
  let head = first ? { seq: first.seq - 1, hash: first.prev_hash } : GENESIS;
  for await (const rows of readRows(store, head.seq, last?.seq ?? 0)) {
    for (const row of rows) {
      // Again, so that what is signed is what was checked.
      const problem = problemWith(row, head, store);
      if (problem) throw refusal(problem);
      const entry = entryOf({ ...row, prev_hash: head.hash });
      digest.update(`${canonicalJson(entry)}\n`);
      yield `${stringifyJson(entry)}\n`;
      head = { seq: row.seq, hash: row.entry_hash };
    }
  }
  if (last && head.seq !== last.seq) throw refusal(`Row ${head.seq + 1} is missing.`);

  const seal = {
    contract: CONTRACT,
    since: range.since === undefined ? null : timestampOf(range.since),
    until: range.until === undefined ? null : timestampOf(range.until),
    exported_at: timestampOf(Date.now()),
    first_seq: first?.seq ?? null,
    head,
    entries_sha256: digest.digest('hex'),
    public_key: signer.publicKey,
  };
  yield `${stringifyJson({ ...seal, signature: signer.sign(canonicalJson(seal)) })}\n`;
}

/** Without `publicKey` it trusts the key that the export names, which shows damage but not forgery. */
export async function verifyExport(lines: AsyncIterable<string>, publicKey?: string): Promise<Verification> {
  const digest = createHash('sha256');
  let head = GENESIS;
  let rowsChecked = 0;
  let seal: JsonObject | undefined;
  for await (const line of lines) {
    const text = line.trim();
    if (!text) continue;
    if (seal) return brokenAfter(head, rowsChecked, 'Lines follow the seal. Verify each export by itself.');
    const entry = parseLine(text);
    if (entry?.contract === CONTRACT) {
      seal = entry;
      continue;
    }
    if (!entry || !isEntry(entry)) {
      return brokenAfter(head, rowsChecked, `Line ${rowsChecked + 1} is not a ledger entry.`);
    }
    if (rowsChecked === 0) head = { seq: entry.seq - 1, hash: entry.prev_hash };
    const hash = entryHash({ ...entry, policy_decision: canonicalFacts(entry.policy_decision) });
    if (entry.seq !== head.seq + 1) return brokenAfter(head, rowsChecked, `Row ${head.seq + 1} is missing or moved.`);
    if (entry.prev_hash !== head.hash || entry.entry_hash !== hash) {
      return brokenAfter(head, rowsChecked, `Row ${entry.seq} does not match its hash, or the row before it.`);
    }
    digest.update(`${canonicalJson(entry)}\n`);
    head = { seq: entry.seq, hash };
    rowsChecked++;
  }
  const problem = problemWithSeal(seal, head, digest.digest('hex'), publicKey);
  return { valid: !problem, rowsChecked, firstInvalidSeq: null, ...(problem && { problem }), head };
}

function problemWithSeal(seal: JsonObject | undefined, head: Head, digest: string, key?: string): string | undefined {
  if (!seal) return 'The export does not end in its seal: it was cut short. Export again.';
  const { signature, ...signed } = seal;
  if (!isSignedBy((key ?? String(seal.public_key)).trim(), canonicalJson(signed), String(signature))) {
    return 'The seal was edited, or signed with another key. The public key is the 64 hex digits beside a signed head.';
  }
  const sealedSeq = asObject(seal.head).seq;
  if (sealedSeq !== head.seq) return `The export ends at row ${head.seq}, but was sealed at row ${sealedSeq}.`;
  if (seal.entries_sha256 !== digest) {
    return 'These are not the entries that were sealed: the first were removed, or some were edited.';
  }
  return undefined;
}

function parseLine(text: string): JsonObject | undefined {
  try {
    const { value, duplicateKeys } = parseUntrustedJson(text, MAX_NESTING);
    return isObject(value) && !duplicateKeys ? value : undefined;
  } catch {
    return undefined;
  }
}

function isEntry(value: JsonObject): value is JsonObject & Omit<Hashable, 'policy_decision'> {
  const hasTexts = TEXT_FIELDS.every((field) => typeof value[field] === 'string');
  return hasTexts && typeof value.authorized === 'boolean' && Number.isSafeInteger(value.seq);
}

function refusal(problem: string): GatewayError {
  return new GatewayError('ledger_invalid', `The ledger fails verification, so no export is signed. ${problem}`);
}
