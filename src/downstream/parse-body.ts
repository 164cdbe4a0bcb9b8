// From what a client sent to JSON. A large body is parsed in a worker, and its large values come back as bytes.
import { BATCH_TOOL } from '../governance/selection.js';
import { digestOf } from '../protocol/digest.js';
import { GatewayError, messageOf } from '../protocol/errors.js';
import { asObject, isObject, type Json, type JsonObject, NestingError, parseUntrustedJson } from '../protocol/json.js';
import { countValuesIn, LARGE_BYTES } from '../protocol/outline.js';
import { type AsBytes, Job } from '../workers/job.js';
import { countValues, fitsInHeap, mapMembers, shallow, unlessSimple } from '../workers/shrink.js';

const UTF8 = new TextDecoder('utf-8', { fatal: true });
/** Of a large body, outside the values that stay as bytes. */
const MAX_PARSED_VALUES = 50_000;

export type Body = {
  value: Json;
  duplicateKeys: boolean;
  /** For each message of a large body, the digest of its arguments. */
  argsDigests?: string[];
};

/** @worker imports this by its name. */
export const readLargeBody = new Job({
  module: import.meta.url,
  name: 'readLargeBody',
  run(bytes: Buffer, nesting: number): Body {
    if (fitsInHeap(bytes.length, countValuesIn(bytes))) return read(bytes, nesting);
    throw new GatewayError('request_too_large', "The request holds too many values for the gateway's heap. Send less.");
  },
  shrink({ value, duplicateKeys }, asBytes): Body {
    const messages = [value].flat();
    const argsDigests = messages.map((message) => digestOf(asObject(asObject(asObject(message).params).arguments)));
    const shrunk = messages.map((message) => shrinkMessage(message, asBytes));
    if (countValues(shrunk, MAX_PARSED_VALUES) < MAX_PARSED_VALUES) {
      return { value: Array.isArray(value) ? shrunk : (shrunk[0] as Json), duplicateKeys, argsDigests };
    }
    const message = `A request may hold ${MAX_PARSED_VALUES} values outside its arguments and answers. Send fewer.`;
    throw new GatewayError('request_too_large', message);
  },
});

export function parseBody(agent: string, data: string | Buffer, nesting: number): Body | Promise<Body> {
  if (data.length < LARGE_BYTES) return read(data, nesting);
  return readLargeBody.runOnMessage(agent, typeof data === 'string' ? Buffer.from(data) : data, nesting);
}

function read(data: string | Buffer, nesting: number): Body {
  const text = typeof data === 'string' ? data : decodeUtf8(data);
  try {
    return parseUntrustedJson(text, nesting);
  } catch (error) {
    if (error instanceof NestingError) throw new GatewayError('invalid_request', error.message);
    throw new GatewayError('parse_error', `The request is not valid JSON: ${messageOf(error)}`);
  }
}

export function decodeUtf8(bytes: Uint8Array): string {
  try {
    return UTF8.decode(bytes);
  } catch {
    throw new GatewayError('parse_error', 'The request is not valid UTF-8.');
  }
}

/** What the scans read becomes bytes by its size, and anything else only if it is slow to parse. */
function shrinkMessage(message: Json, asBytes: AsBytes): Json {
  if (!isObject(message)) return unlessSimple(message, asBytes);
  return mapMembers(message, (member, key) => {
    if (key === 'params' && isObject(member)) return shrinkParams(member, asBytes);
    return key === 'result' ? shallow(member, asBytes) : unlessSimple(member, asBytes);
  });
}

function shrinkParams(params: JsonObject, asBytes: AsBytes): JsonObject {
  return mapMembers(params, (member, key) => {
    if (key === 'arguments' && params.name === BATCH_TOOL) return shrinkBatch(member, asBytes);
    if (key === 'arguments' || key === 'argument' || key === 'context') return asBytes(member);
    if (key === 'inputResponses' && isObject(member)) return mapMembers(member, (answer) => shallow(answer, asBytes));
    if (key === '_meta' && isObject(member)) return mapMembers(member, (value) => unlessSimple(value, asBytes));
    return unlessSimple(member, asBytes);
  });
}

/** The gateway reads the names of the calls in an atomic batch. */
function shrinkBatch(batch: Json, asBytes: AsBytes): Json {
  if (!isObject(batch)) return asBytes(batch);
  const shrinkCall = (call: Json): Json =>
    isObject(call)
      ? mapMembers(call, (member, key) => (key === 'id' || key === 'name' ? member : asBytes(member)))
      : asBytes(call);
  return mapMembers(batch, (member, key) =>
    key === 'calls' && Array.isArray(member) ? member.map(shrinkCall) : asBytes(member),
  );
}
