// Every route but `/mcp`: what operators, auditors and probes use.
import type { FastifyInstance } from 'fastify';
import type { Parts } from '../gateway/parts.js';
import { registerAudit } from './audit.js';
import { registerProbes } from './probes.js';
import { applyConventions } from './routes.js';

export interface Site {
  /** `publicUrl`, or else where the gateway listens. */
  baseUrl(): string;
  isDraining(): boolean;
}

export function registerOperatorRoutes(app: FastifyInstance, parts: Parts, site: Site): void {
  void app.register(async (scope) => {
    applyConventions(scope, parts);
    registerProbes(scope, parts, site.isDraining);
    registerAudit(scope, parts);
  });
}
