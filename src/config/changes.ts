// What differs between two sets of settings, in words that can go into the ledger.
//
// Any text may be a secret, so a value is shown only if it is a number, a boolean, or text under one of the keys
// listed here. Other text is compared by its digest, and reported only as changed.
import { isDeepStrictEqual } from 'node:util';
import { digestOfText } from '../protocol/digest.js';
import { sharedByReplicas } from './digest.js';
import type { AgentSettings, RuleSettings, Settings } from './settings.js';
import { keyOf, type Path } from './source.js';

/** Settings as a tree under the file's own names. A leaf is `[text]` to show, or the digest of what may not be shown. */
export type Outline = { [key: string]: Outline | [shown: string] | string };

export type SettingChange = { setting: string; change: 'added' | 'removed' | 'changed'; from?: string; to?: string };

const SHOWN = new Set(
  `acceptNew action agent agents alwaysList default definitions discovery elicitation except exclude extensions groups
  identity include injection isolation logLevel minRevision mode on onError pii program prompt reads revision role roots
  sampling scope selection servers shadow tls tool tools toolset type unchecked uncompilable verdicts workspace
  workspaces`.split(/\s+/),
);
/** Under these the operator chooses the keys, so a key says nothing of its value. */
const FREE_FORM = new Set(['env', 'headers', 'patterns', 'rename', 'trim', 'annotations']);
/** Worked out from other settings. */
const DERIVED = new Set(['id', 'name', 'slug', 'uriSlug', 'release', 'fronted', 'global', 'closedBehindProxy']);
/** The file has their members one level up. */
const INLINE = new Set(['transport', 'terms', 'candidate']);
const FILE_NAMES: Record<string, string> = { keyHashes: 'key' };
const MAX_VALUE = 200;

export function outlineOf(settings: Settings): Outline {
  const { servers, agents, workspaces, ...rest } = sharedByReplicas(settings);
  const global = workspaces.get('default')?.policy.rules.filter((rule) => rule.global) ?? [];
  return membersOf({
    ...rest,
    mcpServers: servers,
    agents: mapValues(agents, (agent) => ({ ...agent, terms: ownTerms(agent, settings) })),
    globalRules: byName(global),
    workspaces: mapValues(workspaces, ({ policy, classifiers, ...workspace }) => ({
      ...workspace,
      policy: { ...policy, rules: byName(policy.rules.filter((rule) => !rule.global)) },
      classifiers: byName(classifiers),
    })),
  });
}

/** What is added or removed as a whole, such as a server, is one change. */
export function changesBetween(before: Outline, after: Outline, path: Path = []): SettingChange[] {
  return [...new Set([...Object.keys(before), ...Object.keys(after)])].flatMap((key): SettingChange[] => {
    const [old, next] = [before, after].map((outline) => (Object.hasOwn(outline, key) ? outline[key] : undefined));
    if (isBranch(old) && isBranch(next)) return changesBetween(old, next, [...path, key]);
    if (isDeepStrictEqual(old, next)) return [];
    const change = old === undefined ? 'added' : next === undefined ? 'removed' : 'changed';
    return [{ setting: clipped(keyOf([...path, key])), change, from: shownOf(old), to: shownOf(next) }];
  });
}

export function describeChange({ setting, change, from, to }: SettingChange): string {
  if (from !== undefined && to !== undefined) return `${setting} changed from ${from} to ${to}`;
  return to === undefined ? `${setting} ${change}` : `${setting} set to ${to}`;
}

function membersOf(value: object): Outline {
  const members = Object.entries(value).flatMap(([key, member]) => {
    if (member === undefined || DERIVED.has(key)) return [];
    return INLINE.has(key) ? Object.entries(membersOf(member)) : [[FILE_NAMES[key] ?? key, nodeOf(key, member)]];
  });
  return Object.fromEntries(members);
}

function nodeOf(key: string, value: unknown): Outline[string] {
  if (value instanceof Map) return Object.fromEntries(mapValues(value, membersOf));
  if (typeof value !== 'object' || value === null || Array.isArray(value)) {
    const text = JSON.stringify(value);
    const isQuota = key === 'rateLimit' || key === 'budget';
    return SHOWN.has(key) || isQuota || ['number', 'boolean'].includes(typeof value) ? [text] : digestOfText(text);
  }
  if (!FREE_FORM.has(key)) return membersOf(value);
  return Object.fromEntries(Object.entries(value).map(([name, text]) => [name, digestOfText(JSON.stringify(text))]));
}

/** Without those that it inherits, or one change to a workspace would be listed again for each of its agents. */
function ownTerms({ terms, workspace }: AgentSettings, { workspaces }: Settings): object {
  const inherited: Record<string, unknown> = { ...workspaces.get(workspace)?.terms };
  return Object.fromEntries(Object.entries(terms).filter(([key, value]) => !isDeepStrictEqual(value, inherited[key])));
}

/** Entries that share a name are told apart by a number. */
function byName<Entry extends Pick<RuleSettings, 'name'>>(entries: Entry[]): Map<string, Entry> {
  const named = new Map<string, Entry>();
  for (const [index, entry] of entries.entries()) {
    named.set(named.has(entry.name) ? `${entry.name} (${index})` : entry.name, entry);
  }
  return named;
}

function mapValues<From, To>(map: ReadonlyMap<string, From>, convert: (value: From) => To): Map<string, To> {
  return new Map([...map].map(([key, value]) => [key, convert(value)]));
}

function isBranch(node: Outline[string] | undefined): node is Outline {
  return typeof node === 'object' && !Array.isArray(node);
}

function shownOf(node: Outline[string] | undefined): string | undefined {
  return Array.isArray(node) ? clipped(node[0].replace(/^"(.*)"$/, '$1')) : undefined;
}

function clipped(text: string): string {
  return (text.length > MAX_VALUE ? `${text.slice(0, MAX_VALUE)}…` : text).toWellFormed();
}
