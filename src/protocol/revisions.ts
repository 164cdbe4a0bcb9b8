// The revisions that the gateway speaks, and everything that differs between them, as data.

/** The newest revision: the one to advise, and the one to try first. To learn a revision's era, ask `isModern`. */
export const MODERN = '2026-07-28';
export const NEWEST_LEGACY = '2025-11-25';
/** What a request that names no revision is served as. */
export const ASSUMED = '2025-03-26';
/** Newest first. Revisions are dates, so they compare as text. */
export const REVISIONS = [MODERN, NEWEST_LEGACY, '2025-06-18', ASSUMED, '2024-11-05'] as const;
export type Revision = (typeof REVISIONS)[number];

export interface Traits {
  /** `legacy` has a handshake and a session. `modern` has neither. */
  era: 'legacy' | 'modern';
  /** Whether arguments that fail their schema give a tool result marked as an error, or -32602. */
  invalidArguments: 'result' | 'error';
  contentTypes: readonly string[];
  batches: boolean;
  /** `rich` adds URL mode, titled and multi-select enums, and defaults on every type. */
  elicitation: 'rich' | 'basic';
  /** The `id` of an error for a request whose own could not be read. */
  unknownId: 'omitted' | 'null';
}

const ALL_CONTENT = ['text', 'image', 'resource', 'audio', 'resource_link'];

// biome-ignore format: a table
export const TRAITS: Record<Revision, Traits> = {
  '2026-07-28': { era: 'modern', invalidArguments: 'result', contentTypes: ALL_CONTENT,             batches: false, elicitation: 'rich',  unknownId: 'omitted' },
  '2025-11-25': { era: 'legacy', invalidArguments: 'result', contentTypes: ALL_CONTENT,             batches: false, elicitation: 'rich',  unknownId: 'omitted' },
  '2025-06-18': { era: 'legacy', invalidArguments: 'error',  contentTypes: ALL_CONTENT,             batches: false, elicitation: 'basic', unknownId: 'null' },
  '2025-03-26': { era: 'legacy', invalidArguments: 'error',  contentTypes: ALL_CONTENT.slice(0, 4), batches: true,  elicitation: 'basic', unknownId: 'null' },
  '2024-11-05': { era: 'legacy', invalidArguments: 'error',  contentTypes: ALL_CONTENT.slice(0, 3), batches: true,  elicitation: 'basic', unknownId: 'null' },
};

export function isRevision(value: unknown): value is Revision {
  return REVISIONS.includes(value as Revision);
}

export function isModern(revision: string | null | undefined): boolean {
  return isRevision(revision) && TRAITS[revision].era === 'modern';
}

export function newestCommon(offered: readonly unknown[]): Revision | undefined {
  return REVISIONS.find((revision) => offered.includes(revision));
}
