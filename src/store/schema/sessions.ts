/** What changes in a legacy client's session after its handshake: one row for each thing that has. */
export const SESSIONS_TABLES = `
CREATE TABLE session_facts (
  session TEXT NOT NULL,
  name TEXT NOT NULL,
  value TEXT NOT NULL,
  expires_at BIGINT NOT NULL,
  PRIMARY KEY (session, name)
);
CREATE INDEX session_facts_by_expiry ON session_facts (expires_at);
`;
