// A call of `isthmus__call_tool` becomes the call inside it before it has a CallContext. So every stage, row and round
// sees the real tool, and nothing needs to know of the wrapper.
import type { Settings } from '../config/settings.js';
import type { Caller } from '../governance/caller.js';
import { CALL_TOOL } from '../governance/own-tools.js';
import { discoveryOf } from '../governance/toolsets.js';
import { digestOf } from '../protocol/digest.js';
import { asObject, isObject, type Json, type JsonObject, parseUntrustedJson } from '../protocol/json.js';
import type { ClientRequest } from '../protocol/messages.js';
import { Job } from '../workers/job.js';

type Inner = { name: string; arguments: Json; digest: string };

/** @worker imports this by its name. */
export const readWrapper = new Job({
  module: import.meta.url,
  name: 'readWrapper',
  /** Any other key is refused: it is an argument that a model put one level too high, and must not be dropped. */
  run(wrapper: Json, nesting: number): Inner | null {
    const { name, arguments: given, ...others } = asObject(wrapper);
    const args = objectIn(given ?? {}, nesting);
    if (typeof name !== 'string' || name === '' || !args || Object.keys(others).length > 0) return null;
    return { name, arguments: args, digest: digestOf(args) };
  },
  shrink: (inner, asBytes) => inner && { ...inner, arguments: asBytes(inner.arguments) },
});

export function isWrapper(settings: Settings, caller: Caller, { params }: ClientRequest): boolean {
  return params.name === CALL_TOOL.name && discoveryOf(settings, caller).discovery === 'search';
}

/** Undefined if the wrapper holds no call. `resolveOwnTool` then refuses it. */
export async function unwrap(
  { limits }: Settings,
  { agent }: Caller,
  message: ClientRequest,
): Promise<{ message: ClientRequest; argsDigest: string } | undefined> {
  const inner = await readWrapper.run(agent.id, message.params.arguments, limits.nesting);
  if (!inner) return undefined;
  const params = { ...message.params, name: inner.name, arguments: inner.arguments };
  return { message: { ...message, params }, argsDigest: inner.digest };
}

/** Models often write an object whose schema names no properties as JSON text. */
function objectIn(given: Json, nesting: number): JsonObject | undefined {
  if (typeof given !== 'string') return isObject(given) ? given : undefined;
  try {
    const { value, duplicateKeys } = parseUntrustedJson(given, nesting);
    return isObject(value) && !duplicateKeys ? value : undefined;
  } catch {
    return undefined;
  }
}
