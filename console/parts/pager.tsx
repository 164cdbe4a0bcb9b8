import type { VNode } from 'preact';
import type { Feed } from '../lib/feed.js';
import { setQuery } from '../lib/route.js';

/** The row that a page of the ledger ends before. Absent on the newest page. */
export function beforeOf(query: URLSearchParams): number | undefined {
  return Number(query.get('before')) || undefined;
}

export function Pager({ feed, query }: { feed: Feed; query: URLSearchParams }): VNode | null {
  const turn = (before: string): void => {
    setQuery({ before });
    scrollTo(0, 0);
  };
  if (!feed.hasOlder && !beforeOf(query)) return null;
  return (
    <div class="more row">
      <button type="button" disabled={!beforeOf(query)} onClick={() => turn('')}>
        Newest
      </button>
      <button type="button" disabled={!feed.hasOlder} onClick={() => turn(String(feed.rows.at(-1)?.seq))}>
        Older
      </button>
    </div>
  );
}
