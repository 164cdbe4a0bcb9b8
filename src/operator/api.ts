// The operator API, as the CLI and the console see it. Types only, so that a browser bundle can import it.
//
// Every route takes `Authorization: Bearer` with an operator's credential, unless it is marked open. A time in an
// answer is RFC 3339. A time in a query is that, a date (UTC), or a span back from now such as `15m`, `2h` or `7d`.

import type { Approval, ServerDiff, ServerReport } from '../catalog/catalog.js';
import type { Role } from '../config/roles.js';
import type { Action, RuleSettings, ServerSettings } from '../config/settings.js';
import type { BlockKey } from '../governance/blocks/block.js';
import type { RowContent } from '../governance/content/storage.js';
import type { Judgement } from '../governance/policy/policy.js';
import type { ReviewView } from '../governance/reviews/review.js';
import type { ReviewState } from '../governance/reviews/service.js';
import type { Contract } from '../governance/selection.js';
import type { CallPage, CallSummary, Entry, Head, SignedHead, ToolCount } from '../ledger/ledger.js';
import type { CallOutcome, CallStatus } from '../ledger/status.js';
import type { ErrorCode } from '../protocol/errors.js';
import type { JsonObject } from '../protocol/json.js';
import type { VersionReport } from '../upstream/upstream.js';

export type { PinChange } from '../catalog/catalog.js';
export type { CallPage, CallSummary, Entry, ReviewView, ServerDiff, ToolCount };

/** The body of every answer whose status is 400 or more, but for `/readyz`. */
export type Failure = { error: ErrorCode; message: string; correlation_id: string };

/** GET /readyz (open): 200 or 503 */
export type Readiness = {
  status: 'ready' | 'not_ready';
  checks: { accepting: boolean; store: boolean; servers: boolean };
};

/** GET /admin/sign-in (open). With `oauth`, a browser sent to `admin/sign-in/start` ends at `console/#token=…` or `console/#error=…`. */
export type SignInOptions = { oauth: boolean; issuer: string | null };

/** GET /admin/whoami. `workspaces` is null for an operator over all of them. */
export type Whoami = { operator: string; role: Role; workspaces: string[] | null };

/** GET /admin/status: what the console shows on every page. */
export type Status = {
  blocks: BlockView[];
  /** One for each running gateway whose old settings are still in force. A limited operator gets no `problem`. */
  rejectedEdits: { replica: string; since: string; problem: string | null }[];
};

/** GET /admin/blocks gives those in force, oldest first. POST /admin/blocks/lift gives those that it lifted. */
export type BlockView = BlockKey & {
  reason: string | null;
  operator: string;
  createdAt: string;
  endsAt: string | null;
  mayLift: boolean;
};

/** The body of POST /admin/blocks and, without `for`, of POST /admin/blocks/lift. `for` is a span such as `1h`. */
export type BlockRequest = Omit<BlockKey, 'workspace'> & { workspace?: string | null; reason?: string; for?: string };

/** POST /admin/blocks gives one, or one for each workspace of a limited operator. `matches` are the names known today. */
export type NewBlock = BlockView & { matches: string[] };

/** GET /admin/agents?workspace= gives an array. `client` and `revision` are those of the last use. */
export type AgentView = {
  /** Its id in policy and the ledger. */
  name: string;
  source: 'file' | 'store' | 'oauth';
  /** A `broken` one no longer fits the settings file, and `problem` says why. */
  status: 'active' | 'expired' | 'revoked' | 'broken';
  groups: readonly string[];
} & Record<'workspace' | 'displayName' | 'toolset' | 'problem' | 'addedBy' | 'client' | 'revision', string | null> &
  Record<'addedAt' | 'expiresAt' | 'lastUsedAt', string | null>;

/** GET /admin/people: the names of those who sign in by OAuth, by their ids. */
export type PeopleNames = Record<string, string>;

/** The body of POST /admin/agents. `expires` is a span, a date, a time or `never`. An anonymous gateway needs `confirm`. */
export type NewAgent = {
  name: string;
  workspace?: string;
  groups?: string[];
  toolset?: string;
  operator?: string;
  expires?: string;
  confirm?: boolean;
};

/** The body of POST /admin/agents/{name}/rotate. `grace` is how much longer the old key works. */
export type KeyRotation = { expires?: string; grace?: string };

