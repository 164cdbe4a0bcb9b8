// The routes that a browser navigates to.
import { ok } from './shared.js';

const page = (description) => ({ text: ['text/html'], description });
const redirect = (description) => ({ redirects: true, description });

const LINK_TOKEN = 'The token of a login link.';
const BACK_TO = 'The token of the login link to go back to. Without it, the browser goes to `/connect`.';
const MOVED = redirect("The request came under another of the gateway's names, and is sent to its own address.");
const DEAD_LINK = { 404: 'The link is not valid.', 410: 'The link has expired, or has been used.' };
const FROM_ISSUER = {
  code: 'The authorization code.',
  state: 'What the gateway sent to the issuer.',
  iss: "The issuer's name.",
  error: "The issuer's error, in place of a code.",
};

/** Each goes by the visit's cookie, and shows a visitor who has none how to sign in. */
const connect = ({ failures, ...operation }) => ({
  access: { label: 'cookie', security: [{ visit: [] }, {}] },
  isPage: true,
  failures: { ...failures, default: 'A page that says what went wrong.' },
  ...operation,
});
const posted = ({ failures, ...operation }) =>
  connect({
    description: "The form is taken only from the origin of `publicUrl`, or else of the gateway's own address.",
    failures: { 403: 'The form came from another origin, or the visitor may not do this.', ...failures },
    ...operation,
  });
const onAccount = {
  form: { fields: { server: 'The id of a server with `oauth.login: agent`.' } },
  failures: { 404: 'The visitor may use no such server.' },
};

export const CONNECT_PAGES = {
  'GET /connect': connect({
    summary: "Show a person's servers and accounts",
    answers: { 200: page('The accounts, or the form to sign in.'), 303: MOVED },
  }),
  'POST /connect/sign-in': posted({
    summary: 'Begin a visit with a key',
    form: { fields: { key: "An agent's or an operator's key.", link: BACK_TO } },
    answers: { 303: redirect('The cookie is set.') },
  }),
  'POST /connect/sign-out': posted({
    summary: 'End the visit',
    form: { fields: { link: BACK_TO }, isOptional: true },
    answers: { 303: redirect('The visit is over.') },
  }),
  'POST /connect/login': posted({
    summary: 'Connect an account',
    ...onAccount,
    answers: { 303: redirect("The browser goes to the server's issuer, or to `/connect` if it has not signed in.") },
  }),
  'POST /connect/logout': posted({
    summary: 'Disconnect an account',
    ...onAccount,
    answers: { 303: redirect('The browser goes back to `/connect`.') },
  }),
  'GET /connect/link/:token': connect({
    summary: 'Show the page of a login link',
    pathParameter: LINK_TOKEN,
    answers: { 200: page('What the link connects, or the form to sign in.'), 303: MOVED },
    failures: { 403: 'The link is for someone else.', ...DEAD_LINK },
  }),
  'POST /connect/link/:token': posted({
    summary: 'Follow a login link',
    pathParameter: LINK_TOKEN,
    answers: { 200: page('The form to sign in.'), 303: redirect("The browser goes to the server's issuer.") },
    failures: DEAD_LINK,
  }),
  'GET /connect/callback': connect({
    summary: "Take the browser back from a server's issuer",
    query: { fields: FROM_ISSUER },
    answers: {
      200: page('The login that a link began is made.'),
      303: redirect('The login is made, and the browser goes back to `/connect`.'),
    },
    failures: {
      403: 'The login was begun in another browser.',
      409: "The server's settings changed during the login.",
      410: 'The login is already over, or took too long.',
    },
  }),
};

const FOR_CONNECT = page('A sign-in for the connect pages failed.');

export const CONSOLE = {
  'GET /': { summary: 'Send a browser to the console', answers: { 302: redirect('The browser goes to `console/`.') } },
  'GET /console': {
    summary: "Get the console's page, which holds no data",
    answers: { 200: page('The page, at `/console/`.'), 302: redirect('The path lacks its final slash.') },
    failures: { 404: 'The console is not built.' },
  },
  'GET /console/assets/:name': {
    summary: "Get one of the console's files",
    pathParameter: "The file's name.",
    answers: { 200: { text: ['text/javascript', 'text/css', 'image/svg+xml'], description: 'The file.' } },
  },
  'GET /admin/whoami': {
    summary: "Get the operator's name, role and workspaces",
    answers: ok('Whoami', 'The operator.'),
  },
  'GET /admin/status': {
    summary: "Get the blocks in force, and each gateway's rejected edit of the settings",
    answers: ok('Status', 'The status.'),
  },
  'GET /admin/sign-in': {
    summary: 'See whether operators can sign in through the OAuth issuer',
    answers: ok('SignInOptions', 'The ways to sign in.'),
  },
  'GET /admin/sign-in/start': {
    summary: 'Send a browser to the issuer to sign in',
    description:
      'It uses PKCE, and asks for the scopes `openid` and `oauth.scopes`, with the audience as `resource` if that is a URL.',
    query: {
      fields: {
        connect:
          "If present, the sign-in is for the connect pages, and ends there. It is a login link's token, or empty.",
      },
    },
    answers: { 302: redirect('The browser goes to the issuer, or to `/console/#error=…`.'), 403: FOR_CONNECT },
  },
  'GET /admin/sign-in/callback': {
    summary: 'Take the browser back from the issuer',
    description: 'The gateway keeps no session. When the access token runs out, the operator signs in again.',
    query: { fields: FROM_ISSUER },
    answers: {
      302: redirect('The browser goes to `/console/#token=…`, to `/console/#error=…`, or to the connect pages.'),
      403: FOR_CONNECT,
    },
  },
};
