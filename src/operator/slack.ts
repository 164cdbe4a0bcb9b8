// The Approve and Deny buttons of a Slack alert. Slack's signature proves the request; the settings name the operator.
import { createHmac, timingSafeEqual } from 'node:crypto';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { z } from 'zod';
import type { Services } from '../gateway/services.js';
import { asGatewayError, GatewayError } from '../protocol/errors.js';
import { atMost } from '../upstream/waiting.js';
import { requireRole } from './access.js';
import { read } from './input.js';
import { ROUTE_ROLES } from './route-roles.js';
import { jsonOf } from './routes.js';

const MAX_AGE_SECONDS = 300;
/** Slack shows a press as failed unless it is acknowledged within 3 s. */
const ACKNOWLEDGE_MS = 1000;
const DECISIONS = { isthmus_approve: 'allow', isthmus_deny: 'deny' } as const;
export const PRESS = z.object({
  type: z.literal('block_actions'),
  user: z.object({ id: z.string() }),
  actions: z.tuple([z.object({ action_id: z.enum(['isthmus_approve', 'isthmus_deny']), value: z.string() })]),
  response_url: z.string().optional(),
});

export function registerSlack(app: FastifyInstance, services: Services): void {
  app.post('/admin/slack/actions', async (request, reply) => {
    const body = String(request.body ?? '');
    checkSignature(request, body, services.settings.current.alerts.slackSigningSecret);
    const press = read(PRESS, jsonOf(new URLSearchParams(body).get('payload'), services));
    // A slow decision goes on after the acknowledgement, since what came of it is posted to Slack separately.
    await atMost(services.clock, ACKNOWLEDGE_MS, decide(press, services));
    // Slack shows any other status as a broken app, and reads nothing from the body.
    return reply.send();
  });
}

async function decide(press: z.infer<typeof PRESS>, { identity, reviews, telemetry }: Services): Promise<void> {
  const { user, actions, response_url: url } = press;
  const [{ action_id: action, value: id }] = actions;
  try {
    const operator = identity.slackOperator(user.id);
    if (!operator) {
      throw new GatewayError('forbidden', `You are not an operator. To be one, you need slackUserId: ${user.id}.`);
    }
    requireRole(operator, ROUTE_ROLES['POST /pending/:id/decide']);
    const review = await reviews.decide(id, operator, DECISIONS[action], 'Decided in Slack.');
    const ruling = { correlationId: id, tool: review.tool_type, agent: review.agent_id, operator: operator.id };
    telemetry.alerts.answerSlack(url, { ...ruling, decision: DECISIONS[action] });
  } catch (err) {
    const { message, cause } = asGatewayError(err);
    if (cause) telemetry.log.error({ err: cause }, 'A decision from Slack failed.');
    telemetry.alerts.answerSlack(url, { refusal: message });
  }
}

function checkSignature({ headers }: FastifyRequest, body: string, secret: string | undefined): void {
  if (secret === undefined)
    throw new GatewayError('not_found', 'Slack buttons are off. Set alerts.slackSigningSecret.');
  const timestamp = headers['x-slack-request-timestamp'];
  const expected = Buffer.from(`v0=${createHmac('sha256', secret).update(`v0:${timestamp}:${body}`).digest('hex')}`);
  const given = Buffer.from(String(headers['x-slack-signature']));
  if (given.length !== expected.length || !timingSafeEqual(given, expected)) {
    throw new GatewayError('unauthenticated', "This is not Slack's signature. Check alerts.slackSigningSecret.");
  }
  if (!(Math.abs(Date.now() / 1000 - Number(timestamp)) <= MAX_AGE_SECONDS)) {
    throw new GatewayError('unauthenticated', "The timestamp is more than 5 minutes off. Check the gateway's clock.");
  }
}