/** The answer of both, and the only time that the key is shown. */
export type AgentKey = { name: string; key: string; workspace: string; expiresAt: string | null };

/** GET /pending?status=parked|decided|all&limit=50&sort=oldest|newest. `GET /pending/{id}` gives one. */
export type ReviewList = ReviewView[];

/** GET /admin/pending?status=parked|decided&limit=50&offset=0: the longest waiting first, or the latest to end. */
export type ReviewQueue = { total: number; reviews: ReviewSummary[] };

export type ReviewSummary = Omit<ReviewView, 'arguments'> &
  Pick<ReviewState, 'approval' | 'isDenialUnheard'> & {
    /** The arguments on one line, cut short. Null where the operator does not get them. */
    preview: string | null;
    /** The tool, or each of a batch. */
    uses: { tool: string; server: string | null }[];
    /** Whether the call is this operator's, who may therefore not decide it. */
    isOwn: boolean;
    /** The servers whose quarantine would refuse the call now, approved or not. */
    quarantined: string[];
  };

/** GET /admin/pending/{id} */
export type ReviewDetail = ReviewSummary &
  Pick<ReviewView, 'arguments'> & {
    /** The `outcome` of the call's latest round, once it has one. */
    outcome: string | null;
    /** Of this agent's calls with the same tool and arguments, the latest first. */
    earlierDenials: ReviewView[];
    /** The id of the waiting review that follows this one. The last leads to the first. */
    next: string | null;
  };

/** The body of POST /pending/{id}/decide, which answers with the ReviewView. */
export type ReviewDecision = { decision: 'allow' | 'deny'; note?: string };

/** GET /admin/audit?AuditQuery, GET /audit/{agent}?AuditQuery and GET /audit/correlation/{id} */
export type AuditPage = Entry[];

/** GET /admin/audit/count?AuditQuery and GET /audit/{agent}/count?AuditQuery */
export type AuditCount = { count: number };

type AuditQuery = {
  correlation_id?: string;
  agent?: string;
  workspace?: string;
  event?: string;
  server?: string;
  /** A canonical name, or a glob. A batch matches by any of its tools. */
  tool?: string;
  /** Part of a name or a glob, in any case. It also finds the name as it was called. */
  name?: string;
  outcome?: CallOutcome | CallStatus;
  authorized?: boolean;
  /** `true` for whatever observe mode or an observed rule let through, or the name of one rule. */
  would_stop?: string;
  /** Times, both inclusive. A bare date as `until` takes in that whole day. */
  since?: string;
  until?: string;
  /** Sequence numbers, both exclusive. To follow the ledger live, send the last one seen as `after`. */
  after?: number;
  before?: number;
  /** On /admin/audit: `newest`, or `oldest` with `after`. */
  order?: 'oldest' | 'newest';
  /** 100 on /admin/audit; at most 1,000. */
  limit?: number;
  offset?: number;
  format?: 'json' | 'csv';
};

/** GET /admin/calls?CallQuery gives a CallPage. */
export type CallQuery = Omit<AuditQuery, 'event' | 'authorized' | 'order' | 'offset'>;

/** GET /admin/calls/{id}. `call` is null if no row is a step of a call. A viewer gets no content. */
export type CallTrace = { call: CallSummary | null; steps: TraceStep[]; contentWithheld: boolean };
export type TraceStep = Entry & Omit<RowContent, 'error'> & { cause?: Cause };

/** Why a call failed or was refused. */
export type Cause = {
  /** What the caller heard, while that is kept. Otherwise the row's reasoning. */
  message: string;
  isKeptText: boolean;
  /** The gateway's. */
  code?: string;
  /** The server's. */
  httpStatus?: number;
  rpcCode?: number;
};

/** GET /admin/tool-counts?server=&tool=&agent=&workspace=&since=1d&until=&by=tool|agent */
export type ToolCounts = { since: string; tools: ToolCount[] };

