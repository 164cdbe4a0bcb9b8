// Agents, their keys, and the people who sign in.

/** An agent. `client` and `revision` are those of its last use. */
export type AgentView = {
  /** Its id in policy and the ledger. */
  name: string;
  source: 'file' | 'store' | 'oauth';
  /** A `broken` one no longer fits the settings file, and `problem` says why. */
  status: 'active' | 'expired' | 'revoked' | 'broken';
  groups: readonly string[];
} & Record<'workspace' | 'displayName' | 'toolset' | 'problem' | 'addedBy' | 'client' | 'revision', string | null> &
  Record<'addedAt' | 'expiresAt' | 'lastUsedAt', string | null>;

/** The names of the people who sign in by OAuth, by their ids. */
export type PeopleNames = Record<string, string>;

/** The body that adds an agent. */
export type NewAgent = {
  name: string;
  workspace?: string;
  groups?: string[];
  toolset?: string;
  operator?: string;
  expires?: string;
  confirm?: boolean;
};

/** The body that gives an agent a new key. */
export type KeyRotation = { expires?: string; grace?: string };

/** An agent's new key. This is the only time that it is shown. */
export type AgentKey = { name: string; key: string; workspace: string; expiresAt: string | null };

/** The agent's id in policy and the ledger. */
export type NamedAgent = { name: string };
