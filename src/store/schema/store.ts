const SHARED = `
CREATE TABLE store_secrets (generation INTEGER PRIMARY KEY, fingerprint TEXT NOT NULL);
CREATE TABLE store_claims (name TEXT PRIMARY KEY, owner TEXT NOT NULL);
`;

/** Which secrets have been in use, who owns what, and sealed messages between processes. */
export const STORE_TABLES = {
  sqlite: `${SHARED}
CREATE TABLE store_probe (filler BLOB);
CREATE TABLE store_messages (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  sent_at BIGINT NOT NULL,
  sender TEXT NOT NULL,
  recipient TEXT,
  sealed TEXT NOT NULL
);`,
  postgres: `${SHARED}
CREATE TABLE store_probe (id INTEGER PRIMARY KEY, probed_at TIMESTAMPTZ NOT NULL);
CREATE UNLOGGED TABLE store_messages (
  id UUID PRIMARY KEY,
  sent_at TIMESTAMPTZ NOT NULL DEFAULT now(),
  sealed TEXT NOT NULL
);
ALTER TABLE store_messages ALTER sealed SET STORAGE EXTERNAL;`,
};