/** GET /verify?head=SEQ:HASH and GET /admin/ledger/verify?head=SEQ:HASH. `head` is one kept elsewhere, and optional. */
export type LedgerVerification = {
  valid: boolean;
  rows_checked: number;
  entries_checked: number;
  first_invalid_seq: number | null;
  problem?: string;
  /** The last good row. */
  head: Head;
  /** The last row that was archived, from which the walk began. */
  checkpoint?: Head;
  /** Checks signed heads and exports. */
  public_key: string;
  commitment?: { contract: 'clavenar.verified-chain/v1'; head_hash: string; length: number; tail_chain_version: 1 };
};

/** POST /admin/ledger/archive */
export type LedgerArchived = { rows: number; files: string[]; checkpoint: Head };

/** GET /admin/ledger/head */
export type LedgerHead = SignedHead;

/** GET /admin/servers gives an array; GET /admin/servers/{id} and POST /admin/servers/{id}/sync give one. */
export type Server = ServerReport & {
  /** Of this operator's. */
  workspaces: string[];
  /** Whether this operator is over every workspace that uses it. If not, `stderr` is left out. */
  mayApprove: boolean;
  /** Null unless it is on the old SSE transport. Zero or less once the date has passed. */
  daysToSunset: number | null;
  /** On the replica that answers. */
  processes: number;
  /** Resident in those processes and their children. Absent where it was not or cannot be read. */
  memoryBytes?: number;
  /** Its candidate. `sync`, `diff`, `approve` and `withdraw` under /admin/servers/{id}/next are about that. */
  next?: Candidate;
};

export type Candidate = ServerReport & NonNullable<ServerSettings['candidate']>;

/** GET /admin/servers/{id}/compare?since=7d. `since` is later than asked for if there were more than 20,000 copies. */
export type Comparison = { server: string; release?: number; since: string; tools: ToolComparison[] };

export type ToolComparison = {
  tool: string;
  /** Those that were copied. */
  calls: number;
  agreed: number;
  /** Those that were not, for load or size. */
  dropped: number;
  /** Where results differed, the most frequent first. */
  paths: { path: string; calls: number }[];
  running: SideOfComparison;
  next: SideOfComparison;
};

/** A `code` is the gateway's, a JSON-RPC one, or `tool_error`. */
export type SideOfComparison = {
  errors: { code: string; calls: number }[];
  medianMs: number | null;
  p95Ms: number | null;
};

/** The body of POST /admin/servers/{id}/withdraw, which answers with the Server. `release` names another by its number. */
export type Withdrawal = { release?: number };

/** GET /admin/servers/{id}/logins?next=true */
export type ServerLogins = ServerLogin[];

/** `agent` is null for the login that all share. `endsAt` is null if the login can be renewed, or has no known end. */
export type ServerLogin = Record<
  'agent' | 'name' | 'workspace' | 'issuer' | 'scope' | 'since' | 'endsAt',
  string | null
>;

/** POST /admin/servers/{id}/login takes `{agent?, next?, reset?}`. With no link, the login needed no browser and is made. */
export type LoginStart = { agent: string | null; link: { url: string; token: string; expiresAt: string } | null };

/** GET /admin/login-links/{token}. It is `taken` while the browser is at the issuer, and `closed` however that ended. */
export type LoginLink = { state: 'open' | 'taken' | 'closed' | 'expired' };

/** POST /admin/servers/{id}/logout takes `{agent?, next?}`. */
export type Logout = { hadLogin: boolean };

/** GET /admin/outdated gives one for each server that runs a registry's package or an image. */
export type ServerVersions = VersionReport & { id: string };

/** The body of POST /admin/servers/{id}/approve. `digest` is from GET /admin/servers/{id}/diff, a ServerDiff. */
export type ServerApproval = { digest: string };

/** The answer to that. */
export type ApprovedServer = Server & { approval: Approval };

/** GET /admin/policy?since=7d. `since` is moved back to the start of its hour. */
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

/** The body of POST /admin/policy/test. `agent` is any name; one that is not configured is put in `workspace` and `groups`. */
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

/** The answer of POST /admin/policy/test. `server` is null if no server lists the tool. */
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

/** `tokens` is an estimate for the definitions, and `calls` are those of the period, refused ones included. */
export type Cost = { tools: number; tokens: number; calls: number };

export type ToolCost = Omit<Cost, 'tools'> & {
  /** `serverId__name`. */
  name: string;
  listedAs: string;
  server: string;
  refused: number;
  lastCalledAt: string | null;
  /** How the chosen agent meets it. */
  seen?: 'listed' | 'searchable' | 'hidden';
};

