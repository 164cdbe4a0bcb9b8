// Clavenar's review routes: operators list and decide, and an agent polls its own.
import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import type { Services } from '../gateway/services.js';
import { askerOf, operatorOf } from './access.js';
import type { ReviewList, ReviewView } from './api.js';
import { pageSize, read } from './input.js';
import { type ById, jsonOf } from './routes.js';

export const LIST = z.strictObject({
  status: z.enum(['parked', 'decided', 'all']).default('parked'),
  limit: pageSize(500).default(50),
  sort: z.enum(['oldest', 'newest']).optional(),
});
const DECISION = z.strictObject({ decision: z.enum(['allow', 'deny']), note: z.string().nullish() });

export function registerPending(app: FastifyInstance, services: Services): void {
  const { reviews } = services;

  app.get('/pending', async (request): Promise<ReviewList> => {
    const operator = await operatorOf(services, request);
    const { status, limit, sort = status === 'parked' ? 'oldest' : 'newest' } = read(LIST, request.query);
    return reviews.list(operator, { status, limit, sort });
  });

  app.get<ById>('/pending/:id', async (request): Promise<ReviewView> => {
    return reviews.get(request.params.id, await askerOf(services, request));
  });

  app.post<ById>('/pending/:id/decide', async (request): Promise<ReviewView> => {
    const operator = await operatorOf(services, request);
    const { decision, note } = read(DECISION, jsonOf(request.body, services));
    return reviews.decide(request.params.id, operator, decision, note ?? undefined);
  });
}
