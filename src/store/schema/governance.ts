/** Reviews, idempotency records, limits and spent request states. */
export const GOVERNANCE_TABLES = ``;
