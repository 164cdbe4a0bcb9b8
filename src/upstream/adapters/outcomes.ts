// A server's answers in the form that the middle of the gateway speaks.
import type { InputRequest, Outcome } from '../../protocol/call.js';
import { ERRORS } from '../../protocol/errors.js';
import {
  asArray,
  asObject,
  asString,
  isObject,
  type JsonObject,
  parseJson,
  stringifyJson,
} from '../../protocol/json.js';
import { dataOf, META, RPC, type RpcError } from '../../protocol/messages.js';
import { malformed } from '../failures.js';
import type { Answer } from '../rpc-channel.js';
import type { UpstreamRequest } from '../upstream.js';

/** How a `requestState` begins says what made it. */
export const STATE = {
  /** A modern server asked, and kept no state. */
  modern: 'modern',
  /** A modern server asked; its own state follows. */
  modernWith: 'modern:',
  /** A legacy server asked; the parked call's token follows. */
  parked: 'parked:',
  /** A legacy server refused the call until a page is visited; its refusal follows. */
  visit: 'visit:',
  /** The call has not been sent yet, since a legacy server needs the client's roots first. */
  roots: 'roots',
} as const;

type RequestHead = Pick<UpstreamRequest, 'method' | 'params'>;

export function modernOutcome(server: string, answer: Answer, request: RequestHead): Outcome {
  if (answer.kind === 'error') return errorOutcome(answer.error, request);
  const type = answer.result.resultType ?? 'complete';
  const result = bare(answer.result);
  // Some servers mark a poll's answer as the task that it describes.
  if (type === 'complete' || (type === 'task' && request.method.startsWith('tasks/')))
    return { kind: 'complete', result };
  if (type === 'task') return { kind: 'task', result };
  const { inputRequests, requestState, ...rest } = result;
  const questions = asObject(inputRequests);
  if (type !== 'input_required' || !Object.values(questions).every((one) => asString(asObject(one).method))) {
    return { kind: 'error', error: malformed(server, 'an unknown resultType or a malformed input request').toRpc() };
  }
  return {
    kind: 'input_required',
    inputRequests: questions as Record<string, InputRequest>,
    requestState: typeof requestState === 'string' ? STATE.modernWith + requestState : STATE.modern,
    result: rest,
  };
}

export function legacyOutcome(answer: Answer, request: RequestHead): Outcome {
  if (answer.kind === 'result') return { kind: 'complete', result: bare(answer.result) };
  const { error } = answer;
  if (error.code !== RPC.legacyUrlElicitationRequired) return errorOutcome(error, request);
  return askToVisit(error, visitsIn(error));
}

/** What the answers to a -32042 come to. Undefined if all were accepted, so that the call is to be sent again. */
export function afterVisits({
  requestState = '',
  inputResponses = {},
  inputErrors,
}: UpstreamRequest): Outcome | undefined {
  const { error, keys } = parseJson(requestState.slice(STATE.visit.length)) as { error: RpcError; keys: string[] };
  const actionOf = (key: string): unknown => (inputErrors?.[key] ? 'cancel' : asObject(inputResponses[key]).action);
  if (keys.some((key) => actionOf(key) !== undefined && actionOf(key) !== 'accept')) return askToVisit(error, []);
  const missing = visitsIn(error).filter(([key]) => keys.includes(key) && actionOf(key) === undefined);
  return missing.length > 0 ? askToVisit(error, missing) : undefined;
}

/** Without `key` in its `_meta`, and without a `_meta` that held nothing else. */
export function withoutMeta(value: JsonObject, key: string): JsonObject {
  if (!isObject(value._meta) || !(key in value._meta)) return value;
  const { _meta, ...rest } = value;
  const { [key]: _, ...others } = asObject(_meta);
  return Object.keys(others).length > 0 ? { ...rest, _meta: others } : rest;
}

function bare(result: JsonObject): JsonObject {
  if (result.resultType === undefined) return withoutMeta(result, META.serverInfo);
  const { resultType: _, ...rest } = result;
  return withoutMeta(rest, META.serverInfo);
}

function errorOutcome(error: RpcError, { method, params }: RequestHead): Outcome {
  if (error.code !== RPC.legacyResourceNotFound || !method.startsWith('resources/')) return { kind: 'error', error };
  return { kind: 'error', error: { ...error, code: RPC.invalidParams, data: { uri: params.uri, ...dataOf(error) } } };
}

function visitsIn(error: RpcError): [string, InputRequest][] {
  return asArray(asObject(error.data).elicitations)
    .filter(isObject)
    .map((params, index) => [
      `visit-${index + 1}`,
      { method: 'elicitation/create', params: { ...params, mode: 'url' } },
    ]);
}

/** With nothing left to ask, the refusal stands, under a code that the modern revision does not reserve. */
function askToVisit(error: RpcError, visits: [string, InputRequest][]): Outcome {
  if (visits.length === 0) return { kind: 'error', error: { ...error, code: ERRORS.MCP_ELICITATION_REFUSED.rpc } };
  const requestState = STATE.visit + stringifyJson({ error, keys: visits.map(([key]) => key) });
  return { kind: 'input_required', inputRequests: Object.fromEntries(visits), requestState, result: {} };
}
