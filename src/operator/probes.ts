// What a load balancer and Prometheus ask.
import type { FastifyInstance, FastifyRequest } from 'fastify';
import type { Settings } from '../config/settings.js';
import type { Services } from '../gateway/services.js';
import { operatorOf } from './access.js';
import type { Health, Readiness } from './api.js';

const LOOPBACK_ADDRESS = /^((::ffff:)?127\.|::1$)/;
const PROXY_HEADERS = ['forwarded', 'x-forwarded-for', 'x-real-ip'];

export function registerProbes(app: FastifyInstance, services: Services, isDraining: () => boolean): void {
  const { catalog, store, settings, telemetry } = services;
  let synced = false;
  void catalog.ready().then(() => {
    synced = true;
  });

  app.get('/health', async (): Promise<Health> => ({ status: 'ok' }));

  app.get('/readyz', async (_, reply): Promise<Readiness> => {
    const checks = { store: await store.database.healthy(), accepting: !isDraining(), servers: synced };
    const isReady = Object.values(checks).every(Boolean);
    reply.code(isReady ? 200 : 503);
    return { status: isReady ? 'ready' : 'not_ready', checks };
  });

  app.get('/metrics', async (request, reply) => {
    if (!isLocal(request, settings.current)) await operatorOf(services, request);
    const { contentType, body } = await telemetry.metrics.render();
    return reply.type(contentType).send(body);
  });
}

/** A proxy on the same machine connects from loopback too, but names the public host or says whom it forwards. */
function isLocal({ ip, hostname, headers }: FastifyRequest, { publicUrl }: Settings): boolean {
  const isPublicName = publicUrl !== undefined && hostname.toLowerCase() === new URL(publicUrl).hostname;
  return LOOPBACK_ADDRESS.test(ip) && !isPublicName && !PROXY_HEADERS.some((name) => name in headers);
}
