// Which Clavenar contract a request selects, and the calls inside an atomic batch.
import { GatewayError } from '../protocol/errors.js';
import { type Headers, headerOf } from '../protocol/headers.js';
import { asObject, isObjectOrRaw, type Json, type JsonObject, type RawJson } from '../protocol/json.js';

export const DECISION_CONTRACT = 'clavenar.decision/v1';
export const SERVER_EXECUTION_CONTRACT = 'clavenar.server-execution/v1';
export const PENDING_CONTRACT = 'clavenar.pending-authorization/v1';

export const DECISION_HEADER = 'x-clavenar-decision-contract';
const EXECUTION = 'x-clavenar-server-execution-contract';
const LEGACY = 'x-clavenar-execution-contract';
const ID = 'x-clavenar-idempotency-id';
const UUID = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

/** The method with which a decision's caller may send a batch. */
export const DECISION_BATCH = 'clavenar/tools.batch';
export const BATCH_TOOL = 'clavenar.atomic-batch';
const BATCH_CONTRACT = 'clavenar.atomic-tool-call-batch/v1';
const MAX_BATCH_CALLS = 128;

export type Contract = 'decision' | 'server_execution' | 'unselected';
export type Selection = { contract: Contract; idempotencyId?: string };
export type BatchCall = { id: string; name: string; args: JsonObject | RawJson };

export function isCanonicalUuid(value: unknown): value is string {
  return typeof value === 'string' && UUID.test(value);
}

export function readSelection(headers: Headers): Selection {
  const decision = headerOf(headers, DECISION_HEADER);
  const execution = headerOf(headers, EXECUTION);
  const legacy = headerOf(headers, LEGACY);
  const idempotencyId = headerOf(headers, ID);

  if (execution !== undefined) {
    if (decision !== undefined || legacy !== undefined) {
      const other = decision === undefined ? LEGACY : DECISION_HEADER;
      throw new GatewayError('server_execution_selector_conflict', `Send ${EXECUTION} or ${other}, not both.`);
    }
    const problem = selectorProblem(EXECUTION, execution, SERVER_EXECUTION_CONTRACT, idempotencyId);
    if (problem) throw new GatewayError('server_execution_selector_invalid', problem);
    return { contract: 'server_execution', idempotencyId };
  }
  if (decision !== undefined) {
    if (legacy !== undefined) {
      throw new GatewayError('decision_selector_conflict', `${LEGACY} is retired. Send ${DECISION_HEADER} without it.`);
    }
    const problem = selectorProblem(DECISION_HEADER, decision, DECISION_CONTRACT, idempotencyId);
    if (problem) throw new GatewayError('decision_selector_invalid', problem);
    return { contract: 'decision', idempotencyId };
  }
  if (legacy === undefined && idempotencyId === undefined) return { contract: 'unselected' };
  const cause = legacy === undefined ? `${ID} came without a contract` : `${LEGACY} is retired`;
  throw new GatewayError('decision_selector_invalid', `${cause}. Send ${DECISION_HEADER} or ${EXECUTION}.`);
}

function selectorProblem(header: string, sent: string, expected: string, id: string | undefined): string | undefined {
  if (sent !== expected) return `${header} must be exactly ${expected}.`;
  return isCanonicalUuid(id) ? undefined : `${header} needs ${ID}: a lowercase UUID in 8-4-4-4-12 form.`;
}

/** Undefined if the call is not an atomic batch. */
export function readBatch(params: JsonObject): BatchCall[] | undefined {
  if (params.name !== BATCH_TOOL) return undefined;
  const { contract, calls } = asObject(params.arguments);
  if (contract !== BATCH_CONTRACT) throw invalidBatch(`its "contract" must be ${BATCH_CONTRACT}`);
  if (!Array.isArray(calls) || calls.length === 0 || calls.length > MAX_BATCH_CALLS) {
    throw invalidBatch(`"calls" must list 1 to ${MAX_BATCH_CALLS} calls`);
  }
  const batch = calls.map(readBatchCall);
  if (new Set(batch.map((call) => call.id)).size < batch.length) throw invalidBatch('each call needs its own "id"');
  return batch;
}

function readBatchCall(call: Json, index: number): BatchCall {
  const { id, name, arguments: args } = asObject(call);
  if (typeof id !== 'string' || id === '') throw invalidBatch(`calls[${index}] needs a string as its "id"`);
  if (typeof name !== 'string' || name === '') throw invalidBatch(`calls[${index}] needs a string as its "name"`);
  if (name === BATCH_TOOL) throw invalidBatch(`calls[${index}] is itself a batch; list its calls here instead`);
  if (args != null && !isObjectOrRaw(args)) throw invalidBatch(`the "arguments" of calls[${index}] must be an object`);
  return { id, name, args: args ?? {} };
}

function invalidBatch(fault: string): GatewayError {
  return new GatewayError('decision_batch_invalid', `The atomic batch is malformed: ${fault}.`);
}
