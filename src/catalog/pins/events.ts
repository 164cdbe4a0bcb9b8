// The ledger's rows about pins. They name what changed, and hold none of its text.
import type { ServerSettings } from '../../config/settings.js';
import type { LedgerEvent } from '../../ledger/ledger.js';
import type { JsonObject } from '../../protocol/json.js';
import { printable } from '../../util/printable.js';
import { approvalOf, eventOf, PIN_MISMATCH, TAMPERED, UNREAD } from './diff.js';
import { digestOfFindings, isBlocking, isUnread, isWithheld, type PinRecord } from './record.js';
import { reliefFor } from './relief.js';
import { toolNameOf } from './subjects.js';

const MAX_NAMED = 20;

export function observationEvents(
  previous: PinRecord,
  record: PinRecord,
  raised: string[],
  server: ServerSettings,
): LedgerEvent[] {
  const events = [...new Set(raised.map((subject) => eventOf(record, subject)))].map((event) => {
    const subjects = raised.filter((subject) => eventOf(record, subject) === event);
    const blocking = subjects.some((subject) => isBlocking(record, subject, server));
    const stopsCalls = blocking || subjects.some((subject) => isWithheld(record, subject, server));
    const effect = stopsCalls
      ? `${blocking ? 'The server' : 'What changed'} is quarantined: see "isthmus servers diff". ${reliefFor(record, server, subjects)}`
      : 'That alone blocks no call.';
    const reasoning = `Not approved: ${named(subjects).join(', ')}. ${effect}`.trimEnd();
    const facts = { subjects: named(subjects), count: subjects.length, blocking, digest: digestOfFindings(record) };
    return eventFor(server, event, !stopsCalls, reasoning, facts);
  });
  if (previous.trusting.includes('tools') && !record.trusting.includes('tools')) {
    const when = previous.established
      ? 'first complete sync after an approved change of origin'
      : 'first complete sync';
    events.push(
      eventFor(
        server,
        'MCP_SERVER_PINNED',
        true,
        `The ${when} was trusted. What the server showed is now approved, as its pins.`,
        {},
      ),
    );
  } else if (server.pinning.definitions !== 'off') {
    const isAccepted = (subject: string): boolean =>
      toolNameOf(subject) !== undefined && !(subject in previous.approved);
    const accepted = Object.keys(record.approved).filter(isAccepted);
    // In rows of a few each, so that every one is named.
    while (accepted.length > 0) {
      const subjects = named(accepted.splice(0, MAX_NAMED));
      const reasoning = `Pinned with no review, under pinning.acceptNew: ${subjects.join(', ')}.`;
      events.push(eventFor(server, 'MCP_DEFINITION_ACCEPTED', true, reasoning, { subjects, count: subjects.length }));
    }
  }
  return events;
}

export function tamperingEvent(server: ServerSettings): LedgerEvent {
  return eventFor(server, PIN_MISMATCH, false, TAMPERED, { subjects: ['stored pins'] });
}

export function approvalEvent(reviewed: PinRecord, server: ServerSettings, operator: string): LedgerEvent {
  const subjects = Object.keys(reviewed.found);
  const { withdrawn } = approvalOf(reviewed);
  let reasoning = `${operator} approved the changes to server ${server.id}.`;
  if (withdrawn.length > 0) reasoning += ` Withdrawn, and so not pinned: ${named(withdrawn).join(', ')}.`;
  if (isUnread(reviewed)) reasoning += ` ${UNREAD}`;
  return eventFor(server, 'MCP_SERVER_APPROVED', true, reasoning, {
    operator,
    subjects: named(subjects),
    count: subjects.length,
    digest: digestOfFindings(reviewed),
    trusts_next_sync: reviewed.trusting.includes('tools'),
  });
}

export function named(subjects: string[]): string[] {
  return subjects.slice(0, MAX_NAMED).map((subject) => printable(subject.slice(0, 200)));
}

export function eventFor(
  server: ServerSettings,
  event: string,
  authorized: boolean,
  reasoning: string,
  facts: JsonObject,
): LedgerEvent {
  return { event, agent: 'isthmus', method: 'pins', authorized, reasoning, facts: { server: server.id, ...facts } };
}
