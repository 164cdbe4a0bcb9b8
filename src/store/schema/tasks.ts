/** Tasks that have no final outcome yet. */
export const TASKS_TABLES = ``;
