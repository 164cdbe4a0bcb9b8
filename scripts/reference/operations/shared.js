// What the operations of several subjects have in common.

export const AS_AGENT = [{ agent: [] }, { agentCertificate: [] }];
export const SERVER_ID = "The server's id in the settings.";
export const TIME = 'It is RFC 3339, a date in UTC, or a span back from now such as `15m`, `2h` or `7d`.';
export const ONE_WORKSPACE = 'Narrows the answer to this workspace.';

export const since = (fallback) => `The start of the period. ${TIME} The default is ${fallback}.`;

/** The answers of an operation that gives one type of src/operator/api.ts. */
export const ok = (type, description) => ({ 200: { type, description } });
