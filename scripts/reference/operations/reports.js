import { DEFAULT_FOUND } from '../../../src/governance/own-tools.js';
import { REPORT as MIGRATION_REPORT, TRAFFIC } from '../../../src/operator/migration/index.js';
import { PERIOD, QUESTION } from '../../../src/operator/policy.js';
import { REPORT, SEARCH } from '../../../src/operator/tools/index.js';
import { ONE_WORKSPACE, ok, since } from './shared.js';

const WHO = {
  agent: 'Answers as this agent sees the tools.',
  workspace: ONE_WORKSPACE,
  toolset: "Answers as the tools are at this toolset's address.",
};
const UNKNOWN = { 404: 'The settings have no such workspace or toolset.' };
const LAG =
  'Counts reach the database every 2 seconds. So the answer may lack the last calls on other replicas, and a gateway ' +
  'that is killed loses that much.';

export const TOOLS = {
  'GET /admin/tools': {
    summary: 'Show the estimated tokens and the calls of each tool, server and toolset',
    description:
      '`used` has the tools that ran, as a toolset. With `agent` or `toolset`, `sees` describes the list that this agent ' +
      'gets at that address.',
    query: { validator: REPORT, meanings: { ...WHO, since: since('`7d`') } },
    answers: ok('ToolReport', 'The report.'),
    failures: UNKNOWN,
  },
  'GET /admin/tools/search': {
    summary: "Show what a model's search for tools would find",
    description: 'Nothing is recorded, and the query is not scanned.',
    query: {
      validator: SEARCH,
      meanings: {
        ...WHO,
        query: 'What the tool should do.',
        limit: `The most tools to give. The default is ${DEFAULT_FOUND}.`,
      },
    },
    answers: ok('FoundTools', 'The definitions that were found.'),
    failures: UNKNOWN,
  },
};

export const POLICY = {
  'GET /admin/policy': {
    summary: "Show each workspace's mode, defaults and rules, and how often each rule matched",
    description: `The answer also has the warnings about the settings. ${LAG}`,
    query: { validator: PERIOD, meanings: { since: since('`7d`') } },
    answers: ok('PolicyInForce', 'The policy in force.'),
  },
  'POST /admin/policy/test': {
    summary: 'Get the verdict and the matching rules for a call, without making it',
    description:
      'No call is sent or recorded, and scans and limits are not applied. `blocked` is present if a block would refuse ' +
      'the call.',
    body: {
      validator: QUESTION,
      meanings: {
        kind: 'What `tool` names. The default is a tool.',
        tool: 'The name of the tool, prompt or resource.',
        arguments: "The call's arguments.",
        agent: 'Who calls. It need not exist. The default is `anonymous`.',
        workspace: 'The workspace of an agent that is not in the settings.',
        groups: 'The groups of an agent that is not in the settings.',
        revision: "The client's revision of MCP. The default is the newest.",
      },
    },
    answers: ok('PolicyAnswer', 'The action, and every rule that matches.'),
    failures: { 404: 'The settings have no such workspace.' },
  },
};

export const MIGRATION = {
  'GET /admin/migration': {
    summary: 'Show who uses which revision of MCP, and what to do next',
    description: `A client counts as active if it was seen after \`since\`. ${LAG}`,
    query: { validator: MIGRATION_REPORT, meanings: { since: since('`7d`'), workspace: ONE_WORKSPACE } },
    answers: ok('Migration', 'The report.'),
  },
  'GET /admin/traffic': {
    summary: "Count tool calls over time, by the client's and the server's revision",
    description: LAG,
    query: {
      validator: TRAFFIC,
      meanings: {
        since: since('an hour for `minute`, and a week for `hour`'),
        workspace: ONE_WORKSPACE,
        span: 'The time that one point covers. Minutes are kept for 2 days, and hours for 90 days.',
      },
    },
    answers: ok('Traffic', 'The counts.'),
  },
};
