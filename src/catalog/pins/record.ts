// A server's pins, and how an observation or an approval changes them. Pure: PinMonitor stores the result.
//
// A subject is one thing that is pinned: a tool, the instructions, the program, the TLS key. The record holds what is
// `approved` for each subject, and what was `found` to differ. Five rules keep a server from approving itself:
// - Only a complete reading on the gateway's own connection is trusted, and only the first one.
// - A finding that blocks calls stays until an operator approves, even if the server changes back.
// - A finding is withdrawn only by the replica that saw it, or by an operator's sync: another may run the old program.
// - An approval names the digest of the findings, so it cannot cover a change that came after the review.
// - An approval pins the findings and nothing else. What had not been read by then is judged when it is.
import { isDeepStrictEqual } from 'node:util';
import type { ServerSettings } from '../../config/settings.js';
import { digestOf } from '../../protocol/digest.js';
import { type Json, type JsonObject, stringifyJson } from '../../protocol/json.js';
import { globMatcher } from '../../util/glob.js';
import type { Collection } from '../catalog.js';
import { COLLECTIONS, subjectOf } from '../collections.js';
import { isIncluded } from '../views/names.js';
import { INSTRUCTIONS, isItem, isOrigin, isSame, kindOf, REQUESTED, type Subjects, toolNameOf } from './subjects.js';

const ALL_COLLECTIONS = Object.keys(COLLECTIONS) as Collection[];
const MAX_FINDINGS = 20_000;
const MAX_ALTERNATES = 8;
/** Pins outlive their tools, so a server that keeps inventing names must come to an end. */
const MAX_ACCEPTED_PINS = 20_000;
/** The witness of what was seen on a client's connection, or under one agent's login. */
export const CLIENT = 'client';

type Finding = {
  value: Json;
  /** The replica whose own connection saw it, or CLIENT. */
  witness: string;
  /** The server has since gone back to the pin. */
  reverted?: boolean;
};

export type PinRecord = {
  /** By subject. A pin outlives its tool's removal. */
  approved: Record<string, Json>;
  /** Earlier definitions that stay approved, because only some clients are shown the newer one. */
  alternates: Record<string, Json[]>;
  found: Record<string, Finding>;
  /** Approved items that the server has stopped listing since the last approval. That alone needs none. */
  gone?: string[];
  /** Whether a complete sync has ever been trusted. */
  established: boolean;
  /** Lists whose next complete reading becomes the pins. */
  trusting: Collection[];
  /** What the server offers has not been read since its origin changed. */
  unread?: boolean;
  /** The stored pins failed their MAC, and were discarded. */
  tampered?: boolean;
  quarantinedAt?: string;
  /** A candidate that no operator has approved yet, or a release whose approval was withdrawn. */
  awaits?: 'approval' | 'reapproval';
  /** What was last offered outside a quarantine. */
  offered: { capabilities?: JsonObject; names: Partial<Record<Collection, string[]>> };
};

export interface Observation {
  subjects: Subjects;
  witness: string;
  /** Lists read whole on the gateway's own connection. Only these can be trusted, or show that an item is gone. */
  complete: Collection[];
  /** An operator asked for it, on a new connection, so it overrules what others saw. */
  decisive?: boolean;
  offered?: PinRecord['offered'];
}

export function emptyRecord(): PinRecord {
  return {
    approved: {},
    alternates: {},
    found: {},
    established: false,
    trusting: ALL_COLLECTIONS,
    offered: { names: {} },
  };
}

export function tamperedRecord(now: string): PinRecord {
  return { ...emptyRecord(), established: true, trusting: [], tampered: true, unread: true, quarantinedAt: now };
}

/** The pins, which are most of a record, are nearly always the very same objects. */
export function isSameRecord({ approved, ...rest }: PinRecord, { approved: others, ...otherRest }: PinRecord): boolean {
  return isDeepStrictEqual(approved, others) && stringifyJson(rest) === stringifyJson(otherRest);
}

export function isApproved(record: PinRecord, subject: string, value: Json, server: ServerSettings): boolean {
  // Instructions that are withdrawn are like a tool that is.
  if (subject === INSTRUCTIONS && value === '' && subject in record.approved) return true;
  const accepted = [record.approved[subject], ...(record.alternates[subject] ?? [])];
  return accepted.some((pin) => isSame(subject, pin, value, server));
}

/**
 * Whose calls a finding stops: the whole server's, or only those of the item that changed. A new item stops none, since
 * it was never offered. Nor do instructions under `scope: tool`, since the approved text is served.
 */
