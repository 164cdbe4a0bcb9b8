// Stand-ins for server ids that cannot start a tool name or a URI scheme.
import { hash } from 'node:crypto';

export function nameSlugs(ids: string[]): Map<string, string> {
  return uniqueSlugs(ids, (id) =>
    withoutAccents(id)
      .replace(/[^\w-]+/g, '-')
      .replace(/_{2,}/g, '_')
      .replace(/^-+|[-_]+$/g, ''),
  );
}

/** Lowercase, because URL parsers fold a scheme's case; no `+`, which ends the prefix. */
export function uriSlugs(ids: string[]): Map<string, string> {
  return uniqueSlugs(ids, (id) =>
    withoutAccents(id)
      .toLowerCase()
      .replace(/[^a-z0-9.-]+/g, '-')
      .replace(/^[.-]+|-+$/g, '')
      .replace(/^\d/, 's$&'),
  );
}

/** An id that is its own slug keeps it. Others that collide get a suffix from their id, so order plays no part. */
function uniqueSlugs(ids: string[], clean: (id: string) => string): Map<string, string> {
  const claims = new Map<string, number>();
  for (const slug of ids.map(clean)) claims.set(slug, (claims.get(slug) ?? 0) + 1);
  return new Map(
    ids.map((id) => {
      let slug = clean(id);
      if (slug && (slug === id || claims.get(slug) === 1)) return [id, slug];
      do slug = `${slug || 'server'}-${hash('sha256', id).slice(0, 8)}`;
      while (claims.has(slug));
      return [id, slug];
    }),
  );
}

function withoutAccents(text: string): string {
  return text.normalize('NFKD').replace(/\p{M}/gu, '');
}
