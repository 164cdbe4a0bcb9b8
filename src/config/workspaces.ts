import { createPublicKey } from 'node:crypto';
import { APPS } from '../protocol/messages.js';
import {
  type ClassifierEntry,
  type Document,
  list,
  type QuotaEntry,
  type TermsEntry,
  type WorkspaceOverrides,
} from './document.js';
import { policyOf } from './policy.js';
import type { AgentTerms, ClassifierSettings, InputSettings, Quota, WorkspaceSettings } from './settings.js';
import { keyOf, type Path, type Source } from './source.js';
import { didYouMean } from './spelling.js';
import { duration, timerDelay } from './units.js';

type Servers = { id: string; disabled: boolean }[];

export function resolveWorkspaces(top: Document, servers: Servers, source: Source): Map<string, WorkspaceSettings> {
  checkExtensions(top.extensions, ['extensions'], source);
  const entries = Object.entries({ default: {}, ...top.workspaces });
  const workspaces = entries.map(([name, own]) => workspaceOf(name, own, top, servers, source));
  const used = new Set(workspaces.flatMap((workspace) => workspace.servers));
  for (const { id } of servers.filter((server) => !server.disabled && !used.has(server.id))) {
    source.warn(['workspaces'], `has no workspace with the server ${id}, so no agent can use it. Add it to one.`);
  }
  return new Map(workspaces.map((workspace) => [workspace.name, workspace]));
}

function workspaceOf(
  name: string,
  own: WorkspaceOverrides,
  top: Document,
  servers: Servers,
  source: Source,
): WorkspaceSettings {
  const path = ['workspaces', name];
  const placeOf = (isOwn: unknown, ...keys: string[]): Path => (isOwn === undefined ? keys : [...path, ...keys]);
  const ids = servers.map(({ id }) => id);
  const chosen = list(own.servers ?? ids);
  const unknown = chosen.find((id) => !ids.includes(id));
  if (unknown)
    throw source.error([...path, 'servers'], `names ${unknown}, which is no server. ${didYouMean(unknown, ids)}`);

  checkExtensions(own.extensions, [...path, 'extensions'], source);
  const { extensions = top.extensions, legacyApps = top.legacyApps } = own;
  if ((own.legacyApps ?? (name === 'default' && legacyApps)) && !extensions.includes(APPS))
    source.warn(placeOf(own.legacyApps, 'legacyApps'), `has no effect until extensions lists ${APPS}.`);
  const { classifiers, ...scans } = { ...top.scans, ...own.scans };
  const approvals = { ...top.approvals, ...own.approvals };
  const { keepArguments, keepResults, keepErrors } = { ...top.audit, ...own.audit };
  const hold =
    duration(approvals.hold) && timerDelay(approvals.hold, placeOf(own.approvals?.hold, 'approvals', 'hold'), source);
  return {
    name,
    servers: servers.filter(({ id, disabled }) => !disabled && chosen.includes(id)).map(({ id }) => id),
    mode: own.mode ?? top.mode,
    terms: overrideTerms(overrideTerms({} as AgentTerms, top, [], source), own, path, source),
    policy: policyOf(top, own.policy ?? {}, path, source),
    loops: loopsOf(own.loops ?? top.loops, placeOf(own.loops, 'loops'), source),
    approvals: { ttl: duration(approvals.ttl), hold, keepArguments: duration(approvals.keepArguments) },
    audit: {
      keepArguments: duration(keepArguments),
      keepResults: duration(keepResults),
      keepErrors: duration(keepErrors),
    },
    scans,
    classifiers: classifiersOf(classifiers, placeOf(own.scans?.classifiers, 'scans', 'classifiers'), source),
    input: inputOf({ ...top.input, ...own.input }, placeOf(own.input, 'input'), source),
    extensions,
    legacyApps: legacyApps && extensions.includes(APPS),
  };
}

function checkExtensions(names: string[] | undefined, path: Path, source: Source): void {
  for (const name of names?.filter((each) => !each.includes('/')) ?? []) {
    source.warn(
      path,
      `names ${name}, which is no extension. Write its whole id, such as io.modelcontextprotocol/tasks.`,
    );
  }
}

export function overrideTerms(base: AgentTerms, own: Partial<TermsEntry>, path: Path, source: Source): AgentTerms {
  const quotas = (key: 'rateLimit' | 'budget'): Quota[] =>
    own[key] ? list<QuotaEntry>(own[key]).map((quota) => quotaOf(quota, [...path, key], source)) : base[key];
  return {
    selection: own.selection ?? base.selection,
    verdicts: own.verdicts ?? base.verdicts,
    decisions: own.decisions ?? base.decisions,
    receiptKey: own.receiptKey && receiptKeyOf(own.receiptKey, [...path, 'receiptKey'], source),
    minRevision: own.minRevision ?? base.minRevision,
    rateLimit: quotas('rateLimit'),
    budget: quotas('budget'),
    discovery: own.discovery ?? base.discovery,
    alwaysList: list(own.alwaysList ?? base.alwaysList),
    toolset: base.toolset,
  };
}

function receiptKeyOf(pem: string, path: Path, source: Source): string {
  try {
    const isPublic = pem.includes('PUBLIC KEY') || pem.includes('CERTIFICATE');
    const key = createPublicKey(pem);
    if (isPublic && key.asymmetricKeyDetails?.namedCurve === 'prime256v1')
      return String(key.export({ format: 'pem', type: 'spki' }));
  } catch {
    // What is no key at all gets the same advice.
  }
  throw source.error(path, 'must be a P-256 public key as PEM text. Write ${file:PATH} to read it from a file.');
}

function quotaOf(quota: QuotaEntry, path: Path, source: Source): Quota {
  return { ...quota, per: periodOf(quota.per, path, source) };
}

function loopsOf(loops: Document['loops'], path: Path, source: Source): WorkspaceSettings['loops'] {
  return loops ? { repeats: loops.repeats, per: periodOf(loops.per, path, source) } : undefined;
}

function periodOf(per: string, path: Path, source: Source): number {
  if (duration(per) === 0) throw source.error(path, 'needs a per above zero, such as 1s.');
  return duration(per);
}

function classifiersOf(entries: ClassifierEntry[], path: Path, source: Source): ClassifierSettings[] {
  return entries.map((entry, index) => ({
    ...entry,
    name: entry.name ?? keyOf([...path, index]),
    timeout: timerDelay(entry.timeout, [...path, index, 'timeout'], source),
  }));
}

function inputOf({ llm, ...input }: Document['input'], path: Path, source: Source): InputSettings {
  if (input.sampling !== 'llm') return input;
  if (!llm) throw source.error(path, 'needs llm: { url, model }, as sampling is llm.');
  return { ...input, llm: { ...llm, timeout: timerDelay(llm.timeout, [...path, 'llm', 'timeout'], source) } };
}
