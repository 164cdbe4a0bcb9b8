// What the operator API takes and gives. Types only, so that a browser bundle can import it.
// The answers' types and their comments become the schemas of docs/reference/openapi.json. A time in an answer is RFC 3339.

export type * from './api/agents.js';
export type * from './api/blocks.js';
export type * from './api/ledger.js';
export type * from './api/migration.js';
export type * from './api/policy.js';
export type * from './api/receipts.js';
export type * from './api/reviews.js';
export type * from './api/servers.js';
export type * from './api/status.js';
export type * from './api/tools.js';
