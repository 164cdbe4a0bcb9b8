// What each route is for, and which validator and which type it uses. The routes and their roles come from ROUTE_ROLES.
//
// An operation has a `summary`, its `answers` by status, and as it needs them:
//   description    whatever else a caller should know
//   pathParameter  what the name in its path is
//   query, body    a `validator` with the `meanings` of its members. A body may be a `published` schema instead
//   query, form    `fields` with their meanings, where the route reads them with no validator
//   failures       by status, beyond those that every such route has
//   access         for a route whose role is `custom`
//   isPage         whether a failure too is an HTML page
import { ROUTE_ROLES } from '../../../src/operator/route-roles.js';
import { AGENTS } from './agents.js';
import { BLOCKS } from './blocks.js';
import { CONNECT_PAGES, CONSOLE } from './browser.js';
import { LEDGER } from './ledger.js';
import { LOGINS } from './logins.js';
import { PROBES } from './probes.js';
import { MIGRATION, POLICY, TOOLS } from './reports.js';
import { RECEIPTS, REVIEWS } from './reviews.js';
import { SERVERS } from './servers.js';
import { AS_AGENT } from './shared.js';

const BY_SUBJECT = {
  Reviews: REVIEWS,
  Receipts: RECEIPTS,
  'The ledger': LEDGER,
  Servers: SERVERS,
  Blocks: BLOCKS,
  Agents: AGENTS,
  'Logins to servers': LOGINS,
  'The connect pages': CONNECT_PAGES,
  Tools: TOOLS,
  Policy: POLICY,
  Migration: MIGRATION,
  Probes: PROBES,
  'The console': CONSOLE,
};

function accessOf(role) {
  if (role === 'open') return { label: 'open', security: [] };
  if (role === 'agent') return { label: 'viewer or agent', security: [{ operator: ['viewer'] }, ...AS_AGENT] };
  return { label: role, security: [{ operator: [role] }] };
}

export const SUBJECTS = Object.keys(BY_SUBJECT);

export const ROUTES = Object.entries(BY_SUBJECT).flatMap(([subject, operations]) =>
  Object.entries(operations).map(([key, operation]) => {
    const [method, url] = key.split(' ');
    const role = ROUTE_ROLES[key];
    const access = role === 'custom' ? operation.access : role && accessOf(role);
    if (!access) throw new Error(`${key} has no row in ROUTE_ROLES, or is "custom" there and has no access here.`);
    return { ...operation, key, method, path: url.replace(/:(\w+)/g, '{$1}'), subject, role, access };
  }),
);

const missing = Object.keys(ROUTE_ROLES).filter((key) => !ROUTES.some((route) => route.key === key));
if (missing.length > 0) throw new Error(`Describe ${missing.join(', ')} in scripts/reference/operations.`);
