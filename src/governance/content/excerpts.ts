// What is kept of a call for operators: redacted, and then cut to a size. A large message is excerpted in a worker.
import type { AuditSettings, ScanSettings } from '../../config/settings.js';
import type { Outcome } from '../../protocol/call.js';
import { GatewayError } from '../../protocol/errors.js';
import { asArray, asObject, asString, type Json, stringifyJson } from '../../protocol/json.js';
import { Job } from '../../workers/job.js';
import type { CallContext } from '../context.js';
import { createScanner } from '../scans/index.js';
import type { Scanner } from '../scans/scanner.js';
import type { ContentKind, Excerpt, Kept } from './kinds.js';

const MAX_CHARACTERS: Record<ContentKind, number> = { arguments: 32_768, result: 32_768, error: 4096 };
const TERMS: Record<ContentKind, keyof AuditSettings> = {
  arguments: 'keepArguments',
  result: 'keepResults',
  error: 'keepErrors',
};

const redactors = new WeakMap<ScanSettings, Scanner>();

/** @worker imports this by its name. */
export const takeExcerpt = new Job({
  module: import.meta.url,
  name: 'takeExcerpt',
  run(value: Json, { kind, scans }: { kind: ContentKind; scans: ScanSettings }): Excerpt {
    const redactor = redactorOf(scans);
    const whole = kind === 'error' ? errorTextOf(value) : value;
    const redacted = (kind === 'result' ? redactor.output(whole) : redactor.input(whole)).value;
    const text = kind === 'error' ? String(redacted) : stringifyJson(redacted);
    return { text: text.slice(0, MAX_CHARACTERS[kind]).toWellFormed(), length: text.length };
  },
});

/** Undefined where none are kept. A later round has those of the first. */
export function excerptArguments(call: CallContext): Promise<Kept[]> | undefined {
  const { caller, kind, round, isRecorded } = call;
  if (!caller.agent.workspace.audit.keepArguments || round || kind === 'task' || !isRecorded) return undefined;
  return excerpt(call, 'arguments', kind === 'resource' ? { uri: call.name } : call.attempt.args);
}

/** The result and the cause of a failure, as the caller gets them. Undefined where neither is kept. */
export function excerptEnding(call: CallContext, ending: Outcome | GatewayError): Promise<Kept[]> | undefined {
  if (ending instanceof GatewayError) return excerpt(call, 'error', ending.message);
  if (ending.kind === 'error') return both(call, ending.error, ending.error.message);
  if (ending.kind !== 'complete') return undefined;
  const { result } = ending;
  if (result.isError === true) return both(call, result, result);
  return call.caller.agent.workspace.audit.keepResults ? excerpt(call, 'result', result) : undefined;
}

/** Never rejects: a call does not fail for want of an excerpt. */
export async function excerpt({ caller }: CallContext, kind: ContentKind, value: unknown): Promise<Kept[]> {
  const { id, workspace } = caller.agent;
  const term = workspace.audit[TERMS[kind]];
  if (!term) return [];
  try {
    return [{ kind, term, ...(await takeExcerpt.run(id, value, { kind, scans: workspace.scans })) }];
  } catch {
    return [];
  }
}

async function both(call: CallContext, result: unknown, error: unknown): Promise<Kept[]> {
  return [...(await excerpt(call, 'result', result)), ...(await excerpt(call, 'error', error))];
}

/** Of a message, or of a tool's failed result. */
function errorTextOf(value: Json): string {
  if (typeof value === 'string') return value;
  const { content, structuredContent } = asObject(value);
  const texts = asArray(content).flatMap((block) => asString(asObject(block).text) ?? []);
  return texts.length > 0 || structuredContent === undefined ? texts.join('\n') : stringifyJson(structuredContent);
}

/** What `scans.pii` would redact or refuse is never kept, though the call be refused before that scan or only observed. */
function redactorOf(scans: ScanSettings): Scanner {
  let redactor = redactors.get(scans);
  if (!redactor) {
    const pii = scans.pii === 'redact' || scans.pii === 'deny' ? 'redact' : 'off';
    redactor = createScanner({ ...scans, pii, injection: 'off' });
    redactors.set(scans, redactor);
  }
  return redactor;
}
