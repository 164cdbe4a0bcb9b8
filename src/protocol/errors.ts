// Every refusal that the gateway makes. The name is stable; the message, given where it is thrown, names the cause
// and the fix. docs/reference/errors.md is generated from this file.
import type { JsonObject } from './json.js';
import { RPC, type RpcError } from './messages.js';

interface Entry {
  /** The HTTP status, while the response has not begun. */
  status: number;
  /** The JSON-RPC code. Our own lie outside the range that JSON-RPC reserves. */
  rpc: number;
  /**
   * `verdict`: a judgement on a call. A contract caller gets the status and a plain body; a stock caller gets a result.
   * `contract`: a misuse of the Clavenar headers, which only a contract caller can make.
   */
  kind?: 'verdict' | 'contract';
  meaning: string;
  /** What to do about it, where that is the same every time. */
  fix?: string;
}

type Group = Record<string, Entry>;

// biome-ignore format: a table
const REQUEST = {
  parse_error: { status: 400, rpc: RPC.parseError,
    meaning: 'The body is not JSON, or is not UTF-8.' },
  invalid_request: { status: 400, rpc: RPC.invalidRequest,
    meaning:
      'The message is not valid JSON-RPC, is nested too deeply, repeats a key, or is a tool call with no id. On an ' +
      'operator route, the query or body is wrong.' },
  request_too_large: { status: 413, rpc: RPC.invalidRequest,
    meaning: 'The request is larger than `limits.requestBytes`, or than an operator route takes.',
    fix: 'Send less, or raise the limit.' },
  unsupported_media_type: { status: 415, rpc: RPC.invalidRequest,
    meaning: 'The body is not labelled as JSON.',
    fix: 'Send `Content-Type: application/json`.' },
  method_not_allowed: { status: 405, rpc: RPC.invalidRequest,
    meaning:
      'The HTTP method is not allowed here. GET and DELETE on `/mcp` need a legacy session, and `/sse` is opened ' +
      'with GET.' },
  invalid_meta: { status: 400, rpc: RPC.invalidParams,
    meaning: 'A modern request lacks its revision or its capabilities in `_meta`.' },
  header_mismatch: { status: 400, rpc: RPC.headerMismatch,
    meaning: 'A header that must repeat part of the body is missing, is malformed, or differs from the body.' },
  missing_capability: { status: 400, rpc: RPC.missingCapability,
    meaning:
      "The request needs a capability that this modern client did not declare, for example to answer the server's " +
      'question.',
    fix: 'Use a client that declares it.' },
  unsupported_revision: { status: 400, rpc: RPC.unsupportedRevision,
    meaning: 'The gateway does not serve this revision.',
    fix: 'Use one that `data.supported` lists.' },
  revision_retired: { status: 400, rpc: RPC.unsupportedRevision,
    meaning: "The client's revision is older than the agent's `minRevision`.",
    fix: 'Upgrade the client.' },
  method_not_found: { status: 404, rpc: RPC.methodNotFound,
    meaning: 'This revision has no such method. A legacy client gets the status 200.' },
  invalid_params: { status: 200, rpc: RPC.invalidParams,
    meaning: 'A parameter is missing or has the wrong type.' },
  invalid_arguments: { status: 200, rpc: RPC.invalidParams,
    meaning: "The arguments fail the tool's schema. From revision 2025-11-25 on, this comes as an `isError` result." },
  unknown_name: { status: 200, rpc: RPC.invalidParams,
    meaning: 'This caller has no tool or prompt of that name.' },
  resource_not_found: { status: 200, rpc: RPC.invalidParams,
    meaning: 'The URI does not lead to exactly one server. A legacy client gets the JSON-RPC code -32002.' },
  invalid_request_state: { status: 200, rpc: RPC.invalidParams,
    meaning: 'The `requestState` was altered, has expired, belongs to another caller, or was already used.',
    fix: 'Start the call again.' },
  unknown_task: { status: 200, rpc: RPC.invalidParams,
    meaning: 'The task id was altered, has expired, or belongs to another caller.' },
  session_not_found: { status: 404, rpc: -31001,
    meaning: 'The session has ended, or belongs to another agent.',
    fix: 'Send `initialize` again.' },
  not_found: { status: 404, rpc: -31002,
    meaning: 'There is no such route, server or review.' },
  cancelled: { status: 200, rpc: -31003,
    meaning: 'The call was cancelled, or a shutdown cut it short.' },
} as const satisfies Group;

