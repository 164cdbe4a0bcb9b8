// Holds one release's pins: applies observations and approvals in turn, stores them, and tells whoever must know.
//
// A new release starts from the pins of the one that ran before it, so what it shows differently is found as any change
// is. A candidate takes no call until it is approved, and until then its pins are only observed: it is expected to
// differ, and has to be started and read for its diff.

import type { ServerSettings } from '../../config/settings.js';
import type { LedgerEvent } from '../../ledger/ledger.js';
import { digestOf } from '../../protocol/digest.js';
import { GatewayError } from '../../protocol/errors.js';
import { printable } from '../../util/printable.js';
import type { Approval } from '../catalog.js';
import type { CatalogServices } from '../services.js';
import { approvalOf } from './diff.js';
import { approvalEvent, eventFor, observationEvents, tamperingEvent } from './events.js';
import { inheritedPins, pinRowKey, type Registration, registerRelease } from './history.js';
import {
  approve,
  digestOfFindings,
  emptyRecord,
  isQuarantined,
  isSameRecord,
  isWithheld,
  type Observation,
  observe,
  type PinRecord,
  tamperedRecord,
} from './record.js';
import { reliefFor } from './relief.js';
import { loadRow, writeRow } from './rows.js';
import { PIN_STATES, type PinState, stateOf } from './state.js';

export const PINS_TOPIC = 'pins';
const MAX_ATTEMPTS = 20;
const OBSERVED = { definitions: 'observe', identity: 'observe', program: 'observe', tls: 'observe' } as const;

export class PinMonitor {
  /** Runs ahead of the store while a quarantine is being written, or cannot be. */
  record = emptyRecord();
  state: PinState = 'unsynced';
  /** What a call is refused with, in a state that takes none. */
  objection: GatewayError | undefined;
  /** The settings under which the pins are judged. */
  server: ServerSettings;
  /** Whether this is a candidate that may not be used yet. */
  isStaged = false;
  private registration: Registration | undefined;
  private stored = this.record;
  private version = 0;
  private isLoaded = false;
  private closed = false;
  private turn: Promise<unknown> = Promise.resolve();

  constructor(
    private configured: ServerSettings,
    private readonly services: CatalogServices,
    private readonly changed: (previous: PinRecord) => void,
  ) {
    this.server = configured;
    this.judge();
  }

  /** Counts a server's releases from 1. Known once the pins are loaded. */
  get number(): number | undefined {
    return this.registration?.release.number;
  }

  /** Whether it needs an approval even if it matches its pins. */
  get awaitsApproval(): boolean {
    return this.isStaged || this.record.awaits === 'reapproval';
  }

  /** What an approval has to name. One of a release as a whole is bound to that release. */
  get digest(): string {
    const digest = digestOfFindings(this.record);
    return this.awaitsApproval ? digestOf([digest, this.number ?? null]) : digest;
  }

  get halted(): boolean {
    return !PIN_STATES[this.state].mayConnect;
  }

  /** What a call of this item is refused with, while it alone is quarantined. */
  objectionTo(subject: string): GatewayError | undefined {
    const { record, server } = this;
    if (!isWithheld(record, subject, server)) return undefined;
    const next = server.candidate ? ' --next' : '';
    const message = `The ${printable(subject)} of server ${server.id} changed after it was approved, and is quarantined. An operator can release it with "isthmus servers diff${next}" and "isthmus servers approve${next}". ${reliefFor(record, server, [subject])}`;
    return new GatewayError('MCP_SERVER_QUARANTINED', message, { data: { server: server.id }, unsent: true });
  }

  configure(server: ServerSettings): void {
    const isPromoted = this.configured.candidate && !server.candidate;
    this.configured = server;
    this.judge();
    // Only the order of the list of releases depends on this, and the next start mends that.
    if (isPromoted) this.inTurn(() => registerRelease(this.services.store, server)).catch(() => {});
  }

  /** Resolves once the pins have been read from the store. */
  async loaded(): Promise<void> {
    if (!this.isLoaded) await this.inTurn(async () => this.isLoaded || this.load());
  }

  reload(): Promise<void> {
    return this.inTurn(() => this.load());
  }

