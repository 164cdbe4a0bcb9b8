// Reads a client's message into its CallContext: whatever concerns only this hop is taken out and named.
import { type Client, UNKNOWN_CLIENT } from '../governance/caller.js';
import type { CallContext } from '../governance/context.js';
import { isCanonicalUuid } from '../governance/selection.js';
import { Cancellation } from '../protocol/call.js';
import { GatewayError } from '../protocol/errors.js';
import { checkParamHeaders, type Headers, headerOf } from '../protocol/headers.js';
import { asObject, isObject, type Json, type JsonObject } from '../protocol/json.js';
import { type ClientRequest, META } from '../protocol/messages.js';
import { foldCase } from '../util/fold-case.js';
import type { Adapter } from './adapters/adapter.js';
import type { Inbound, Responder } from './transports/transport.js';

const ENVELOPE_KEYS = ['jsonrpc', 'id', 'method', 'params'];
const JUDGED_PARAMS = ['name', 'uri', 'arguments', '_meta', 'inputResponses', 'requestState', 'taskId', 'task', 'ref'];
const FOLDED_PARAMS = JUDGED_PARAMS.map(foldCase);
const HOP_META: string[] = [
  'progressToken',
  META.revision,
  META.clientInfo,
  META.capabilities,
  META.logLevel,
  META.idempotencyId,
];
const TRACE_HEADERS = ['traceparent', 'tracestate', 'baggage'];

/** A caller that reads verdicts from the status polls for its review, so its call is never held. */
export function readRequest(
  call: CallContext,
  inbound: Inbound,
  message: ClientRequest,
  adapter: Adapter,
  statusVerdicts: boolean,
): void {
  const { responder, headers } = inbound;
  // `task` asks for the 2025 experiment, which a server that does not offer it ignores.
  const { _meta, requestState, inputResponses, task: _, ...rest } = message.params;
  const params: JsonObject = rest;
  const meta = asObject(_meta);
  const passedMeta = without(meta, HOP_META);
  if (passedMeta) params._meta = passedMeta;
  const envelopeExtras = without(message.envelope, ENVELOPE_KEYS);
  refuseLookalikes(envelopeExtras, ENVELOPE_KEYS, ENVELOPE_KEYS);
  refuseLookalikes(params, JUDGED_PARAMS, FOLDED_PARAMS);
  if (requestState !== undefined && typeof requestState !== 'string') throw invalid('"requestState" must be a string.');
  if (inputResponses !== undefined && !(isObject(inputResponses) && Object.values(inputResponses).every(isObject)))
    throw invalid('"inputResponses" must be an object that holds one object for each answer.');

  const { progressToken } = meta;
  call.params = params;
  call.input = { requestState, inputResponses };
  call.passthrough = {
    envelopeExtras,
    traceHeaders: traceHeadersOf(headers),
    wantsProgress: progressToken !== undefined && responder.canStream,
    logLevel: responder.canStream ? adapter.logLevel : undefined,
  };
  if (call.kind === 'tool') call.idempotencyId ??= ownIdempotencyId(meta[META.idempotencyId]);
  if (inbound.signing && call.kind === 'decision') call.signing = { ...inbound.signing, requestId: message.id };
  call.callbackUrl = headerOf(headers, 'x-clavenar-callback-url');
  call.hold = statusVerdicts ? undefined : holdOf(responder, call.cancellation);
  call.checkParamHeaders = (args, marked, isListed) =>
    checkParamHeaders(headers, args, marked, isListed && adapter.headersRequired);
  call.notify = ({ method, params }) =>
    responder.send({
      jsonrpc: '2.0',
      method,
      params: method === 'notifications/progress' ? { ...params, progressToken } : params,
    });
}

/** A client's name and version as the migration report shows them. */
export function productOf(clientInfo: Json | undefined): Pick<Client, 'name' | 'version'> {
  const { name, version } = asObject(clientInfo);
  return { name: labelOf(name, 80) ?? UNKNOWN_CLIENT.name, version: labelOf(version, 40) };
}

function labelOf(value: Json | undefined, length: number): string | undefined {
  if (typeof value !== 'string' || value === '') return undefined;
  return value
    .slice(0, length)
    .toWellFormed()
    .replace(/\p{Cc}/gu, '\uFFFD');
}

/** A held call is over once its caller has cancelled it or gone, on every revision. */
function holdOf(responder: Responder, cancellation: Cancellation): CallContext['hold'] {
  const left = new Cancellation();
  const leave = (reason: string): void => left.cancel(reason);
  responder.left.onCancel(leave);
  cancellation.onCancel(leave);
  return { left, onWait: () => responder.keepWaiting() };
}

function ownIdempotencyId(id: Json | undefined): string | undefined {
  if (id === undefined || (typeof id === 'string' && isCanonicalUuid(id))) return id;
  throw invalid(`_meta["${META.idempotencyId}"] must be a lowercase UUID with hyphens.`);
}

function traceHeadersOf(headers: Headers): Record<string, string> | undefined {
  let found: Record<string, string> | undefined;
  for (const name of TRACE_HEADERS) {
    const value = headerOf(headers, name);
    if (value !== undefined) found = { ...found, [name]: value };
  }
  return found;
}

/** Undefined if nothing is left. */
function without(object: JsonObject, keys: string[]): JsonObject | undefined {
  const kept = Object.keys(object).filter((key) => !keys.includes(key));
  return kept.length === 0 ? undefined : Object.fromEntries(kept.map((key) => [key, object[key]]));
}

/** Some servers match keys whatever their case, and would act on `Arguments` where `arguments` was judged. */
function refuseLookalikes(object: JsonObject | undefined, names: string[], folded: string[]): void {
  for (const key in object) {
    const twin = names.includes(key) ? undefined : names[folded.indexOf(foldCase(key))];
    if (twin)
      throw new GatewayError(
        'invalid_request',
        `The key ${JSON.stringify(key)} differs from "${twin}" only in case. Remove it.`,
      );
  }
}

function invalid(message: string): GatewayError {
  return new GatewayError('invalid_params', message);
}
