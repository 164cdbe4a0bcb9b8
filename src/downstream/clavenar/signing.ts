// What the edge reads and answers for an agent with `decisions: signed`.
import type { IncomingMessage } from 'node:http';
import type { TLSSocket } from 'node:tls';
import type { SigningRequest } from '../../governance/authorizations/contract.js';
import type { CallContext } from '../../governance/context.js';
import { proofOf } from '../../governance/identity/proof.js';
import { PENDING_CONTRACT } from '../../governance/selection.js';
import { digestOfText } from '../../protocol/digest.js';
import { headerOf } from '../../protocol/headers.js';
import type { Answer } from '../transports/transport.js';

/** The Rust SDK refuses a longer term. */
const MAX_TTL_SECONDS = 86_400;
const POLL_AFTER_MS = 2000;

export function signingRequestOf(request: IncomingMessage, body: Buffer): SigningRequest {
  const socket = request.socket as TLSSocket;
  return {
    bodyDigest: digestOfText(body),
    certificate: socket.authorized ? socket.getPeerX509Certificate() : undefined,
    spiffeId: proofOf(request).spiffeId,
    pendingId: headerOf(request.headers, 'x-clavenar-pending-id'),
    pendingDigest: headerOf(request.headers, 'x-clavenar-pending-payload-sha256'),
  };
}

/** The Rust SDK takes no other member, and needs the same values at each poll, so the term does not count down. */
export function pendingAuthorization({ correlationId, idempotencyId, signing, caller }: CallContext): Answer {
  const body = {
    contract: PENDING_CONTRACT,
    status: 'pending',
    pending_id: correlationId,
    idempotency_id: idempotencyId,
    correlation_id: correlationId,
    payload_sha256: signing?.payload?.digest,
    ttl_seconds: Math.min(Math.ceil(caller.agent.workspace.approvals.ttl / 1000), MAX_TTL_SECONDS),
    poll_after_ms: POLL_AFTER_MS,
  };
  return { status: 202, body };
}
