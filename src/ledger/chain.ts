// Clavenar's HashableEntryV1, byte for byte. Pure: no database, no secret.
import { hash } from 'node:crypto';
import { type Json, type JsonObject, RawNumber } from '../protocol/json.js';
import type { Entry, Head } from './ledger.js';

export const GENESIS: Head = { seq: 0, hash: '0'.repeat(64) };

/** The ten hashed fields, with `policy_decision` already canonical. */
export type Hashable = Omit<Entry, 'policy_decision' | 'entry_hash' | 'chain_version' | 'correlation_id'> & {
  policy_decision: string;
};

const NEEDS_CARE = /[^ !#-[\]-~]/;
const SURROGATE = /[\ud800-\udfff]/;

export function hashableText(entry: Hashable): string {
  return (
    `{"id":${quote(entry.id)},"timestamp":${quote(entry.timestamp)},"agent_id":${quote(entry.agent_id)}` +
    `,"method":${quote(entry.method)},"intent_category":${quote(entry.intent_category)}` +
    `,"authorized":${entry.authorized},"reasoning":${quote(entry.reasoning)}` +
    `,"policy_decision":${entry.policy_decision},"seq":${entry.seq},"prev_hash":"${entry.prev_hash}"}`
  );
}

export function entryHash(entry: Hashable): string {
  return hash('sha256', `${entry.prev_hash}|${hashableText(entry)}`);
}

/** With the fewest fraction digits that lose nothing. */
export function timestampOf(epochMs: number): string {
  return new Date(epochMs).toISOString().replace('.000Z', 'Z');
}

/**
 * Compact, with keys in the order of their UTF-8 bytes. Languages disagree on how to write any number but a safe
 * integer, so such a number becomes a string.
 */
export function canonicalFacts(value: Json | undefined): string {
  if (typeof value === 'string') return quote(value);
  if (typeof value === 'number') return Number.isSafeInteger(value) ? `${value}` : `"${value}"`;
  if (typeof value !== 'object' || value === null) return `${value ?? null}`;
  if (value instanceof RawNumber) return quote(value.text);
  if (Array.isArray(value)) return `[${value.map(canonicalFacts).join(',')}]`;
  const keys = Object.keys(value);
  // Only surrogates sort differently in UTF-16.
  if (!keys.some((key) => SURROGATE.test(key))) return members(value, keys.sort());
  const wellFormed = Object.fromEntries(keys.map((key) => [key.toWellFormed(), value[key]]));
  const byBytes = Object.keys(wellFormed).sort((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
  return members(wellFormed, byBytes);
}

function members(object: JsonObject, keys: string[]): string {
  let text = '';
  for (const key of keys) {
    if (object[key] !== undefined) text += `${text && ','}${quote(key)}:${canonicalFacts(object[key])}`;
  }
  return `{${text}}`;
}

/** UTF-8 has no lone surrogates, so each becomes U+FFFD. */
function quote(text: string): string {
  return NEEDS_CARE.test(text) ? JSON.stringify(text.toWellFormed()) : `"${text}"`;
}
