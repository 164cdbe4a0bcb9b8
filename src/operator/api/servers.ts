// Servers, their releases, and the logins to them.
import type { Approval, ServerReport } from '../../catalog/catalog.js';
import type { ServerSettings } from '../../config/settings.js';
import type { VersionReport } from '../../upstream/upstream.js';

export type { PinChange, ServerDiff } from '../../catalog/catalog.js';

/** A server, as its running release stands. */
export type Server = ServerReport & {
  /** The workspaces that use it, among this operator's. */
  workspaces: string[];
  /** Whether this operator is over every workspace that uses it. If not, `stderr` is left out. */
  mayApprove: boolean;
  /** Null unless it is on the old SSE transport. Zero or less once the date has passed. */
  daysToSunset: number | null;
  /** How many processes it has on the replica that answers. */
  processes: number;
  /** Resident in those processes and their children. Absent where it was not or cannot be read. */
  memoryBytes?: number;
  /** Its candidate release. */
  next?: Candidate;
};

export type Candidate = ServerReport & NonNullable<ServerSettings['candidate']>;

/**
 * How a candidate's answers to shadow calls compare. `since` is later than asked for if there were more than 20,000
 * copies.
 */
export type Comparison = { server: string; release?: number; since: string; tools: ToolComparison[] };

export type ToolComparison = {
  tool: string;
  /** The calls that were copied. */
  calls: number;
  agreed: number;
  /** The calls that were not copied, because of load or size. */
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

/** The body that withdraws an approval. `release` names another release by its number. */
export type Withdrawal = { release?: number };

export type ServerLogins = ServerLogin[];

/** `agent` is null for the login that all share. `endsAt` is null if the login can be renewed, or has no known end. */
export type ServerLogin = Record<
  'agent' | 'name' | 'workspace' | 'issuer' | 'scope' | 'since' | 'endsAt',
  string | null
>;

/** With no `link`, the login needed no browser and is already made. */
export type LoginStart = { agent: string | null; link: { url: string; token: string; expiresAt: string } | null };

/** A link is `taken` while the browser is at the issuer, and `closed` afterwards, however that ended. */
export type LoginLink = { state: 'open' | 'taken' | 'closed' | 'expired' };

/** `hadLogin` is false if there was no login to remove. */
export type Logout = { hadLogin: boolean };

/** The version that a server runs, and the newest in its registry. */
export type ServerVersions = VersionReport & { id: string };

/** The body that approves a server. `digest` is that of the diff that was reviewed. */
export type ServerApproval = { digest: string };

/** A server that has just been approved. */
export type ApprovedServer = Server & { approval: Approval };
