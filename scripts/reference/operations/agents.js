import { ADD, QUERY, REASON, ROTATE } from '../../../src/operator/agents/index.js';
import { ONE_WORKSPACE, ok } from './shared.js';

const WHO = "An agent's name, or the mail address or id of someone who signs in by OAuth, percent-encoded.";
const EXPIRES = 'When the key stops working: a span of up to `3650d`, a date, a time with its zone, or `never`.';
const withReason = { validator: REASON, meanings: { reason: 'Why, for the ledger.' }, isOptional: true };

export const AGENTS = {
  'GET /admin/agents': {
    summary: 'List the agents, with the source, status and last use of each',
    query: { validator: QUERY, meanings: { workspace: ONE_WORKSPACE } },
    answers: ok('AgentView[]', 'The agents.'),
  },
  'POST /admin/agents': {
    summary: 'Add an agent, and get its key',
    body: {
      validator: ADD,
      meanings: {
        name: 'Its name in policy and the ledger. It cannot be `isthmus` or `anonymous`.',
        workspace: "Its workspace. The default is `default`, or the first of a limited operator's.",
        groups: 'Its groups, for policy.',
        toolset: 'The toolset to confine it to.',
        operator: 'The operator who is the same person, and so may not decide its calls.',
        expires: `${EXPIRES} The default is \`never\`.`,
        confirm: 'Must be true on a gateway that lets anyone call, since its first agent locks out anonymous callers.',
      },
    },
    answers: ok('AgentKey', 'The agent and its key.'),
    failures: { 409: 'The name is taken (`agent_exists`), or `confirm` is needed (`confirmation_required`).' },
  },
  'POST /admin/agents/:id/rotate': {
    summary: 'Give an agent a new key',
    pathParameter: 'The name of an agent that was added through this API, percent-encoded.',
    body: {
      validator: ROTATE,
      meanings: {
        expires: `${EXPIRES} The default is the same span or date as before.`,
        grace: 'How much longer the old key works, as a span of up to `30d`. By default it stops at once.',
      },
      isOptional: true,
    },
    answers: ok('AgentKey', 'The agent and its new key.'),
  },
  'POST /admin/agents/:id/revoke': {
    summary: 'Shut an agent or a person out',
    pathParameter: WHO,
    body: withReason,
    answers: ok('NamedAgent', 'Who was revoked.'),
  },
  'POST /admin/agents/:id/restore': {
    summary: 'Let someone who signs in by OAuth back in',
    pathParameter: "The person's mail address or id, percent-encoded.",
    body: withReason,
    answers: ok('NamedAgent', 'Who was restored.'),
  },
  'GET /admin/people': {
    summary: 'Get the names of the people who sign in by OAuth',
    answers: ok('PeopleNames', 'The names, by id.'),
  },
};
