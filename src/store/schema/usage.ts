/** Who calls with which revision. */
export const USAGE_TABLES = ``;
