// Settings after reading, expansion and defaults. Durations are milliseconds; instants are epoch milliseconds.
import type { Revision } from '../protocol/revisions.js';
import type { Role } from './roles.js';

export interface Settings {
  /** The file that these came from, if any. */
  file?: string;
  /** Changes when any setting does. No secret can be learned from it. */
  digest: string;
  /** What was odd in the file but no reason to refuse it. */
  warnings: string[];

  host: string;
  port: number;
  publicUrl?: string;
  /** Where other replicas reach this one. */
  advertiseUrl?: string;
  /** Host header names accepted beside loopback and `publicUrl`. */
  allowedHosts: string[];
  allowAnonymous: boolean;
  /** `allowAnonymous: false` is written out beside a `publicUrl`, through which strangers can reach a loopback host. */
  closedBehindProxy?: boolean;
  cors: { origins: string[] };
  /** PEM text, read from the files named. */
  tls?: { cert: string; key: string; clientCa?: string; requireClientCert: boolean };
  logLevel: string;

  dataDir: string;
  /** Where `dataDir` is a scratch folder for a trial, the one that the settings name. */
  realDataDir?: string;
  database?: string;
  secret?: string;
  /** Secrets rotated out. They verify and open; they sign and seal nothing new. */
  previousSecrets: string[];

  /** In the file's order, without disabled ones. */
  servers: ReadonlyMap<string, ServerSettings>;
  agents: ReadonlyMap<string, AgentSettings>;
  operators: ReadonlyMap<string, OperatorSettings>;
  /** Always holds `default`. */
  workspaces: ReadonlyMap<string, WorkspaceSettings>;
  oauth?: OAuthSettings;
  toolsets: ReadonlyMap<string, ToolsetSettings>;
  embeddings?: EmbeddingsSettings;

  caching: { maxTtl: number };
  sseSunset: number;
  idempotency: { retention: number; forgetAfter?: number };
  /** `archive` is a folder, which `retention` needs. */
  ledger: { retention?: number; archive?: string };
  alerts: { slackWebhookUrl?: string; slackSigningSecret?: string; teamsWebhookUrl?: string };
  callbacks: { allow: string[]; secret?: string };
  limits: Limits;
}

/** The settings in force. A reload replaces `current` whole, then calls the listeners. */
export interface LiveSettings {
  readonly current: Settings;
  onChange(listener: (next: Settings, previous: Settings) => void): void;
}

export interface Limits {
  requestBytes: number;
  resultBytes: number;
  /** In flight. Absent: what suits the heap. */
  bytes?: number;
  bytesPerAgent?: number;
  nesting: number;
  batch: number;
  inputRounds: number;
  /** How long a question may wait for its answer. */
  inputTtl: number;
  parkedCalls: number;
  parkedCallsPerAgent: number;
  calls: number;
  callsPerAgent: number;
  streams: number;
  streamsPerAgent: number;
  /** Resources and tasks that one stream or session may watch. */
  subscriptions: number;
  /** Upstream connections, processes included. */
  connections: number;
  connectionsPerAgent: number;
  /** Processes of stdio servers, and how many start at once. Absent, they suit the machine. */
  processes?: number;
  starts?: number;
  pendingReviews: number;
  pendingReviewsPerAgent: number;
  /** How long an unused connection or process is kept. */
  idle: number;
  sessionTtl: number;
  /** How long calls in flight may take at shutdown. */
  drain: number;
}

export type PinningMode = 'enforce' | 'observe' | 'off';
export type PinKind = 'definitions' | 'identity' | 'program' | 'tls';