export function reachOf(record: PinRecord, subject: string, { pinning }: ServerSettings): 'server' | 'item' | 'none' {
  const kind = kindOf(subject);
  if (pinning[kind] !== 'enforce' || !(subject in record.approved || record.tampered)) return 'none';
  if (record.tampered || kind !== 'definitions' || pinning.scope === 'server') return 'server';
  return subject === INSTRUCTIONS ? 'none' : 'item';
}

export function isBlocking(record: PinRecord, subject: string, server: ServerSettings): boolean {
  return reachOf(record, subject, server) === 'server';
}

/** Whether this item is quarantined by itself, under `scope: tool`. */
export function isWithheld(record: PinRecord, subject: string, server: ServerSettings): boolean {
  return subject in record.found && reachOf(record, subject, server) === 'item';
}

export function isQuarantined(record: PinRecord, server: ServerSettings): boolean {
  if (record.tampered) return Object.values(server.pinning).includes('enforce');
  return Object.keys(record.found).some((subject) => isBlocking(record, subject, server));
}

/** Whether the release as a whole waits for an approval. A candidate that is promoted without one is judged by its pins. */
export function isAwaiting({ awaits }: PinRecord, { candidate }: ServerSettings): boolean {
  return awaits === 'reapproval' || (awaits === 'approval' && candidate !== undefined);
}

/** The record after an observation, and the subjects that it newly found to differ. */
export function observe(
  previous: PinRecord,
  seen: Observation,
  server: ServerSettings,
  now: string,
): { record: PinRecord; raised: string[] } {
  const record = { ...previous, approved: { ...previous.approved }, found: { ...previous.found } };
  const raised: string[] = [];
  let room = MAX_FINDINGS - Object.keys(record.found).length;

  for (const [subject, value] of seen.subjects) {
    const finding = record.found[subject];
    if (isTrusted(previous, subject, seen, server)) {
      if (!isSame(subject, record.approved[subject], value, server)) record.approved[subject] = value;
      delete record.found[subject];
    } else if (isApproved(record, subject, value, server)) withdraw(record, subject, seen, server);
    else if (isIgnored(previous, subject, server)) continue;
    else if (finding && !finding.reverted && isSame(subject, finding.value, value, server)) {
      if (finding.witness === CLIENT) record.found[subject] = { ...finding, witness: seen.witness };
    } else if (finding && !finding.reverted && finding.witness !== CLIENT && seen.witness === CLIENT) continue;
    // Instructions that hold a count differ at each reading, which would make every approval stale.
    else if (finding && subject === INSTRUCTIONS && server.pinning.scope === 'tool' && !seen.decisive) continue;
    else if (room-- > 0 || reachOf(record, subject, server) !== 'none') {
      record.found[subject] = { value, witness: seen.witness };
      raised.push(subject);
    }
  }
  for (const [subject, { witness }] of Object.entries(previous.found)) {
    if (seen.subjects.has(subject) || !seen.complete.includes(collectionOf(subject))) continue;
    // What is listed only to a client is never on the gateway's own connection.
    const addedForClient = witness === CLIENT && !(subject in record.approved);
    if (!addedForClient && isItem(subject)) withdraw(record, subject, seen, server);
  }

  if (seen.offered) record.gone = goneAfter(previous, seen);
  record.trusting = record.trusting.filter((collection) => !seen.complete.includes(collection));
  if (seen.complete.includes('tools')) {
    record.established = true;
    if (seen.decisive) record.unread = undefined;
  }
  if (raised.some((subject) => isOrigin(subject) && isBlocking(record, subject, server))) record.unread = true;
  if (isQuarantined(record, server)) {
    record.quarantinedAt ??= now;
    if (seen.offered) record.offered = withReturned(record, seen.offered);
  } else {
    record.quarantinedAt = undefined;
    if (!isAwaiting(record, server)) acceptNewTools(record, server);
    if (seen.offered) record.offered = { ...seen.offered, names: { ...record.offered.names, ...seen.offered.names } };
  }
  return { record, raised: raised.filter((subject) => subject in record.found) };
}

export function approve(previous: PinRecord): PinRecord {
  const approved = { ...previous.approved };
  const alternates = { ...previous.alternates };
  // The version that other words stood for must not be started under these.
  if (previous.found[REQUESTED] && !previous.found[REQUESTED].reverted) {
    delete approved.package;
    delete approved.image;
  }
  for (const [subject, { value, witness, reverted }] of Object.entries(previous.found)) {
    if (reverted) continue;
    const replaced = approved[subject];
    if (witness === CLIENT && kindOf(subject) === 'definitions' && replaced !== undefined) {
      alternates[subject] = [replaced, ...(alternates[subject] ?? [])].slice(0, MAX_ALTERNATES);
    } else delete alternates[subject];
    approved[subject] = value;
  }
  const gone = new Set(previous.gone);
  const names = { ...previous.offered.names };
  for (const collection of ALL_COLLECTIONS) {
    names[collection] &&= names[collection].filter((name) => !gone.has(subjectOf(collection, name)));
  }
  const offered = { ...previous.offered, names };
  return { approved, alternates, found: {}, established: true, trusting: previous.trusting, offered };
}