// biome-ignore format: a table
const CALLER = {
  unauthenticated: { status: 401, rpc: -31010,
    meaning: 'The request has no valid key, token or certificate.' },
  forbidden: { status: 403, rpc: -31011,
    meaning: 'The credential, or the `Host` or `Origin` header, is not allowed here.' },
  issuer_unavailable: { status: 503, rpc: -31012,
    meaning: "The gateway could not fetch the OAuth issuer's keys. The token may be good.",
    fix: 'Try again.' },
} as const satisfies Group;

// biome-ignore format: a table
const VERDICT = {
  policy_denied: { status: 403, rpc: -31020, kind: 'verdict',
    meaning: "A rule, the policy's default or a reviewer denied the call." },
  content_denied: { status: 403, rpc: -31021, kind: 'verdict',
    meaning: 'A content scan refused the arguments, the answer or a question.' },
  MCP_SERVER_QUARANTINED: { status: 403, rpc: -31022, kind: 'verdict',
    meaning: 'The server has changed since it was approved, so its calls are stopped.',
    fix: 'An operator runs `isthmus servers diff`, then `isthmus servers approve`.' },
  rate_limited: { status: 429, rpc: -31023, kind: 'verdict',
    meaning: 'The agent is over its `rateLimit`.',
    fix: 'Try again at the time that the answer gives.' },
  quota_exceeded: { status: 429, rpc: -31024, kind: 'verdict',
    meaning: 'The agent is over its `budget`.',
    fix: 'Try again at the time that the answer gives.' },
  pending_review: { status: 202, rpc: -31025, kind: 'verdict',
    meaning: 'The call waits for a reviewer.',
    fix: 'Send it again once it is approved.' },
  server_execution_pending_denied: { status: 403, rpc: -31026, kind: 'verdict',
    meaning: 'The review of the call with this idempotency id was denied, or has expired.' },
  server_execution_idempotency_conflict: { status: 409, rpc: -31027, kind: 'verdict',
    meaning: 'The idempotency id was already used for another tool or other arguments.',
    fix: 'Use a new id.' },
  server_execution_uncertain: { status: 409, rpc: -31028, kind: 'verdict',
    meaning: 'The call with this idempotency id is running, or may have run. It is not run again.',
    fix: 'Check whether it took effect.' },
  server_execution_result_expired: { status: 409, rpc: -31029, kind: 'verdict',
    meaning: 'The call with this idempotency id ran, but its result is no longer kept.' },
  loop_detected: { status: 403, rpc: -31080, kind: 'verdict',
    meaning: 'The agent has repeated the same call more often than `loops` allows.',
    fix: 'Try again at the time that the answer gives.' },
  blocked: { status: 403, rpc: -31082, kind: 'verdict',
    meaning: 'An operator has blocked this tool, agent or server. The message says why, and until when.' },
  stage_failed: { status: 403, rpc: -31081, kind: 'verdict',
    meaning: 'A stage added by the program that embeds the gateway threw an error or took too long.',
    fix: 'Find the cause in the log.' },
} as const satisfies Group;

// biome-ignore format: a table
const SELECTION = {
  client_contract_required: { status: 426, rpc: -31030, kind: 'contract',
    meaning: 'The settings say `selection: required`, and this tool call has no selector.',
    fix: 'Send a selector.' },
  decision_selector_conflict: { status: 400, rpc: -31031, kind: 'contract',
    meaning: 'The decision selector came with a header that cannot be used with it.' },
  decision_selector_invalid: { status: 400, rpc: -31032, kind: 'contract',
    meaning: 'The decision selector or its idempotency id is malformed or missing.' },
  decision_tool_required: { status: 400, rpc: -31033, kind: 'contract',
    meaning: 'The decision selector came with something other than a tool call.' },
  decision_batch_invalid: { status: 400, rpc: -31034, kind: 'contract',
    meaning: 'The batch of decisions is malformed.' },
  server_execution_selector_conflict: { status: 400, rpc: -31035, kind: 'contract',
    meaning: 'The execution selector came with a header that cannot be used with it.' },
  server_execution_selector_invalid: { status: 400, rpc: -31036, kind: 'contract',
    meaning: 'The execution selector or its idempotency id is malformed or missing.' },
  server_execution_tool_required: { status: 400, rpc: -31037, kind: 'contract',
    meaning: 'The execution selector came with something other than a tool call.' },
  callback_refused: { status: 400, rpc: -31038, kind: 'contract',
    meaning: 'The callback URL is not one that the settings allow.',
    fix: 'Use a URL under `callbacks.allow`.' },
} as const satisfies Group;

