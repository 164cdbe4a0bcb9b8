// For callers that run a tool under a signed authorization: the keys that verify it, and the route for their receipts.
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { z } from 'zod';
import type { Services } from '../gateway/services.js';
import { EXECUTION_CONTRACT } from '../governance/authorizations/contract.js';
import type { Agent } from '../governance/identity/identity.js';
import { proofOf } from '../governance/identity/proof.js';
import { isObject, type JsonObject } from '../protocol/json.js';
import type { KeySet, RecordedReceipt } from './api.js';
import { read, text } from './input.js';
import { jsonOf } from './routes.js';

const STAGE = 'execution.completed';
/** A receipt holds the whole request, in which a client may escape what the gateway did not. */
const RECEIPT_BYTES = 4 * 2 ** 20;
/** How much deeper a request lies in its receipt. */
const RECEIPT_NESTING = 3;

const RECEIPT = z.strictObject({
  contract: z.literal(EXECUTION_CONTRACT),
  stage: z.literal(STAGE),
  authorization_id: text,
  idempotency_id: text,
  correlation_id: text,
  agent_id: text,
  agent_spiffe: text,
  tenant: text,
  credential_fingerprint: text,
  method: text,
  payload_sha256: text,
  authorization: z.custom<JsonObject>(isObject, 'must be the signed authorization'),
  result_sha256: z.string().regex(/^sha256:[0-9a-f]{64}$/, 'must be sha256: and 64 lowercase hex digits'),
  effect_id: text.max(256),
  workload_signature: z.strictObject({ algorithm: z.literal('ES256'), credential_fingerprint: text, value: text }),
});

export function registerReceipts(app: FastifyInstance, services: Services): void {
  const { authorizations, identity } = services;
  const agentOf = async (request: FastifyRequest): Promise<Agent> => identity.agent(proofOf(request.raw));

  app.get('/jwks.json', () => authorizations.keys.jwks as KeySet);

  // The agent is asked for twice, since a stranger is to be refused before the body is read.
  const options = { bodyLimit: RECEIPT_BYTES, onRequest: agentOf };
  app.post('/execution-receipts', options, async (request, reply): Promise<RecordedReceipt> => {
    const receipt = read(RECEIPT, jsonOf(request.body, services, RECEIPT_NESTING));
    const { digest, isNew } = await authorizations.recordReceipt(await agentOf(request), receipt);
    reply.code(isNew ? 201 : 200);
    const { authorization_id } = receipt;
    return { status: 'recorded', contract: EXECUTION_CONTRACT, stage: STAGE, authorization_id, receipt_sha256: digest };
  });
}