/** Whether the origin has changed, and what the server offers has not been read since. */
export function isUnread({ unread, tampered, found }: PinRecord): boolean {
  const newOrigin = Object.entries(found).some(([subject, { reverted }]) => isOrigin(subject) && !reverted);
  return unread === true && (newOrigin || tampered === true);
}

/** Binds an approval to everything that it would change. */
export function digestOfFindings(record: PinRecord): string {
  const changes = Object.entries(record.found).map(([subject, { value, reverted }]) => [
    subject,
    [record.approved[subject] ?? null, value, reverted ?? false],
  ]);
  return digestOf([Object.fromEntries(changes), isUnread(record), record.tampered ?? false, ...(record.gone ?? [])]);
}

function isTrusted(record: PinRecord, subject: string, seen: Observation, server: ServerSettings): boolean {
  if (server.pinning[kindOf(subject)] === 'off') return seen.witness !== CLIENT || isOrigin(subject);
  if (record.tampered) return false;
  // Where it is known what will run, that is compared, and not how it was asked for.
  if (subject === REQUESTED && (seen.subjects.has('package') || seen.subjects.has('image'))) return true;
  // Models read instructions, so once the first sync is past, only an approval pins them.
  if (subject === INSTRUCTIONS && seen.subjects.get(subject) !== '' && !record.trusting.includes('tools')) return false;
  // A value that one side lacks is no mismatch.
  if (!isItem(subject) && !(subject in record.approved)) return seen.witness !== CLIENT || seen.complete.length > 0;
  if (isOrigin(subject)) return !record.established;
  return record.trusting.includes(collectionOf(subject)) && seen.complete.includes(collectionOf(subject));
}

function isIgnored(record: PinRecord, subject: string, server: ServerSettings): boolean {
  if (server.pinning[kindOf(subject)] === 'off') return true;
  if (!isOrigin(subject) && record.trusting.includes(collectionOf(subject))) return true;
  const tool = toolNameOf(subject);
  return tool !== undefined && !isIncluded(server, tool);
}

/** A finding that no longer holds. Another replica or connection may still run the old program, and so cannot tell. */
function withdraw(record: PinRecord, subject: string, seen: Observation, server: ServerSettings): void {
  const finding = record.found[subject];
  if (!finding || !(seen.decisive || (finding.witness === seen.witness && seen.witness !== CLIENT))) return;
  if (reachOf(record, subject, server) !== 'none') record.found[subject] = { ...finding, reverted: true };
  else delete record.found[subject];
}

function goneAfter({ approved, offered, gone = [] }: PinRecord, seen: Observation): string[] | undefined {
  const listed = seen.complete.flatMap((collection) =>
    (offered.names[collection] ?? []).map((name) => subjectOf(collection, name)),
  );
  const absent = new Set([...gone, ...listed].filter((subject) => subject in approved && !seen.subjects.has(subject)));
  return absent.size > 0 ? [...absent].sort() : undefined;
}

/** An approved item that comes back during a quarantine is offered again, so its next removal has to show. */
function withReturned({ approved, offered }: PinRecord, live: PinRecord['offered']): PinRecord['offered'] {
  const names = { ...offered.names };
  for (const collection of ALL_COLLECTIONS) {
    const pinned = live.names[collection]?.filter((name) => subjectOf(collection, name) in approved) ?? [];
    names[collection] &&= [...new Set([...names[collection], ...pinned])];
  }
  return { ...offered, names };
}

function acceptNewTools({ approved, found }: PinRecord, { pinning }: ServerSettings): void {
  if (pinning.acceptNew.length === 0) return;
  const accepts = globMatcher(pinning.acceptNew);
  let room = MAX_ACCEPTED_PINS - Object.keys(approved).length;
  for (const [subject, { value }] of Object.entries(found)) {
    const tool = toolNameOf(subject);
    if (tool === undefined || subject in approved || !accepts(tool) || room-- <= 0) continue;
    approved[subject] = value;
    delete found[subject];
  }
}

/** Identity, instructions and origin are read with the tools. */
function collectionOf(subject: string): Collection {
  return ALL_COLLECTIONS.find((collection) => subject.startsWith(`${COLLECTIONS[collection].noun} `)) ?? 'tools';
}