  /** Resolves to the subjects newly found to differ. `look` is asked anew at each attempt, and may decline. */
  observe(look: () => Observation | undefined): Promise<string[]> {
    return this.inTurn(async () => {
      for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        if (!this.isLoaded) await this.load();
        if (this.version === 0 && this.configured.candidate && !this.closed) await this.inherit();
        const seen = this.closed ? undefined : look();
        if (!seen) return [];
        const { record, raised } = observe(this.record, seen, this.server, new Date().toISOString());
        if (isSameRecord(record, this.stored)) return [];
        const unsaved = Object.keys(record.found).filter((subject) => !(subject in this.stored.found));
        const subjects = [...new Set([...raised, ...unsaved])];
        if (isQuarantined(record, this.server)) this.show(record);
        if (await this.commit(record, observationEvents(this.stored, record, subjects, this.server))) return subjects;
        await this.load();
      }
      throw this.contended();
    });
  }

  approve(digest: string, operator: string): Promise<Approval> {
    return this.inTurn(async () => {
      const { id } = this.server;
      for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        await this.load();
        const { record } = this;
        if (digest !== this.digest) {
          throw new GatewayError('approval_stale', `Server ${id} has changed since that diff. Review the new one.`);
        }
        if (!record.tampered && !this.awaitsApproval && Object.keys(record.found).length === 0) {
          throw new GatewayError('nothing_to_approve', `Server ${id} matches its pins. There is nothing to approve.`);
        }
        const event = approvalEvent(record, this.server, operator);
        if (await this.commit(approve(record), [{ ...event, facts: { ...event.facts, digest } }]))
          return approvalOf(record);
      }
      throw this.contended();
    });
  }

  /** The release then takes no call, on any replica, until it is approved again. */
  withdraw(operator: string): Promise<void> {
    return this.inTurn(async () => {
      const { id } = this.server;
      for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        await this.load();
        if (this.record.awaits === 'reapproval') return;
        if (this.version === 0 && this.isStaged) await this.inherit();
        const reasoning = `${operator} withdrew the approval of release ${this.number} of server ${id}.`;
        const event = eventFor(this.server, 'MCP_APPROVAL_WITHDRAWN', true, reasoning, { operator });
        if (await this.commit({ ...this.record, awaits: 'reapproval' }, [event])) return;
      }
      throw this.contended();
    });
  }

  /** Resolves once nothing is being written. */
  async close(): Promise<void> {
    this.closed = true;
    await this.turn;
  }

  private async load(): Promise<void> {
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      const isFirst = !this.isLoaded;
      this.registration ??= await registerRelease(this.services.store, this.configured);
      const { version, record: read } = await loadRow<PinRecord>(this.services.store, this.rowKey());
      const isUnlisted = isFirst && this.registration.tampered;
      const record = isUnlisted ? undefined : read;
      if (version === 0 && this.version === 0 && !isUnlisted && !this.configured.candidate) {
        if (!(await this.inherit())) continue;
        this.isLoaded = true;
        return;
      }
      this.isLoaded = true;
      // A row that went missing or back in time is as bad as one that was edited.
      const rolledBack = version < this.version;
      const unchanged = version === this.version;
      if (unchanged && (record || version === 0) && !isUnlisted) return;
      if (record && !rolledBack) return this.adopt(record, version);
      this.version = version;
      const tampered = tamperedRecord(new Date().toISOString());
      this.show(tampered);
      if (await this.commit(tampered, [tamperingEvent(this.server)])) return;
    }
    throw this.contended();
  }

  /** Gives a release with no pins those that it starts from, if any. False if another process wrote first. */
  private async inherit(): Promise<boolean> {
    const { id, candidate, problem } = this.configured;
    if (problem) return true;
    const pins = await inheritedPins(this.services.store, this.configured, this.registration as Registration);
    if (!candidate) return pins ? this.commit(pins, []) : true;
    const staged: PinRecord = {
      ...(pins ?? emptyRecord()),
      established: true,
      trusting: [],
      gone: undefined,
      awaits: 'approval',
    };
    const reasoning = `Release ${this.number} of server ${id} is staged. See "isthmus servers diff --next".`;
    if (await this.commit(staged, [eventFor(this.server, 'MCP_RELEASE_STAGED', true, reasoning, {})])) return true;
    await this.load();
    return false;
  }

  private rowKey(): string {
    return pinRowKey(this.configured, (this.registration as Registration).release);
  }

  /** False if another process wrote first. */
  private async commit(record: PinRecord, events: LedgerEvent[]): Promise<boolean> {
    const { store, ledger, telemetry } = this.services;
    const { id: server } = this.server;
    const write = writeRow(store, this.rowKey(), this.version, record);
    const [first, ...others] = events.map((event) => ({ ...event, facts: { ...event.facts, release: this.number } }));
    const lost = first ? await ledger.appendIf([write], first) : !(await store.database.run(write.sql, write.params));
    if (lost) return false;
    this.adopt(record, this.version + 1);

    for (const { event, authorized, reasoning } of events) {
      telemetry.log[authorized ? 'info' : 'warn']({ server, event }, reasoning);
    }
    const alarms = this.objection || !record.tampered ? events.filter(({ authorized }) => !authorized) : [];
    if (alarms.length > 0) {
      const summary = alarms.map(({ reasoning }) => reasoning);
      telemetry.alerts.quarantine({ server, events: alarms.map(({ event }) => event), summary });
    }
    await Promise.all([store.bus.publish(PINS_TOPIC, server), ...others.map((event) => ledger.append(event))]);
    return true;
  }

  private adopt(record: PinRecord, version: number): void {
    this.stored = record;
    this.version = version;
    this.show(record);
  }

  private show(record: PinRecord): void {
    const previous = this.record;
    this.record = record;
    this.judge();
    if (record !== previous) this.changed(previous);
  }

  private judge(): void {
    const { configured, record } = this;
    const { id, candidate } = configured;
    this.isStaged = candidate !== undefined && (this.version === 0 || record.awaits !== undefined);
    this.server = this.isStaged ? { ...configured, pinning: { ...configured.pinning, ...OBSERVED } } : configured;
    this.state = stateOf(record, this.server);
    const isWithdrawn = record.awaits === 'reapproval' && !candidate && PIN_STATES[this.state].takesCalls;
    if (isWithdrawn) this.state = 'quarantined';
    const next = candidate ? ' --next' : '';
    const cause = isWithdrawn ? 'has had its approval withdrawn' : 'changed after it was approved';
    const message =
      `Server ${id} ${cause}, and is quarantined. An operator can release it with "isthmus servers diff${next}" and "isthmus servers approve${next}". ${reliefFor(record, this.server)}`.trimEnd();
    this.objection = PIN_STATES[this.state].takesCalls
      ? undefined
      : new GatewayError('MCP_SERVER_QUARANTINED', message, { data: { server: id }, unsent: true });
  }

  private inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.turn.then(work);
    this.turn = result.catch(() => undefined);
    return result;
  }

  private contended(): GatewayError {
    const message = `The pins of server ${this.server.id} keep changing in the store. Try again.`;
    return new GatewayError('store_unavailable', message, { unsent: true });
  }
}
