export type Dialect = '2020-12' | '2019-09' | '07' | '06' | '04';

/** Servers spell these with either scheme, and with or without the `#`. */
const META_SCHEMA = /^https?:\/\/json-schema\.org\/(?:draft[/-](2020-12|2019-09|07|06|04)\/)?schema#?$/;

/** Undefined for a dialect that is not supported. */
export function dialectOf($schema: string | undefined): Dialect | undefined {
  if ($schema === undefined) return '2020-12';
  const match = META_SCHEMA.exec($schema);
  return match ? ((match[1] ?? '2020-12') as Dialect) : undefined;
}
