/** Who calls with which revision, and under which settings. */
export const USAGE_TABLES = `
CREATE TABLE usage_clients (
  workspace TEXT NOT NULL,
  agent TEXT NOT NULL,
  client TEXT NOT NULL,
  revision TEXT NOT NULL,
  kind TEXT NOT NULL,
  requests BIGINT NOT NULL,
  last_seen BIGINT NOT NULL,
  PRIMARY KEY (workspace, agent, client, revision, kind)
);
CREATE TABLE usage_traffic (
  span TEXT NOT NULL,
  bucket BIGINT NOT NULL,
  workspace TEXT NOT NULL,
  client_revision TEXT NOT NULL,
  upstream_revision TEXT NOT NULL,
  calls BIGINT NOT NULL,
  PRIMARY KEY (span, bucket, workspace, client_revision, upstream_revision)
);
CREATE TABLE settings_in_force (
  id INTEGER PRIMARY KEY,
  digest TEXT NOT NULL
);
CREATE TABLE usage_notes (
  workspace TEXT NOT NULL,
  agent TEXT NOT NULL,
  client TEXT NOT NULL,
  event TEXT NOT NULL,
  feature TEXT NOT NULL,
  recorded_at BIGINT NOT NULL,
  PRIMARY KEY (workspace, agent, client, event, feature)
);
`;
