// Follows the ledger. Each look reads only the rows written since the last, so a rare filter scans the ledger once.
import type { AuditPage, AuditQuery, Entry, LedgerHead } from '../../src/operator/api.js';
import { request, withQuery } from './client.js';
import { type Loading, usePoll } from './load.js';

const EVERY = 1000;

export interface Feed {
  /** Newest first. */
  rows: Entry[];
  /** The last row looked at. */
  reached: number;
  /** Whether older rows may match too. */
  hasOlder: boolean;
}

/** The newest `size` rows that match. With `before`, or while paused, they stay as they are. */
export function useFeed(filter: AuditQuery, size: number, paused = false): Loading<Feed> {
  const next = async (signal: AbortSignal, last: Feed | undefined): Promise<Feed> => {
    if (last && paused) return last;
    const reached = filter.before
      ? filter.before - 1
      : (await request<LedgerHead>('admin/ledger/head', { signal })).seq;
    if (reached === last?.reached) return last;
    // A ledger that has shrunk was restored or replaced.
    const kept = last && last.reached < reached ? last : undefined;
    const query = { ...filter, order: 'newest', after: kept?.reached, before: reached + 1, limit: size + 1 };
    const fresh = await request<AuditPage>(withQuery('admin/audit', query), { signal });
    const rows = [...fresh, ...(kept?.rows ?? [])];
    return { rows: rows.slice(0, size), reached, hasOlder: rows.length > size || Boolean(kept?.hasOlder) };
  };
  return usePoll(JSON.stringify(filter), next, paused ? undefined : EVERY);
}