// biome-ignore format: a table
const AUTHORIZATION = {
  decision_idempotency_conflict: { status: 409, rpc: -31120, kind: 'verdict',
    meaning:
      'The idempotency id belongs to another request or key, or the pending id or digest belongs to another ' +
      'request.' },
  receipt_forged: { status: 403, rpc: -31121,
    meaning: 'The receipt holds no authorization that this agent was given, or its signature is wrong.' },
  receipt_mismatch: { status: 409, rpc: -31122,
    meaning: 'A member of the receipt differs from that of its authorization. The message names the member.' },
  receipt_conflict: { status: 409, rpc: -31123,
    meaning: 'The authorization already has another receipt.' },
} as const satisfies Group;

// biome-ignore format: a table
const OPERATOR = {
  pending_already_decided: { status: 409, rpc: -31040,
    meaning: 'The review was already decided, or has expired.' },
  approval_stale: { status: 409, rpc: -31041,
    meaning: 'The server changed again after the diff that was reviewed.',
    fix: 'Read the new diff, and approve that.' },
  nothing_to_approve: { status: 409, rpc: -31042,
    meaning: 'The server has no change that waits for approval.' },
  ledger_invalid: { status: 409, rpc: -31043,
    meaning: 'The ledger fails verification.',
    fix: 'Run `isthmus ledger verify` to find the first bad row.' },
  agent_exists: { status: 409, rpc: -31047,
    meaning: 'The settings file or the database already has an agent of this name.',
    fix: 'Choose another name.' },
  confirmation_required: { status: 409, rpc: -31048,
    meaning: 'Adding the first agent would lock out anonymous callers.',
    fix: 'Send `confirm`, or pass `--yes`.' },
} as const satisfies Group;

// biome-ignore format: a table
const QUESTION = {
  MCP_INPUT_REQUIRED_UNSUPPORTED: { status: 502, rpc: -31050,
    meaning: 'The server has a question, and this legacy client cannot be asked.' },
  MCP_SAMPLING_REFUSED: { status: 200, rpc: -31051,
    meaning: 'The server asked for a model completion, and `input.sampling` is `refuse`.' },
  MCP_ROOTS_REFUSED: { status: 200, rpc: -31052,
    meaning: "The server asked for the client's roots, and `input.roots` is `refuse`." },
  MCP_ELICITATION_REFUSED: { status: 200, rpc: -31053,
    meaning: 'The server had a question for the user, and `input.elicitation` does not let it through.' },
  sampling_failed: { status: 502, rpc: -31054,
    meaning: 'The model that answers under `input.sampling: llm` failed.' },
  too_many_rounds: { status: 200, rpc: -31055,
    meaning: 'The server asked for input more often than `limits.inputRounds` allows in one call.' },
  input_timeout: { status: 200, rpc: -31056,
    meaning: 'The question got no answer within `limits.inputTtl`.' },
} as const satisfies Group;

// biome-ignore format: a table
const SERVER = {
  upstream_unavailable: { status: 502, rpc: -31060,
    meaning: 'The server cannot be reached or started.',
    fix: 'Run `isthmus servers list` for the cause.' },
  upstream_unauthorized: { status: 502, rpc: -31061,
    meaning:
      "The server refused the gateway's credential, or a login to it failed. A caller that gets failures as HTTP " +
      'statuses also gets this in place of `login_required`.' },
  login_required: { status: 502, rpc: -31069,
    meaning: 'The server needs a login that only a person can make.',
    fix: 'Follow the link in the message.' },
  upstream_invalid_response: { status: 502, rpc: -31062,
    meaning: "The server's answer is not valid MCP." },
  upstream_timeout: { status: 504, rpc: -31063,
    meaning: 'The server did not answer within its `timeout`. The call may have run.',
    fix: 'Check before you repeat it.' },
  outcome_unknown: { status: 502, rpc: -31064,
    meaning: 'The connection broke after the call was sent. The call may have run.',
    fix: 'Check before you repeat it.' },
  result_too_large: { status: 502, rpc: -31065,
    meaning: 'The result is larger than `limits.resultBytes`, or the gateway has no room for it now.' },
  mcp_protocol_version_unsupported: { status: 502, rpc: -31066,
    meaning: 'The server and the gateway have no revision in common.' },
  mcp_transport_sunset: { status: 410, rpc: -31067,
    meaning: 'The server or the client uses the old SSE transport, and the date in `sseSunset` has passed.',
    fix: 'Move it to Streamable HTTP, or set a later date.' },
  tool_schema_invalid: { status: 200, rpc: -31068,
    meaning: "The tool's input schema does not compile, and a rule or a setting forbids calling the tool unchecked." },
} as const satisfies Group;

