/** Sealed upstream logins. `id` is a digest of what a login is bound to. */
export const CREDENTIALS_TABLES = `
CREATE TABLE upstream_logins (
  id TEXT PRIMARY KEY,
  sealed TEXT NOT NULL
);
`;
