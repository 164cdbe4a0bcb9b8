// What a rule's `when` can see, as CEL values.
import { type CelInput, celList, celMap } from '@bufbuild/cel';
import { timestampNow } from '@bufbuild/protobuf/wkt';
import { expandJson, isObject, type Json, RawJson, RawNumber } from '../../protocol/json.js';
import type { Use } from './use.js';

/** As much of an agent as policy needs. */
export type PolicyAgent = { id: string; groups: readonly string[] };
export type Subject = { agent: PolicyAgent; workspace: string; use: Use; revision: string };

export const AGENT_FIELDS = ['id', 'name', 'groups', 'workspace'];

export const VARIABLES = {
  args: ({ use }) => toCel(use.args),
  tool: ({ use }) => (use.kind === 'tool' ? use.name : ''),
  prompt: ({ use }) => (use.kind === 'prompt' ? use.name : ''),
  resource: ({ use }) => (use.kind === 'resource' || use.kind === 'template' ? use.name : ''),
  server: ({ use }) => use.server ?? '',
  agent: ({ agent, workspace }) => toCel({ id: agent.id, name: agent.id, groups: [...agent.groups], workspace }),
  annotations: ({ use }) => toCel(use.annotations),
  revision: ({ revision }) => revision,
  now: () => timestampNow(),
} satisfies Record<string, (subject: Subject) => CelInput>;

export type Variable = keyof typeof VARIABLES;
/** The variables of one call, each converted when the first rule asks for it. */
export type Bindings = Partial<Record<Variable, CelInput>>;

const DECIMAL = /^(-?\d+)(?:\.(\d+))?(?:e([+-]?\d+))?$/i;
/** Past this, building an exact integer would cost more than linear time. */
const MAX_EXACT_DIGITS = 1000;

function toCel(value: Json): CelInput {
  if (typeof value === 'number') return Number.isInteger(value) ? BigInt(value) : value;
  if (value instanceof RawNumber) return exactNumber(value.text);
  if (value instanceof RawJson) return toCel(expandJson(value));
  if (Array.isArray(value)) return celList(value.map(toCel));
  if (!isObject(value)) return value;
  const members = new Map<string, CelInput>();
  for (const key of Object.keys(value)) members.set(key, toCel(value[key] ?? null));
  return celMap(members);
}

/** A whole number is an integer however it is spelt, so that `1e3` or `1000.0` cannot slip past a rule. */
function exactNumber(text: string): bigint | number {
  const [, whole = '', fraction = '', exponent = '0'] = DECIMAL.exec(text) ?? [];
  const shift = Number(exponent) - fraction.length;
  if (whole.length + fraction.length + Math.abs(shift) > MAX_EXACT_DIGITS) return Number(text);
  const digits = BigInt(whole + fraction);
  const scale = 10n ** BigInt(Math.abs(shift));
  if (shift >= 0) return digits * scale;
  return digits % scale === 0n ? digits / scale : Number(text);
}
