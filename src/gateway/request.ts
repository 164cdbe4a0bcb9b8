// A request as the middle sees it: self-contained and modern, whatever its client speaks.
import type { View } from '../catalog/catalog.js';
import type { Contract, Observed } from '../governance/governor.js';
import type { Agent } from '../governance/identity/identity.js';
import type { Cancellation } from '../protocol/call.js';
import type { HeaderParam } from '../protocol/headers.js';
import type { JsonObject } from '../protocol/json.js';
import type { Revision } from '../protocol/revisions.js';
import type { Exchange, Peer, UpstreamRequest } from '../upstream/upstream.js';

export interface Caller {
  agent: Agent;
  view: View;
  peer: Peer;
  /** The name that the client gave itself. Only ever shown. */
  clientName: string;
  /** For policy and the ledger. Nothing in the middle branches on it. */
  revision: Revision;
  revisionSource: 'header' | 'meta' | 'none';
}

export interface Request extends Exchange, Omit<UpstreamRequest, 'peer' | 'headerParams'> {
  caller: Caller;
  trail: Trail;
  contract: Contract;
  idempotencyId?: string;
  callbackUrl?: string;
  /** Present where a call may wait for its review. */
  hold?: { onWait(correlationId: string): void; left: Cancellation };
  /** Compares the request's `Mcp-Param-*` headers with its arguments, once the tool is known. */
  checkParamHeaders(args: JsonObject, marked: readonly HeaderParam[]): void;
}

/** What becomes known on the way, for the edge to put in headers and metrics however the request ends. */
export interface Trail {
  correlationId: string;
  server?: string;
  upstreamRevision?: Revision;
  /** The definition of the tool called. */
  tool?: JsonObject;
  /** Governance let it through. */
  admitted?: boolean;
  observed?: Observed;
  replayed?: boolean;
}
