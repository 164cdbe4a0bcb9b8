/** Pins and quarantine: one row a server, replaced whole. `version` settles races, and `mac` covers the other three. */
export const CATALOG_TABLES = `
CREATE TABLE pins (
  server  TEXT PRIMARY KEY,
  version BIGINT NOT NULL,
  record  TEXT NOT NULL,
  mac     TEXT NOT NULL
);
`;
