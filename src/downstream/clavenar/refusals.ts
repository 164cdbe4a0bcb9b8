// How a refusal reads to a caller of Clavenar's contracts.
import { DECISION_CONTRACT, PENDING_CONTRACT, SERVER_EXECUTION_CONTRACT } from '../../governance/selection.js';
import type { ErrorCode, GatewayError } from '../../protocol/errors.js';
import type { JsonObject } from '../../protocol/json.js';
import type { Answer } from '../transports/transport.js';

const MIGRATION_GUIDE = 'https://clavenar.com/docs/sdk-migration/';
const STORE_FAILURES: Partial<Record<ErrorCode, string>> = {
  store_unavailable: 'server_execution_storage_unavailable',
  completion_uncertain: 'server_execution_completion_uncertain',
};

/** For a contract caller the status is the verdict, and the body is Clavenar's. */
export function contractRefusal(error: GatewayError, correlationId: string): Answer {
  const retryAfter = error.data.retry_after_secs;
  const headers = retryAfter === undefined ? error.headers : { ...error.headers, 'retry-after': String(retryAfter) };
  return {
    status: error.entry.status,
    headers,
    body: { ...contractBody(error, correlationId), correlation_id: correlationId },
  };
}

/** The server-execution contract has its own names for a failure of the store. Undefined for any other error. */
export function executionFailure({ code, message, entry }: GatewayError, correlationId: string): Answer | undefined {
  const error = STORE_FAILURES[code];
  const body = {
    contract: SERVER_EXECUTION_CONTRACT,
    error,
    executable: false,
    message,
    correlation_id: correlationId,
  };
  return error === undefined ? undefined : { status: entry.status, body };
}

function contractBody({ code, message, data, entry }: GatewayError, correlationId: string): JsonObject {
  if (code === 'client_contract_required') {
    return {
      contract: 'clavenar.client-migration/v1',
      error: code,
      executable: false,
      migration_guide: MIGRATION_GUIDE,
      migration_url: MIGRATION_GUIDE,
      supported_selectors: {
        decision: { header: 'x-clavenar-decision-contract', value: DECISION_CONTRACT },
        server_execution: { header: 'x-clavenar-server-execution-contract', value: SERVER_EXECUTION_CONTRACT },
      },
    };
  }
  if (code === 'pending_review') {
    const { ttl_secs, review_reasons } = data;
    return {
      contract: PENDING_CONTRACT,
      status: 'pending',
      pending_id: correlationId,
      ttl_secs,
      review_reasons,
    };
  }
  if (code.startsWith('decision_')) return { contract: DECISION_CONTRACT, error: code, executable: false, message };
  const denial = entry.status === 403 && {
    intent_category: 'PolicyDeny',
    reasoning: message,
    reasons: [message],
    review_reasons: [],
  };
  const selected = code.startsWith('server_execution_') && { contract: SERVER_EXECUTION_CONTRACT, executable: false };
  return { error: code, message, ...denial, ...data, ...selected };
}
