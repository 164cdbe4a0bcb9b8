// The ledger: its rows, the calls that they tell of, and its proofs.
import type { RowContent } from '../../governance/content/storage.js';
import type { CallPage, CallSummary, Entry, Head, SignedHead, ToolCount } from '../../ledger/ledger.js';
import type { CallOutcome, CallStatus } from '../../ledger/status.js';

export type { CallPage, CallSummary, Entry, ToolCount };

/** Rows of the ledger. */
export type AuditPage = Entry[];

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

/** The query of a search for calls. */
export type CallQuery = Omit<AuditQuery, 'event' | 'authorized' | 'order' | 'offset'>;

/** A call and its rows. `call` is null if no row is a step of a call. A viewer gets no content. */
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

/** The calls of each tool since `since`, the busiest tool first. */
export type ToolCounts = { since: string; tools: ToolCount[] };

/** The result of verifying the ledger. */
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

/** How many rows were moved, to which files, and the last of them. */
export type LedgerArchived = { rows: number; files: string[]; checkpoint: Head };

/** The ledger's last row, signed. */
export type LedgerHead = SignedHead;
