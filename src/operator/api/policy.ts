// The rules in force, and trial calls.
import type { Action, RuleSettings } from '../../config/settings.js';
import type { Judgement } from '../../governance/policy/policy.js';
import type { JsonObject } from '../../protocol/json.js';

/** `since` is moved back to the start of its hour. */
export type PolicyInForce = {
  since: string;
  workspaces: WorkspacePolicy[];
  /** What is odd in the settings. Only an operator over all workspaces gets any. */
  warnings: string[];
};

export type WorkspacePolicy = {
  name: string;
  mode: 'enforce' | 'observe';
  default: Action;
  reads: 'allow' | 'deny';
  digest: string;
  /** Those that have a name in the settings or the store. */
  agents: string[];
  /** The global ones first. `matches` counts the calls and reads of this workspace since `since`. */
  rules: (RuleSettings & { matches: number; lastMatchedAt: string | null })[];
};

/** The body of a trial call. An `agent` that is not configured is put in `workspace` and `groups`. */
export type PolicyQuestion = {
  /** What `tool` names. A tool by default. */
  kind?: 'tool' | 'prompt' | 'resource';
  tool: string;
  arguments?: JsonObject;
  agent?: string;
  workspace?: string;
  groups?: string[];
  revision?: string;
};

/** The verdict on a trial call. `server` is null if no server lists the tool. */
export type PolicyAnswer = Judgement & {
  tool: string;
  server: string | null;
  agent: string;
  workspace: string;
  mode: 'enforce' | 'observe';
  /** What the caller would hear, if a block covers the call. It is then refused whatever the rules say. */
  blocked?: string;
  /** What the trial had to assume. */
  note?: string;
};
