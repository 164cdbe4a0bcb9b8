// The agents and operators of the file and the store at one moment, by everything that can prove them.
import { hash } from 'node:crypto';
import { isOpenToAll } from '../../config/addresses.js';
import type { AgentSettings, Settings, WorkspaceSettings } from '../../config/settings.js';
import { messageOf } from '../../protocol/errors.js';
import type { Agent, Departure, Member, Operator } from './identity.js';
import type { Holder } from './known-keys.js';
import { type AgentRow, entryOf, resolveStored, type Snapshot } from './stored-agents.js';

export const ANONYMOUS = 'anonymous';

/** A `name` is proof enough on stdio, and `none` where nobody is named. */
type CredentialKind = 'name' | 'key' | 'spiffe' | 'none';

/** A credential that belongs to an agent, but does not let it in. */
export type Lapse = Holder & ({ expiredAt: number } | { problem: string });

export class Directory {
  /** Every named agent that is not revoked. */
  readonly members = new Map<string, Member>();
  /** Every key that belongs to anyone, by its hash. */
  readonly holders = new Map<string, Holder>();
  readonly operatorsByKeyHash = new Map<string, Operator>();
  readonly operatorsBySlackId = new Map<string, Operator>();
  /** The next expiry, after which this directory is out of date. */
  validUntil = Number.POSITIVE_INFINITY;
  private readonly agents = new Map<string, Agent>();
  private readonly lapses = new Map<string, Lapse>();

  constructor(
    readonly settings: Settings,
    readonly stored: Snapshot,
    private readonly now: number,
  ) {
    if (settings.agents.size === 0 && stored.agents.size === 0) {
      const workspace = settings.workspaces.get('default') as WorkspaceSettings;
      const anonymous = { id: ANONYMOUS, workspace, groups: [], terms: workspace.terms };
      this.agents.set(`name ${ANONYMOUS}`, { ...anonymous, credential: `name ${ANONYMOUS}` });
      const needsCredential = settings.oauth || settings.closedBehindProxy || isOpenToAll(settings);
      if (!needsCredential) this.agents.set('none ', { ...anonymous, credential: 'none ' });
    }
    for (const agent of settings.agents.values()) this.add(agent);
    for (const row of stored.agents.values()) {
      if (row.key_hash !== null && !settings.agents.has(row.name)) this.addStored(row, row.key_hash);
    }
    for (const { name, role, keyHashes, slackUserId, workspaces, agents } of settings.operators.values()) {
      const added = [...stored.agents.values()].filter((row) => entryOf(row).operator === name);
      const operator = { id: name, role, workspaces, agents: [...agents, ...added.map((row) => row.name)] };
      for (const keyHash of keyHashes) {
        this.operatorsByKeyHash.set(keyHash, operator);
        this.holders.set(keyHash, { holder: name, workspace: null });
      }
      if (slackUserId) this.operatorsBySlackId.set(slackUserId, operator);
    }
  }

  agent(kind: CredentialKind, value = ''): Agent | undefined {
    return this.withCredential(`${kind} ${value}`);
  }

  withCredential(credential: string): Agent | undefined {
    return this.agents.get(credential);
  }

  lapse(kind: CredentialKind, value: string): Lapse | undefined {
    return this.lapses.get(`${kind} ${value}`);
  }

  /** Who could call under `previous`, and can no longer as that same agent in that workspace. */
  departuresSince(previous: Directory): Departure[] {
    const named = [ANONYMOUS, ...previous.members.keys()].flatMap((name) => previous.agent('name', name) ?? []);
    const gone = named.filter(
      ({ id, workspace }) =>
        this.agent('name', id)?.workspace.name !== workspace.name || this.wasAddedAnew(id, previous),
    );
    // One that had lapsed already still has its logins to lose.
    const lapsed = [...previous.members.values()].filter(
      ({ name }) => !previous.agent('name', name) && !this.members.has(name),
    );
    const people = [...this.stored.revokedPeople].filter((id) => !previous.stored.revokedPeople.has(id));
    return [
      ...gone.map(({ id, workspace }) => ({ agent: id, workspace: workspace.name })),
      ...lapsed.map(({ name, workspace }) => ({ agent: name, workspace })),
      ...people.flatMap((agent) => [...this.settings.workspaces.keys()].map((workspace) => ({ agent, workspace }))),
    ];
  }

  /** A process may learn in one reading that a name was revoked and then given to another. */
  private wasAddedAnew(name: string, previous: Directory): boolean {
    const before = previous.members.get(name)?.row;
    return before !== undefined && before.added_at !== this.members.get(name)?.row?.added_at;
  }

  private addStored(row: AgentRow, keyHash: string): void {
    const { name, workspace, expires_at: expiresAt, old_key_hash: oldKeyHash } = row;
    const oldKeyExpiresAt = row.old_key_expires_at ?? 0;
    const keyHashes = oldKeyHash !== null && !this.hasPassed(oldKeyExpiresAt) ? [keyHash, oldKeyHash] : [keyHash];
    try {
      const agent = resolveStored(row, this.settings);
      this.add({ ...agent, keyHashes, expiresAt: expiresAt ?? undefined }, row);
    } catch (error) {
      // The file has changed under it: its workspace is gone, say. That harms no other agent.
      const lapse = { holder: name, workspace, problem: messageOf(error) };
      this.members.set(name, { name, workspace, row, problem: lapse.problem });
      for (const credential of credentialsOf({ name, keyHashes, spiffeIds: [] })) this.lapses.set(credential, lapse);
      for (const each of keyHashes) this.holders.set(each, lapse);
    }
  }

  private add(settings: AgentSettings, row?: AgentRow): void {
    const { name, keyHashes, groups, terms, expiresAt } = settings;
    const workspace = this.settings.workspaces.get(settings.workspace) as WorkspaceSettings;
    const holder = { holder: name, workspace: workspace.name };
    this.members.set(name, { name, workspace: workspace.name, row, settings });
    for (const keyHash of keyHashes) this.holders.set(keyHash, holder);
    // The file comes first, and keeps a credential that an agent in the store has too.
    for (const credential of credentialsOf(settings).filter((each) => !this.agents.has(each))) {
      if (expiresAt !== undefined && this.hasPassed(expiresAt))
        this.lapses.set(credential, { ...holder, expiredAt: expiresAt });
      else this.agents.set(credential, { id: name, workspace, groups, terms, credential });
    }
  }

  /** An instant that is still to come ends this directory's validity. */
  private hasPassed(instant: number): boolean {
    if (instant > this.now) this.validUntil = Math.min(this.validUntil, instant);
    return instant <= this.now;
  }
}

function credentialsOf({
  name,
  keyHashes,
  spiffeIds,
}: Pick<AgentSettings, 'name' | 'keyHashes' | 'spiffeIds'>): string[] {
  return [`name ${name}`, ...keyHashes.map((each) => `key ${each}`), ...spiffeIds.map((each) => `spiffe ${each}`)];
}

/** Looking up a hash leaks nothing about a key through its timing. */
export function hashKey(key: string): string {
  return hash('sha256', key);
}
