import { ERROR_GROUPS } from '../../src/protocol/errors.js';
import { code, table } from './markdown.js';

export function errorsBlocks() {
  const rowOf = ([name, { status, rpc, meaning, fix }]) => [
    code(name),
    status,
    rpc,
    fix ? `${meaning} ${fix}` : meaning,
  ];
  const tableOf = (group) => table(['Code', 'Status', 'JSON-RPC', 'Meaning and fix'], Object.entries(group).map(rowOf));
  return Object.fromEntries(Object.entries(ERROR_GROUPS).map(([heading, group]) => [heading, tableOf(group)]));
}