/** GET /admin/tools?agent=&workspace=&toolset=&since=7d. Each array has the most tokens first. */
export type ToolReport = {
  since: string;
  total: Cost;
  tools: ToolCost[];
  servers: (Cost & { name: string })[];
  toolsets: (Cost & { name: string })[];
  /** The list that the chosen agent gets, the gateway's own two tools included. */
  sees:
    | (Omit<Cost, 'calls'> & { agent: string; workspace: string; toolset: string | null; discovery: 'list' | 'search' })
    | null;
  /** The tools that ran in the period. `yaml` is a toolset of them, for the settings. */
  used: (Cost & { yaml: string }) | null;
  /** Those that may be chosen by name. */
  agents: string[];
  warnings: string[];
};

/** GET /admin/tools/search?query=&limit=5&agent=&workspace=&toolset=. `tools` are whole definitions, best first. */
export type FoundTools = { agent: string; workspace: string; tools: JsonObject[]; tokens: number; warnings: string[] };

/** GET /admin/traffic?span=minute|hour&since=&workspace=. By default `minute` covers an hour, and `hour` a week. */
export type Traffic = {
  span: 'minute' | 'hour';
  since: string;
  until: string;
  /** Tool calls, without decisions, oldest first. A span without calls has no point. */
  points: (RevisionPair & { at: string })[];
};

/** Each is a revision, or `none`: the client named none, or no server was reached. */
export type RevisionPair = { clientRevision: string; upstreamRevision: string; calls: number };

/** GET /admin/migration?since=7d&workspace= */
export type Migration = {
  generatedAt: string;
  /** A client is `active` in a way if it was seen so since then. Only what is active would break. */
  since: string;
  sunset: { date: string; daysLeft: number };
  clients: MigrationClient[];
  /** The MCP clients that were seen in the period, by name and version. */
  products: MigrationProduct[];
  servers: MigrationServer[];
  /** Tool calls since `since`. */
  matrix: RevisionPair[];
  wouldBreak: {
    selectionRequired: ClientName[];
    /** One for each value that `minRevision` could take, oldest first. */
    minRevision: { revision: string; clients: ClientName[] }[];
  };
  /** What to do next, most urgent first. Never empty. */
  next: string[];
};

export type ClientName = { workspace: string; agent: string; client: string };
export type ClientKind = Contract | 'control';

export type ClientStatus = 'legacy' | 'mixed' | 'moved';

export type MigrationProduct = {
  product: string;
  version: string | null;
  /** `mixed` too if its agents differ. */
  status: ClientStatus;
  revisions: string[];
  agents: number;
  agentsLeft: number;
  /** Tool calls in the period. */
  calls: number;
  lastSeen: string;
  /** The lowest version of this product on which some agent has moved. */
  movedIn: string | null;
};

export type MigrationClient = ClientName & {
  /** The one that it gave last. */
  version: string | null;
  /** `mixed` if it used both eras in the period, unless its last 20 calls were all in one. */
  status: ClientStatus;
  /** The weakest way in which it still calls tools: unselected, then server_execution, then decision. `control` if it calls none. */
  kind: ClientKind;
  /** Newest first, and `none` last. */
  revisions: { revision: string; calls: number; requests: number; lastSeen: string; active: boolean }[];
  /** Tool calls since it was first seen, which `requests` includes. */
  calls: number;
  /** Without decisions. */
  callsInPeriod: number;
  requests: number;
  lastSeen: string;
  active: boolean;
  /** Whether it has listed or called on an older revision or over `/sse` in the period, and has not moved since. A mere probe has not. */
  needsMove: boolean;
  /** The `User-Agent` headers that it has sent, which tell apart clients of one name. */
  userAgents: string[];
  /** `HTTP+SSE` is among them for a client of `/sse`. */
  deprecatedFeatures: string[];
  refusedExtensions: string[];
};

export type MigrationServer = Pick<Server, 'id' | 'transport' | 'health' | 'state' | 'daysToSunset'> & {
  /** Whether its candidate has tools under `shadow`, and `agents`. */
  next?: Pick<Candidate, 'state'> & { shadowed: boolean; canary: boolean };
  revision: string | null;
};
