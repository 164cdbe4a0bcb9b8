// The shape of the file once it conforms to the schema: defaults are in, units and lists are still as typed.
import type { Revision } from '../protocol/revisions.js';
import type { Role } from './roles.js';
import type {
  Action,
  AgentTerms,
  ClassifierSettings,
  EmbeddingsSettings,
  InputSettings,
  Limits,
  OAuthSettings,
  PinKind,
  PinningMode,
  RuleSettings,
  ScanSettings,
  ServerSettings,
  Settings,
  UpstreamOAuth,
} from './settings.js';

export type Many<T = string> = T | T[];
export type Pinning =
  PinningMode | Partial<Record<PinKind, PinningMode> & { scope: 'server' | 'tool'; acceptNew: Many }>;
export type QuotaEntry = { calls: number; per: string; tool?: string };

export function list<T>(...values: (Many<T> | undefined)[]): T[] {
  return values.flatMap((value) => (Array.isArray(value) ? list(...value) : (value ?? []))) as T[];
}

export interface TermsEntry extends Omit<AgentTerms, 'rateLimit' | 'budget' | 'alwaysList'> {
  alwaysList: Many;
  rateLimit: Many<QuotaEntry>;
  budget: Many<QuotaEntry>;
}

type RuleGlobs = 'tool' | 'resource' | 'prompt' | 'except' | 'agent';

export interface RuleEntry extends Partial<Omit<RuleSettings, RuleGlobs> & Record<RuleGlobs, Many>> {
  action: Action;
}

export type ClassifierEntry = Omit<ClassifierSettings, 'name' | 'timeout'> & { name?: string; timeout: string };

interface WorkspaceEntry extends TermsEntry {
  mode: 'enforce' | 'observe';
  policy: { default: Action; reads?: 'allow' | 'deny'; rules: RuleEntry[] };
  loops?: false | { repeats: number; per: string };
  audit: { keepArguments: string; keepResults: string; keepErrors: string };
  approvals: { ttl: string; hold: string; keepArguments: string };
  scans: ScanSettings & { classifiers: ClassifierEntry[] };
  input: Omit<InputSettings, 'llm'> & {
    llm?: { url: string; model: string; apiKey?: string; maxTokens: number; timeout: string };
  };
  extensions: string[];
  legacyApps: boolean;
}

export type WorkspaceOverrides = { servers?: Many } & {
  [Key in keyof WorkspaceEntry]?: Key extends 'policy' | 'approvals' | 'audit' | 'scans' | 'input'
    ? Partial<WorkspaceEntry[Key]>
    : WorkspaceEntry[Key];
};

export type KeysEntry = Partial<Record<'key' | 'keys' | 'keyHash' | 'keyHashes', Many>>;

export interface AgentEntry extends KeysEntry, Partial<TermsEntry> {
  spiffeId?: Many;
  spiffeIds?: Many;
  workspace: string;
  groups: Many;
  expires?: string;
}

interface OperatorEntry extends KeysEntry {
  role: Role;
  workspace?: Many;
  workspaces?: Many;
  slackUserId?: string;
  agents: Many;
}

export interface OAuthEntry extends Omit<OAuthSettings, 'scopes' | 'appRoles' | 'operatorRoles'> {
  scopes: Many;
  appRoles: Many;
  operatorRoles: Record<Role, Many>;
}

export interface ServerEntry {
  command?: string;
  args: string[];
  env: Record<string, string>;
  envFile?: string;
  inheritEnv?: string[];
  sandbox?:
    | boolean
    | { read?: Many; write?: Many; readOnly?: Many; hide?: Many; network?: boolean | string[]; required?: boolean };
  cwd?: string;
  url?: string;
  type?: 'stdio' | 'streamable-http' | 'http' | 'sse';
  headers: Record<string, string>;
  ca?: string;
  oauth?: Omit<UpstreamOAuth, 'scopes' | 'resource'> & { scopes: Many; enabled: boolean; resource?: string | boolean };
  revision: 'auto' | Revision;
  prefix: boolean;
  isolation?: ServerSettings['isolation'];
  timeout: string | number;
  pinning?: Pinning;
  tools: Pick<
    ServerSettings['tools'],
    'rename' | 'annotations' | 'uncompilable' | 'omitOutputSchema' | 'maxNameLength'
  > &
    Record<'include' | 'exclude' | 'unchecked' | 'keepDescription', Many> & { trim: Record<string, Many> };
}

type AsTyped =
  | 'host'
  | 'port'
  | 'publicUrl'
  | 'advertiseUrl'
  | 'allowAnonymous'
  | 'tls'
  | 'logLevel'
  | 'database'
  | 'secret'
  | 'alerts';

export interface Document extends WorkspaceEntry, Pick<Settings, AsTyped> {
  allowedHosts: Many;
  cors: { origins: Many };
  dataDir?: string;
  previousSecrets: Many;
  agents: Record<string, AgentEntry>;
  operators: Record<string, OperatorEntry>;
  workspaces: Record<string, WorkspaceOverrides>;
  globalRules: RuleEntry[];
  toolsets: Record<string, { tools: Many; exclude: Many } & Partial<Pick<TermsEntry, 'discovery' | 'alwaysList'>>>;
  embeddings?: Omit<EmbeddingsSettings, 'timeout'> & { timeout: string };
  oauth?: OAuthEntry;
  caching: { maxTtl: string };
  sseSunset: string;
  pinning: Pinning;
  idempotency: { retention: string; forgetAfter?: string };
  ledger: { retention?: string; archive?: string };
  callbacks: { allow: Many; secret?: string };
  limits: Limits;
}
