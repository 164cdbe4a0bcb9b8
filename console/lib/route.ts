// Where the operator is: `#/section`, `#/section/ID`, and a query that holds a page's filters.
import { useEffect, useState } from 'preact/hooks';

export interface Route {
  section: string;
  id: string | undefined;
  query: URLSearchParams;
}

export function linkTo(section: string, id?: string): string {
  return id === undefined ? `#/${section}` : `#/${section}/${encodeURIComponent(id)}`;
}

export function callsLink(filters: Record<string, string>): string {
  return `${linkTo('calls')}?${new URLSearchParams(filters)}`;
}

function parseRoute(hash: string): Route {
  const [, section = '', id, query] = /^#\/([^/?]*)(?:\/([^?]+))?\/?(?:\?(.*))?$/.exec(hash) ?? [];
  return { section, id: id && decoded(id), query: new URLSearchParams(query) };
}

function decoded(id: string): string {
  try {
    return decodeURIComponent(id);
  } catch {
    // Typed by hand, with a bare percent sign.
    return id;
  }
}

/** Changes filters. An empty value removes one. With `push`, the browser's Back undoes it. */
export function setQuery(changes: Record<string, string>, history: 'replace' | 'push' = 'replace'): void {
  const { section, id, query } = parseRoute(location.hash);
  for (const [name, value] of Object.entries(changes)) {
    if (value) query.set(name, value);
    else query.delete(name);
  }
  location[history === 'push' ? 'assign' : 'replace'](linkTo(section, id) + (query.size > 0 ? `?${query}` : ''));
}

const lastQueries = new Map<string, string>();

/** A section's list, with the filters that it last had. */
export function listLink(section: string): string {
  const query = lastQueries.get(section);
  return linkTo(section) + (query ? `?${query}` : '');
}

export function rememberFilters(section: string, query: URLSearchParams): void {
  lastQueries.set(section, String(query));
}

export function useRoute(): Route {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = (): void => setHash(location.hash);
    follow();
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  return parseRoute(hash);
}
