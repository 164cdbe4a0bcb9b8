import { ARCHIVE, RANGE, SEARCH, VERIFY } from '../../../src/operator/audit.js';
import { CALLS, COUNTS } from '../../../src/operator/calls.js';
import { DEFAULT_PAGE, MAX_PAGE } from '../../../src/operator/filters.js';
import { ok, since, TIME } from './shared.js';

const FILTERS = {
  correlation_id: 'Only the call with exactly this id.',
  agent: 'Only this agent. Under `/admin`, the mail address of someone who signs in by OAuth also works.',
  workspace: 'Only this workspace.',
  server: 'Only this server.',
  tool: 'A whole `serverId__name`, or a glob if it holds `*` or `?`. Case counts. A batch matches by any of its tools.',
  name: "Part of a tool's or prompt's name, or a glob over the whole, in any case. It also finds the name as it was called.",
  outcome: 'How the call ended: one of the four outcomes, which come first in the list, or one exact status.',
  would_stop: '`true` for all that observe mode or an observed rule let through, or the name of one rule.',
  since: `The earliest time to include. ${TIME}`,
  until: 'The latest time to include, in the same forms. A date includes that whole day.',
  after: 'Only what comes after the row with this sequence number.',
  before: 'Only what comes before the row with this sequence number.',
  limit: `The most to give. The default is ${DEFAULT_PAGE} under \`/admin\`, and ${MAX_PAGE} elsewhere.`,
  event: 'Only rows of exactly this event, such as `proxy.verdict`.',
  authorized: 'Only rows that authorize something, or only those that do not.',
  order: 'Which rows come first.',
  offset: 'How many rows to skip.',
  format: '`csv` gives the same as CSV, for a spreadsheet.',
};
const CALL_ID = "The call's correlation id.";
const AGENT_ID = "The agent's id, percent-encoded.";
const OWN_ONLY = 'An agent may ask, and sees only its own rows.';
const OVER_ALL = 'The operator is not over all workspaces, or lacks the role.';

const search = (inPath) => ({ validator: SEARCH, meanings: FILTERS, inPath });
const rows = { 200: { type: 'AuditPage', text: ['text/csv'], description: 'The rows.' } };
const count = ok('AuditCount', 'How many rows match.');
const verification = {
  query: {
    validator: VERIFY,
    meanings: {
      head: 'A head that you kept elsewhere, as `SEQ:HASH`. With it, rows that were cut off the end are found too.',
      full: "Ignored, since every verification is a full one. Clavenar's clients may send it.",
    },
  },
  answers: ok('LedgerVerification', 'The result. A broken chain also has this status, with `"valid": false`.'),
};

export const LEDGER = {
  'GET /admin/calls': {
    summary: 'Search for calls',
    description: 'Calls come newest first. To turn the page, send `older` as `before`, or `newer` as `after`.',
    query: { validator: CALLS, meanings: FILTERS },
    answers: { 200: { type: 'CallPage', text: ['text/csv'], description: 'One page of calls.' } },
  },
  'GET /admin/calls/:id': {
    summary: 'Get the trace of one call',
    description: "The call's rows are its `steps`, each with any `cause`, `arguments` and `result` that is kept.",
    pathParameter: CALL_ID,
    answers: ok('CallTrace', 'The trace.'),
  },
  'GET /admin/tool-counts': {
    summary: "Count each tool's calls, with its error rate and latency",
    query: {
      validator: COUNTS,
      meanings: { ...FILTERS, since: since('`1d`'), by: '`agent` gives one count for each pair of tool and agent.' },
    },
    answers: ok('ToolCounts', 'The counts, the busiest tool first.'),
  },
  'GET /admin/audit': {
    summary: "Search the ledger's rows",
    description:
      'Rows come newest first. With `after` they come oldest first, so you can follow the ledger by sending the last ' +
      '`seq` that you saw.',
    query: search(),
    answers: rows,
  },
  'GET /admin/audit/count': { summary: 'Count the rows that match a search', query: search(), answers: count },
  'GET /audit/correlation/:id': {
    summary: 'Get the rows of one call',
    description: `Rows come oldest first. ${OWN_ONLY}`,
    pathParameter: CALL_ID,
    query: search('correlation_id'),
    answers: rows,
  },
  'GET /audit/:id': {
    summary: 'Get the rows of one agent',
    description: `Rows come oldest first, or newest first if you send \`limit\` or \`offset\` and no \`after\`. ${OWN_ONLY}`,
    pathParameter: AGENT_ID,
    query: search('agent'),
    answers: rows,
  },
  'GET /audit/:id/count': {
    summary: 'Count the rows of one agent',
    description: OWN_ONLY,
    pathParameter: AGENT_ID,
    query: search('agent'),
    answers: count,
  },
  'GET /verify': { summary: "Verify the ledger's chain", description: 'Any agent may ask.', ...verification },
  'GET /admin/ledger/verify': { summary: "Verify the ledger's chain, as an operator", ...verification },
  'GET /admin/ledger/head': {
    summary: "Get the ledger's signed head and its public key",
    answers: ok('LedgerHead', 'The head.'),
  },
  'GET /admin/ledger/export': {
    summary: 'Export rows as signed JSON Lines',
    description: 'It takes an operator over all workspaces.',
    query: { validator: RANGE, meanings: FILTERS },
    answers: { 200: { text: ['application/x-ndjson'], description: 'The export.' } },
    failures: { 403: OVER_ALL, 409: 'The ledger fails verification: `ledger_invalid`.' },
  },
  'POST /admin/ledger/archive': {
    summary: 'Move old rows out of the database, to the archive folder',
    description: 'The folder is the setting `ledger.archive`. It takes an admin over all workspaces.',
    body: { validator: ARCHIVE, meanings: { before: `Rows from before this time are moved. ${TIME}` } },
    answers: ok('LedgerArchived', 'What was moved.'),
    failures: { 403: OVER_ALL, 409: 'The ledger fails verification: `ledger_invalid`.' },
  },
};
