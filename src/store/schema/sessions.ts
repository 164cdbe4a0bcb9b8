/** What changes in a legacy client's session after its handshake. */
export const SESSIONS_TABLES = ``;
