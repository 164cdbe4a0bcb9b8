import { AGENTS_TABLES } from './schema/agents.js';
import { AUTHORIZATIONS_TABLES } from './schema/authorizations.js';
import { BLOCKS_TABLES } from './schema/blocks.js';
import { CATALOG_TABLES } from './schema/catalog.js';
import { CONTENT_TABLES } from './schema/content.js';
import { CREDENTIALS_TABLES, LOGIN_TABLES } from './schema/credentials.js';
import { EXECUTIONS_BY_AGE, GOVERNANCE_TABLES, REVIEW_HISTORY } from './schema/governance.js';
import { IN_FORCE_TABLES } from './schema/in-force.js';
import { LEDGER_FORMS, LEDGER_SEGMENTS, LEDGER_TABLES } from './schema/ledger.js';
import { SEQUENCER_TABLES } from './schema/sequencer.js';
import { SESSIONS_TABLES } from './schema/sessions.js';
import { STORE_TABLES } from './schema/store.js';
import { TASKS_TABLES } from './schema/tasks.js';
import { USAGE_BY_VERSION, USAGE_TABLES } from './schema/usage.js';
import type { Database } from './store.js';

type Dialect = Database['dialect'];

/** The scripts of each version, from 1. A released version never changes: add another. */
const VERSIONS: ((dialect: Dialect) => string[])[] = [
  (dialect) => [
    STORE_TABLES[dialect],
    LEDGER_TABLES[dialect],
    CATALOG_TABLES,
    CREDENTIALS_TABLES,
    GOVERNANCE_TABLES,
    SESSIONS_TABLES,
    TASKS_TABLES,
    USAGE_TABLES,
  ],
  // Versions 2 and 3 are empty. They stay, since a version is its place in this list and databases have recorded it.
  () => [],
  () => [],
  () => [LEDGER_SEGMENTS],
  () => [BLOCKS_TABLES],
  () => [AGENTS_TABLES],
  () => [CONTENT_TABLES],
  () => [USAGE_BY_VERSION],
  () => [AUTHORIZATIONS_TABLES],
  () => [IN_FORCE_TABLES, REVIEW_HISTORY],
  () => [LOGIN_TABLES],
  (dialect) => [LEDGER_FORMS[dialect], ...(dialect === 'postgres' ? [SEQUENCER_TABLES] : [])],
  () => [EXECUTIONS_BY_AGE],
];

/** The version from which rows are signed by the group. */
const GROUPS = 12;

export const CREATE_VERSIONS = 'CREATE TABLE IF NOT EXISTS store_versions (version INTEGER PRIMARY KEY)';
export const READ_VERSION = 'SELECT coalesce(max(version), 0) AS version FROM store_versions';

/** Whether a gateway that runs on this version could write no ledger row after the upgrade. */
export function isUnsharable(version: number): boolean {
  return version > 0 && version < GROUPS;
}

/** What brings a database up to date. Read the version and run these in one transaction, under a lock. */
export function scriptsAfter(version: number, dialect: Dialect, hasOldGateway = false): string[] {
  if (hasOldGateway) {
    throw new Error('An older Isthmus is using it, and would fail once it is upgraded. Stop every old gateway first.');
  }
  if (version > VERSIONS.length) {
    throw new Error(
      `A newer Isthmus wrote it (schema version ${version}; this one knows up to ${VERSIONS.length}). Upgrade Isthmus.`,
    );
  }
  return VERSIONS.flatMap((scripts, index) =>
    index < version ? [] : [...scripts(dialect), `INSERT INTO store_versions VALUES (${index + 1})`],
  );
}
