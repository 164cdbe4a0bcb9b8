// The names under which clients see a server's tools and prompts.
import { hash } from 'node:crypto';
import type { ServerSettings } from '../../config/settings.js';
import { globMatcher } from '../../util/glob.js';
import { printable } from '../../util/printable.js';

const SEPARATOR = '__';
const HASH_LENGTH = 6;
const PORTABLE = /^[A-Za-z0-9_-]+$/;
const PORTABLE_LENGTH = 64;

export function canonicalName(server: ServerSettings, name: string): string {
  return server.slug + SEPARATOR + name;
}

export function prefixedName(server: ServerSettings, name: string): string {
  return server.prefix ? canonicalName(server, name) : name;
}

/** Renamed, prefixed, then shortened. The prefix is never cut, since it is what routes the name. */
export function listedToolName(server: ServerSettings, name: string): string {
  const { rename, maxNameLength = Number.POSITIVE_INFINITY } = server.tools;
  const listed = prefixedName(server, settingFor(rename, name) ?? name);
  if (listed.length <= maxNameLength) return listed;
  const kept = Math.max(maxNameLength - HASH_LENGTH - 1, prefixedName(server, '').length);
  return `${listed.slice(0, kept).toWellFormed()}_${hash('sha256', name).slice(0, HASH_LENGTH)}`;
}

/** A slug neither holds the separator nor ends in `_`, so the first separator is the one. */
export function splitName(listed: string): { slug: string; name: string } | undefined {
  const at = listed.indexOf(SEPARATOR);
  return at > 0 ? { slug: listed.slice(0, at), name: listed.slice(at + SEPARATOR.length) } : undefined;
}

export function isIncluded({ tools }: ServerSettings, name: string): boolean {
  return globMatcher(tools.include)(name) && !globMatcher(tools.exclude)(name);
}

/** A server may name a tool `constructor`. */
export function settingFor<Value>(byTool: Record<string, Value>, name: string): Value | undefined {
  return Object.hasOwn(byTool, name) ? byTool[name] : undefined;
}

/** Why common clients would refuse a name that the protocol allows. */
export function portabilityProblem(listed: string): string | undefined {
  if (listed.length > PORTABLE_LENGTH) {
    return `${quote(listed)} has ${listed.length} characters, and many clients refuse more than ${PORTABLE_LENGTH}. Set tools.rename or tools.maxNameLength.`;
  }
  if (PORTABLE.test(listed)) return undefined;
  return `${quote(listed)} has characters other than letters, digits, _ and -, which many clients refuse. Set tools.rename.`;
}

/** A peer's name or URI, fit for a message. */
export function quote(name: string): string {
  return `"${printable(name.slice(0, 200))}"`;
}
