/** Pins and quarantine. */
export const CATALOG_TABLES = ``;
