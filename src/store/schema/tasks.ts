/** Tasks that have no final outcome yet. */
export const TASKS_TABLES = `
CREATE TABLE open_tasks (
  correlation_id TEXT PRIMARY KEY,
  workspace TEXT NOT NULL,
  agent TEXT NOT NULL,
  facts TEXT NOT NULL,
  expires_at BIGINT NOT NULL
);
CREATE INDEX open_tasks_by_expiry ON open_tasks (expires_at);
`;
