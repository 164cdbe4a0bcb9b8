import { LIST as CLAVENAR_LIST } from '../../../src/operator/pending.js';
import { LIST } from '../../../src/operator/reviews.js';
import { PRESS } from '../../../src/operator/slack.js';
import { AS_AGENT, ok } from './shared.js';

const REVIEW_ID = "The review's id, which is the correlation id of the call that opened it.";
const LIMIT = 'The most reviews to give.';

export const REVIEWS = {
  'GET /pending': {
    summary: 'List reviews, with their arguments',
    description: 'A viewer does not get the arguments. Decided reviews are sorted by when each ended.',
    query: {
      validator: CLAVENAR_LIST,
      meanings: {
        status: 'Which reviews to give. A `parked` one waits for a decision.',
        limit: LIMIT,
        sort: 'Which come first. The default is `oldest` for `parked`, and otherwise `newest`.',
      },
    },
    answers: ok('ReviewList', 'The reviews.'),
  },
  'GET /pending/:id': {
    summary: 'Get one review',
    description: 'The agent that made the call may poll this route. It does not get the arguments.',
    pathParameter: REVIEW_ID,
    answers: ok('ReviewView', 'The review.'),
  },
  'POST /pending/:id/decide': {
    summary: 'Allow or deny a call that waits for review',
    description: 'An approval executes nothing. It releases one execution of the same call by the same agent.',
    pathParameter: REVIEW_ID,
    body: { published: 'hil-decision' },
    answers: ok('ReviewView', 'The review, as it now stands.'),
    failures: { 409: 'The review was already decided, or has expired: `pending_already_decided`.' },
  },
  'GET /admin/pending': {
    summary: 'Page through reviews, with a total and what a reviewer needs beside each',
    description:
      'Each review has a `preview` of its arguments, says whether its `approval` has been used, and names the servers ' +
      'that are `quarantined`.',
    query: {
      validator: LIST,
      meanings: {
        status: '`parked` gives those that wait, oldest first. `decided` gives the latest to end first.',
        limit: LIMIT,
        offset: 'How many reviews to skip.',
      },
    },
    answers: ok('ReviewQueue', 'One page of reviews.'),
  },
  'GET /admin/pending/:id': {
    summary: 'Get one review, with its outcome and history',
    description:
      "It has the arguments, the call's `outcome`, the last 20 `earlierDenials` of the same call, and the `next` " +
      'review that waits.',
    pathParameter: REVIEW_ID,
    answers: ok('ReviewDetail', 'The review.'),
  },
  'POST /admin/slack/actions': {
    summary: 'Take a press of the Approve or Deny button in a Slack alert',
    description:
      "Slack calls this route. It takes Slack's signature in place of a credential, with a timestamp within 5 minutes. " +
      'The press counts as that of the operator who has this `slackUserId`. Anyone else who presses is told so, and ' +
      'decides nothing. A press is acknowledged within a second, even if deciding takes longer. The ruling then ' +
      "replaces the alert, in a reply that goes only to the webhook's own host.",
    access: { label: "Slack's signature", security: [{ slack: [] }] },
    form: {
      fields: { payload: 'What was pressed, and by whom.' },
      json: {
        validator: PRESS,
        meanings: {
          type: 'The kind of interaction.',
          user: 'The Slack user who pressed.',
          actions: "The button. Its `value` is the review's id.",
          response_url: 'Where the reply goes.',
        },
      },
    },
    answers: { 200: { description: 'The press is acknowledged. The body is empty.' } },
    failures: { 400: 'The payload is not a press.', 404: '`alerts.slackSigningSecret` is not set.' },
  },
};

export const RECEIPTS = {
  'GET /jwks.json': {
    summary: 'Get the public keys that verify signed authorizations',
    answers: ok('KeySet', 'The keys.'),
  },
  'POST /execution-receipts': {
    summary: 'Report that a call was run under a signed authorization',
    description: 'It takes the credential of the agent that was authorized. A receipt may have up to 4 MiB.',
    access: { label: 'agent', security: AS_AGENT },
    body: { published: 'execution-receipt' },
    answers: {
      200: { type: 'RecordedReceipt', description: 'The same receipt was already recorded.' },
      201: { type: 'RecordedReceipt', description: 'The receipt is recorded.' },
    },
    failures: {
      403: 'The authorization or the signature is not good: `receipt_forged`.',
      409: 'The receipt differs from its authorization (`receipt_mismatch`), or that has another (`receipt_conflict`).',
    },
  },
};
