// Signed authorizations and their receipts.
import type { JsonObject } from '../../protocol/json.js';

/** A JSON Web Key Set of Ed25519 keys. The first is the one that signs. */
export type KeySet = { keys: JsonObject[] };

export type RecordedReceipt = {
  status: 'recorded';
  contract: 'clavenar.execution/v1';
  stage: 'execution.completed';
  authorization_id: string;
  receipt_sha256: string;
};
