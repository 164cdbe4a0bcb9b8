// The agents and operators that one version of the settings names, by everything that can prove them.
import { hash } from 'node:crypto';
import type { Settings, WorkspaceSettings } from '../../config/settings.js';
import type { Agent, Operator } from './identity.js';

export class Directory {
  readonly anonymous: Agent;
  readonly agentsByName = new Map<string, Agent>();
  readonly agentsByKeyHash = new Map<string, Agent>();
  readonly agentsBySpiffeId = new Map<string, Agent>();
  readonly operatorsByKeyHash = new Map<string, Operator>();
  readonly operatorsBySlackId = new Map<string, Operator>();

  constructor(settings: Settings) {
    const workspaceOf = (name: string): WorkspaceSettings => settings.workspaces.get(name) as WorkspaceSettings;
    const workspace = workspaceOf('default');
    this.anonymous = { id: 'anonymous', workspace, groups: [], terms: workspace.terms };

    for (const { name, keyHashes, spiffeIds, workspace, groups, terms } of settings.agents.values()) {
      const agent = { id: name, workspace: workspaceOf(workspace), groups, terms };
      this.agentsByName.set(name, agent);
      for (const keyHash of keyHashes) this.agentsByKeyHash.set(keyHash, agent);
      for (const spiffeId of spiffeIds) this.agentsBySpiffeId.set(spiffeId, agent);
    }
    for (const { name, keyHashes, slackUserId, workspaces, agents } of settings.operators.values()) {
      const operator = { id: name, workspaces, agents };
      for (const keyHash of keyHashes) this.operatorsByKeyHash.set(keyHash, operator);
      if (slackUserId) this.operatorsBySlackId.set(slackUserId, operator);
    }
  }
}

/** Looking up a hash leaks nothing about a key through its timing. */
export function hashKey(key: string): string {
  return hash('sha256', key);
}