// biome-ignore format: a table
const GATEWAY = {
  overloaded: { status: 503, rpc: -31070,
    meaning: 'One of the `limits` is reached, or the gateway is shutting down.',
    fix: 'Try again after `Retry-After`.' },
  store_unavailable: { status: 503, rpc: -31071,
    meaning:
      'The ledger cannot be written, so the call was not sent. The execution contract calls this ' +
      '`server_execution_storage_unavailable`.',
    fix: 'Try again.' },
  completion_uncertain: { status: 503, rpc: -31072,
    meaning:
      'The call was sent, but its outcome could not be recorded. The execution contract calls this ' +
      '`server_execution_completion_uncertain`.',
    fix: 'Check before you repeat it.' },
  replica_gone: { status: 502, rpc: -31073,
    meaning: 'The replica that held the call has stopped.' },
  internal_error: { status: 500, rpc: RPC.internalError,
    meaning: 'The gateway itself failed.',
    fix: 'Search its log for the correlation id.' },
} as const satisfies Group;

/** By the heading that each has in the manual. */
export const ERROR_GROUPS: Record<string, Group> = {
  'The request': REQUEST,
  'Who calls': CALLER,
  Verdicts: VERDICT,
  Selectors: SELECTION,
  'Signed authorizations': AUTHORIZATION,
  Operators: OPERATOR,
  'Questions in the middle of a call': QUESTION,
  Servers: SERVER,
  'The gateway': GATEWAY,
};

export const ERRORS = {
  ...REQUEST,
  ...CALLER,
  ...VERDICT,
  ...SELECTION,
  ...AUTHORIZATION,
  ...OPERATOR,
  ...QUESTION,
  ...SERVER,
  ...GATEWAY,
};

export type ErrorCode = keyof typeof ERRORS;

export interface ErrorDetails {
  /** Goes to the caller, in `error.data` or in a verdict's body. */
  data?: JsonObject;
  /** Response headers, such as `www-authenticate`. */
  headers?: Record<string, string>;
  /** The request provably never reached its server, so it may be sent again. */
  unsent?: boolean;
  /** For the log alone. */
  cause?: unknown;
}

/** The headers of a refusal for load, which may pass within moments. */
export const RETRY_SOON = Object.freeze({ 'retry-after': '1' });

export class GatewayError extends Error {
  readonly data: JsonObject;
  readonly headers: Record<string, string>;
  readonly unsent: boolean;

  constructor(
    readonly code: ErrorCode,
    message: string,
    { data = {}, headers = {}, unsent = false, cause }: ErrorDetails = {},
  ) {
    // A refusal is no fault of the code, so its stack says nothing, and taking one is most of its cost.
    const { stackTraceLimit } = Error;
    Error.stackTraceLimit = 0;
    super(message, { cause });
    Error.stackTraceLimit = stackTraceLimit;
    this.data = data;
    this.headers = headers;
    this.unsent = unsent;
  }

  get entry(): Entry {
    return ERRORS[this.code];
  }

  toRpc(): RpcError {
    return { code: this.entry.rpc, message: this.message, data: { ...this.data, code: this.code } };
  }
}

/** Anything else is a fault of ours, whose text is for the log and not for the caller. */
export function asGatewayError(error: unknown): GatewayError {
  if (error instanceof GatewayError) return error;
  return new GatewayError('internal_error', 'The gateway failed. Its log has the cause.', { cause: error });
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
