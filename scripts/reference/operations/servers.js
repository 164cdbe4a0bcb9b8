import { QUERY as DIFF } from '../../../src/operator/callers.js';
import { APPROVAL, PERIOD, WITHDRAWAL } from '../../../src/operator/servers.js';
import { ok, SERVER_ID, since } from './shared.js';

const OVER_ALL = 'It takes an admin over every workspace that uses the server.';

/** A server's running release and its candidate have the same four routes. */
const releaseRoutes = (path, whose, failures) => ({
  [`POST ${path}/sync`]: {
    summary: `Repeat the handshake with ${whose}, and read its lists now`,
    description: 'A failure of the server is no failure of this route. It shows in `problems` and `health`.',
    pathParameter: SERVER_ID,
    answers: ok('Server', 'The server, after the sync.'),
    failures,
  },
  [`GET ${path}/diff`]: {
    summary: `Show how ${whose} differs from what was approved`,
    description:
      'The answer has a `summary`, and a `digest` with which to approve it. Each change has a `class` and `reasons`, and ' +
      'a breaking change names its `callers`. Differences that need no approval are in `settled`. Unlike other routes, ' +
      'this one ignores an unknown query parameter.',
    pathParameter: SERVER_ID,
    query: {
      validator: DIFF,
      meanings: {
        since: `How far back to look for callers. ${since('`7d`')}`,
        callers: '`false` skips the search for callers.',
      },
    },
    answers: ok('ServerDiff', 'The diff.'),
    failures,
  },
  [`POST ${path}/approve`]: {
    summary: `Approve the diff of ${whose}`,
    description: `${OVER_ALL} The answer's \`approval\` lists what was \`pinned\`, and what the server had \`withdrawn\` and so was not.`,
    pathParameter: SERVER_ID,
    body: { validator: APPROVAL, meanings: { digest: 'The `digest` of the diff that was reviewed.' } },
    answers: ok('ApprovedServer', 'The server, after the approval.'),
    failures: {
      ...failures,
      409: 'The server has changed since that diff (`approval_stale`), or nothing waits (`nothing_to_approve`).',
    },
  },
  [`POST ${path}/withdraw`]: {
    summary: `Withdraw the approval of ${whose}`,
    description: OVER_ALL,
    pathParameter: SERVER_ID,
    body: {
      validator: WITHDRAWAL,
      meanings: { release: 'The number of another release of the server, to withdraw that one.' },
    },
    answers: ok('Server', 'The server, after the withdrawal.'),
    failures,
  },
});

const NO_CANDIDATE = { 404: 'No server that the asker may see has this id, or the server has no candidate.' };

export const SERVERS = {
  'GET /admin/servers': {
    summary: 'List the servers, with their health, pin state, tools and problems',
    description:
      'Each also has its transport and revision, and its candidate as `next`. `processes`, `pids` and `memoryBytes` are ' +
      'those on the replica that answers.',
    answers: ok('Server[]', 'The servers.'),
  },
  'GET /admin/servers/:id': {
    summary: 'Get one server',
    pathParameter: SERVER_ID,
    answers: ok('Server', 'The server.'),
  },
  'GET /admin/outdated': {
    summary: "Compare each server's package or image with the newest in its registry",
    answers: ok('ServerVersions[]', 'One item for each server that runs a package or an image.'),
  },
  ...releaseRoutes('/admin/servers/:id', 'a server'),
  ...releaseRoutes('/admin/servers/:id/next', "a server's candidate", NO_CANDIDATE),
  'GET /admin/servers/:id/compare': {
    summary: "Compare a candidate's answers to shadow calls with the running release's",
    pathParameter: SERVER_ID,
    query: { validator: PERIOD, meanings: { since: since('`7d`') } },
    answers: ok('Comparison', 'The comparison, for each tool.'),
    failures: NO_CANDIDATE,
  },
};