export interface ServerSettings {
  /** As the operator typed it. */
  id: string;
  /** Given on the command line, where every server has the same id. */
  fronted?: boolean;
  /** What is wrong with its entry. It is then never started, and `transport` leads nowhere. */
  problem?: string;
  /** Unique, and valid before `__` in a name. The id itself where that is. */
  slug: string;
  /** Unique, and valid at the start of a URI scheme. The id itself where that is. */
  uriSlug: string;
  transport: StdioTransport | HttpTransport;
  release: Release;
  /** The candidate release beside this one. It has the same id. */
  next?: ServerSettings;
  /** Present in a candidate: globs over the agents that use it once it is approved, and the tools copied to it. */
  candidate?: { agents: string[]; shadow: string[] };
  revision: 'auto' | Revision;
  prefix: boolean;
  /** Absent: `agent` for a legacy server, `shared` for a modern one. */
  isolation?: 'shared' | 'agent' | 'session';
  timeout: number;
  pinning: Record<PinKind, PinningMode> & {
    /** What a changed definition quarantines. */
    scope: 'server' | 'tool';
    /** Globs over the server's own names of new tools that are pinned with no approval. */
    acceptNew: string[];
  };
  /** Keys and globs are the server's own tool names. */
  tools: {
    include: string[];
    exclude: string[];
    rename: Record<string, string>;
    /** Tools whose arguments go unchecked, for a schema that refuses what its server takes. */
    unchecked: string[];
    /** What happens to a call whose tool's input schema will not compile. */
    uncompilable: 'send' | 'refuse';
    /** Tools whose description changes by itself: the approved one is served, and a change raises nothing. */
    keepDescription: string[];
    /** Tool to the dotted paths of `structuredContent` to keep. */
    trim: Record<string, string[]>;
    /** Glob to the annotations that replace the server's own. Later globs win. */
    annotations: Record<string, Record<string, string | boolean>>;
    /** Leaves `outputSchema` out of lists, for clients that refuse its dialect. */
    omitOutputSchema: boolean;
    /** Longer listed names are cut and given a stable hash suffix. */
    maxNameLength?: number;
  };
}

/** The digests cover text that may be secret. They are never shown. */
export interface Release {
  /** Unique among the releases of all servers. */
  key: string;
  /** A digest of its launch settings. */
  launch: string;
  /** A digest of its command line or URL alone. */
  address: string;
}

export interface StdioTransport {
  type: 'stdio';
  command: string;
  args: string[];
  env: Record<string, string>;
  /** Globs for further variables of the gateway's that it inherits. */
  inheritEnv?: string[];
  cwd?: string;
  sandbox?: Sandbox;
}

/** Its paths are absolute. */
export interface Sandbox {
  read: string[];
  write: string[];
  readOnly: string[];
  hide: string[];
  network: boolean;
  /** If not, the server runs unconfined where no sandbox can be made. */
  required: boolean;
}

export interface HttpTransport {
  /** `detect` tries Streamable HTTP, then the old SSE transport. */
  type: 'streamable-http' | 'sse' | 'detect';
  url: string;
  headers: Record<string, string>;
  /** PEM text of further certificate authorities to trust. */
  ca?: string;
  oauth?: UpstreamOAuth;
  /** It has neither `oauth` settings nor a credential, so a 401 with OAuth metadata leads to a shared login. */
  mayAskForLogin?: boolean;
}

export interface UpstreamOAuth {
  grant: 'client_credentials' | 'authorization_code';
  /** With `agent`, each agent logs in for itself. */
  login: 'shared' | 'agent';
  clientId?: string;
  clientSecret?: string;
  /** A client ID metadata document, for authorization servers that take one. */
  clientMetadataUrl?: string;
  /** For `private_key_jwt`. PEM text. */
  privateKey?: string;
  algorithm?: string;
  scopes: string[];
  /** The loopback port of the login redirect; 0 picks one. */
  redirectPort: number;
  /** The loopback redirect exactly as the client was registered with it. */
  redirectUri?: string;
  /** What the authorization server calls itself, where that is not what the server calls it. */
  issuer?: string;
  /** These three stand in for what discovery would find. */
  metadataUrl?: string;
  authorizationUrl?: string;
  tokenUrl?: string;
  /** The operator's word that the issuer checks PKCE, though its metadata does not say so. */
  pkce?: 'S256';
  authMethod?: 'client_secret_basic' | 'client_secret_post';
  /** Replaces the `resource` parameter, or with false leaves it out. */
  resource?: string | false;
  /** Further parameters of the request that asks for a grant. An empty one is left out. */
  params?: Record<string, string>;
}

/** `calls` in each `per`, for all tools or for those matching the glob `tool`. */
export interface Quota {
  calls: number;
  per: number;
  tool?: string;
}

/** What a workspace sets for its agents, and an agent may override. */
export interface AgentTerms {
  selection: 'optional' | 'required';
  verdicts: 'auto' | 'status';
  decisions: 'plain' | 'signed';
  /** The P-256 public key that signs an agent's receipts, as PEM. */
  receiptKey?: string;
  minRevision?: Revision;
  rateLimit: Quota[];
  budget: Quota[];
  /** With `search`, a client is listed a tool that finds the others, and those that match `alwaysList`. */
  discovery: 'list' | 'search';
  alwaysList: string[];
  /** The name of the toolset that the agent is confined to. A workspace sets none. */
  toolset?: string;
}

/** The globs are over `serverId__name`. */
export interface ToolsetSettings extends Partial<Pick<AgentTerms, 'discovery' | 'alwaysList'>> {
  name: string;
  tools: string[];
  exclude: string[];
}

