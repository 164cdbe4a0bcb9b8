// Which revisions clients and servers use.
import type { Contract } from '../../governance/selection.js';
import type { Candidate, Server } from './servers.js';

/** Tool calls over time, by pair of revisions. */
export type Traffic = {
  span: 'minute' | 'hour';
  since: string;
  until: string;
  /** Tool calls, without decisions, oldest first. A span without calls has no point. */
  points: (RevisionPair & { at: string })[];
};

/** Each is a revision, or `none`: the client named none, or no server was reached. */
export type RevisionPair = { clientRevision: string; upstreamRevision: string; calls: number };

/** Who uses which revision, and what is left to move. */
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
