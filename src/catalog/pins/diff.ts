// What an operator reads before approving.
import type { ServerSettings } from '../../config/settings.js';
import { canonicalJson, isObject, type Json } from '../../protocol/json.js';
import type { PinChange, ServerDiff } from '../catalog.js';
import { CLIENT, digestOfFindings, isBlocking, type PinRecord, trustsNextSync } from './record.js';
import { isItem, kindOf } from './subjects.js';

export const PIN_MISMATCH = 'MCP_SERVER_PIN_MISMATCH';
export const TAMPERED = 'The stored pins failed their integrity check and were discarded.';
export const TRUSTS_NEXT_SYNC =
  'What the server now offers has not been read, so an approval trusts its next complete sync.';

const EVENTS = {
  definitions: 'MCP_TOOL_DEFINITION_CHANGED',
  identity: 'MCP_SERVER_IDENTITY_CHANGED',
  program: PIN_MISMATCH,
  tls: PIN_MISMATCH,
};

export function eventOf(record: PinRecord, subject: string): string {
  return isItem(subject) && !(subject in record.approved) ? 'MCP_DEFINITION_ADDED' : EVENTS[kindOf(subject)];
}

export function diffOf(record: PinRecord, server: ServerSettings): ServerDiff {
  const changes: PinChange[] = [];
  const notes: string[] = [];
  if (record.tampered) {
    notes.push(TAMPERED);
    const subject = 'stored pins';
    changes.push({ event: PIN_MISMATCH, pin: 'definitions', subject, approved: null, found: TAMPERED, blocking: true });
  }
  if (trustsNextSync(record))
    notes.push(`${TRUSTS_NEXT_SYNC} A sync reads it for review, unless that would send a credential to a changed key.`);
  for (const [subject, { value, witness, reverted }] of Object.entries(record.found)) {
    changes.push({
      event: eventOf(record, subject),
      pin: kindOf(subject),
      subject,
      approved: textOf(record.approved[subject]),
      found: textOf(value),
      blocking: isBlocking(record, subject, server),
    });
    if (reverted) notes.push(`${subject}: the server has since withdrawn this change. An approval keeps the old pin.`);
    else if (witness === CLIENT) notes.push(`${subject}: seen only on an agent's connection.`);
  }
  return { server: server.id, digest: digestOfFindings(record), changes, notes };
}

function textOf(value: Json | undefined): string | null {
  if (value === undefined || value === '') return null;
  return typeof value === 'string' ? value : indented(value, '');
}

/** Keys are sorted, so that only what changed differs between the two sides. */
function indented(value: Json | undefined, margin: string): string {
  const inner = `${margin}  `;
  const block = (open: string, lines: string[], close: string): string =>
    lines.length === 0 ? open + close : `${open}\n${inner}${lines.join(`,\n${inner}`)}\n${margin}${close}`;
  if (Array.isArray(value)) {
    const items = value.map((item) => indented(item, inner));
    return block('[', items, ']');
  }
  if (!isObject(value)) return canonicalJson(value);
  const keys = Object.keys(value).filter((key) => value[key] !== undefined);
  const members = keys.sort().map((key) => `${JSON.stringify(key)}: ${indented(value[key], inner)}`);
  return block('{', members, '}');
}