/** `url` is the API's base, such as `https://llm.example/v1`. */
export type EmbeddingsSettings = { url: string; model: string; apiKey?: string; dimensions?: number; timeout: number };

export interface AgentSettings {
  name: string;
  /** Lowercase hex SHA-256 of each key. */
  keyHashes: string[];
  spiffeIds: string[];
  workspace: string;
  groups: string[];
  /** The workspace's terms, with this agent's overrides applied. */
  terms: AgentTerms;
  /** Epoch milliseconds, from which it is refused. */
  expiresAt?: number;
}

export interface OperatorSettings {
  name: string;
  role: Role;
  keyHashes: string[];
  /** Absent: all of them. */
  workspaces?: string[];
  slackUserId?: string;
  /** Agents that are this same person, whose calls this operator may therefore not approve. */
  agents: string[];
}

export interface OAuthSettings {
  issuer: string;
  /** Absent: the gateway's own `/mcp` URL. */
  audience?: string;
  /** Absent: found through the issuer's metadata. */
  jwksUrl?: string;
  /** A token needs all of these. */
  scopes: string[];
  /** Names of the claims to read. */
  claims: { groups: string; workspace?: string; roles: string; name: string };
  /** A token with no scopes, as an application's, needs one of these in the roles claim. */
  appRoles: string[];
  acceptIdTokens: boolean;
  /** Where clients are sent to log in. Absent: the issuer. */
  authorizationServer?: string;
  /** One value in the roles claim that makes an admin. `operatorRoles` has it too. */
  operatorRole?: string;
  /** The values in the roles claim that make an operator of each role. */
  operatorRoles: Record<Role, string[]>;
  /** The client with which operators sign in to the console. */
  console?: { clientId: string; clientSecret?: string };
}

export type Action = 'allow' | 'review' | 'deny';

export interface RuleSettings {
  /** Its own name, or else its place, such as `policy.rules[2]`. */
  name: string;
  /** Whether it is one of `globalRules`. */
  global?: true;
  /** Globs over the names that the rule is about. Empty in a rule that names only resources or prompts. */
  tool: string[];
  resource?: string[];
  prompt?: string[];
  /** Globs over the names that it leaves out. */
  except?: string[];
  agent: string[];
  when?: string;
  action: Action;
  reason?: string;
  /** Shown as a refusal's `intent_category`. */
  category?: string;
  mode: 'enforce' | 'observe';
}

/** How long excerpts are kept for operators. Zero: not at all. */
export type AuditSettings = { keepArguments: number; keepResults: number; keepErrors: number };

export interface ScanSettings {
  pii: 'off' | 'flag' | 'redact' | 'deny';
  injection: 'off' | 'flag' | 'deny';
  /** The operator's own kinds of sensitive text: name to RE2 pattern. */
  patterns: Record<string, string>;
}

export interface ClassifierSettings {
  /** Its own name, or else its place, such as `scans.classifiers[0]`. */
  name: string;
  url: string;
  headers: Record<string, string>;
  on: ('arguments' | 'results' | 'definitions')[];
  timeout: number;
  onError: 'allow' | 'flag' | 'deny';
}

export interface InputSettings {
  elicitation: 'relay' | 'modern-only' | 'refuse';
  sampling: 'refuse' | 'relay' | 'llm';
  roots: 'refuse' | 'relay';
  /** Present when `sampling` is `llm`. `url` is the API's base, such as `https://llm.example/v1`. */
  llm?: { url: string; model: string; apiKey?: string; maxTokens: number; timeout: number };
}

export interface WorkspaceSettings {
  name: string;
  /** Server ids, in the order of `Settings.servers`. */
  servers: string[];
  mode: 'enforce' | 'observe';
  terms: AgentTerms;
  /** `rules` holds the global ones too. `reads` is absent where the file does not say, and then allows. */
  policy: { default: Action; reads?: 'allow' | 'deny'; rules: RuleSettings[] };
  /** That many identical calls of one agent pass in each `per`. Absent: any number do. */
  loops?: { repeats: number; per: number };
  /** `keepArguments` is how long after a review ends its arguments are deleted. */
  approvals: { ttl: number; hold: number; keepArguments: number };
  audit: AuditSettings;
  scans: ScanSettings;
  classifiers: ClassifierSettings[];
  input: InputSettings;
  extensions: string[];
  /** Whether MCP Apps are relayed in handshakes too. Never true unless `extensions` lists them. */
  legacyApps: boolean;
}
