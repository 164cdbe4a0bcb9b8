import { LOGIN, LOGOUT, RELEASE } from '../../../src/operator/logins.js';
import { ok, SERVER_ID } from './shared.js';

const WHOSE = {
  agent: 'The agent whose login it is, for a server with `oauth.login: agent`.',
  next: "With `true`, it is about the server's candidate.",
};

export const LOGINS = {
  'GET /admin/servers/:id/logins': {
    summary: 'List the logins to a server',
    pathParameter: SERVER_ID,
    query: { validator: RELEASE, meanings: WHOSE },
    answers: ok('ServerLogins', "The logins in the operator's workspaces."),
  },
  'POST /admin/servers/:id/login': {
    summary: 'Start a login to a server',
    description:
      'The answer has a `link` to open in a browser. With client credentials the gateway logs in at once, and `link` is ' +
      'null.',
    pathParameter: SERVER_ID,
    body: {
      validator: LOGIN,
      meanings: { ...WHOSE, reset: 'With `true`, the scopes and the issuer of earlier logins are forgotten.' },
    },
    answers: ok('LoginStart', 'The link, if one is needed.'),
  },
  'GET /admin/login-links/:token': {
    summary: 'See whether a login link has been used',
    pathParameter: 'The `token` of a link that this operator asked for.',
    answers: ok('LoginLink', "The link's state."),
  },
  'POST /admin/servers/:id/logout': {
    summary: 'Remove a login to a server',
    pathParameter: SERVER_ID,
    body: { validator: LOGOUT, meanings: WHOSE },
    answers: ok('Logout', 'Whether there was a login.'),
  },
};
