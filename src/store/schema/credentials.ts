/** Sealed upstream logins. */
export const CREDENTIALS_TABLES = ``;
