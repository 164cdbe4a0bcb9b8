// Reviews with what a reviewer needs beside them. Clavenar's routes, in `pending.ts`, keep to their contract.

import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import type { Services } from '../gateway/services.js';
import type { Operator } from '../governance/identity/identity.js';
import type { ReviewState } from '../governance/reviews/service.js';
import { asString, type JsonObject, stringifyJson } from '../protocol/json.js';
import { clipped } from '../util/summary.js';
import { operatorOf } from './access.js';
import type { ReviewDetail, ReviewQueue, ReviewSummary } from './api.js';
import { pageSize, read, wholeNumber } from './input.js';
import type { ById } from './routes.js';

export const LIST = z.strictObject({
  status: z.enum(['parked', 'decided']).default('parked'),
  limit: pageSize(500).default(50),
  offset: wholeNumber.default(0),
});
const MAX_PREVIEW = 240;
const MAX_PREVIEWED_VALUE = 60;

export function registerReviews(app: FastifyInstance, services: Services): void {
  const { reviews, ledger } = services;

  app.get('/admin/pending', async (request): Promise<ReviewQueue> => {
    const operator = await operatorOf(services, request);
    const { status, limit, offset } = read(LIST, request.query);
    const sort = status === 'parked' ? 'oldest' : 'newest';
    const states = await reviews.states(operator, { status, limit, offset, sort });
    const total = await reviews.count(operator, status);
    return { total, reviews: states.map((state) => summaryOf(services, operator, state)) };
  });

  app.get<ById>('/admin/pending/:id', async (request): Promise<ReviewDetail> => {
    const operator = await operatorOf(services, request);
    const { id } = request.params;
    const { state, earlierDenials, next } = await reviews.inspect(id, operator);
    const [ending] = await ledger.query({ correlationId: id, event: 'upstream.outcome', order: 'newest', limit: 1 });
    const outcome = asString(ending?.policy_decision.outcome) ?? null;
    return { ...summaryOf(services, operator, state), arguments: state.view.arguments, outcome, earlierDenials, next };
  });
}

function summaryOf({ catalog, settings }: Services, operator: Operator, state: ReviewState): ReviewSummary {
  const { view, activity, approval, isDenialUnheard } = state;
  const { arguments: args, ...rest } = view;
  const uses = activity.uses.map(({ name, server }) => ({ tool: name, server: server ?? null }));
  const isQuarantined = (server: string): boolean =>
    settings.current.servers.has(server) &&
    catalog.objection(catalog.releaseFor(server, { ...activity, apps: true })) !== undefined;
  const mayYetRun = view.status === 'pending' || approval === 'unused';
  return {
    ...rest,
    preview: args ? previewOf(args) : null,
    uses,
    approval,
    isDenialUnheard,
    isOwn: operator.agents.includes(view.agent_id),
    quarantined: mayYetRun ? [...new Set(uses.flatMap(({ server }) => server ?? []))].filter(isQuarantined) : [],
  };
}

/** Each value is cut short by itself, so that one long value does not hide what tells two calls apart. */
function previewOf(args: JsonObject): string {
  const members = Object.entries(args).slice(0, MAX_PREVIEW);
  const texts = members.map(([name, value]) => `${name}: ${clipped(stringifyJson(value), MAX_PREVIEWED_VALUE)}`);
  return clipped(texts.join(', '), MAX_PREVIEW);
}
