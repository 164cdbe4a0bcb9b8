// Suites that need built gateways on one PostgreSQL database.
import { afterAll, beforeAll, describe } from 'vitest';
import { startGateway } from './gateway.js';
import { postgresAvailable, postgresTitle, startPostgres } from './postgres.js';

export const SECRET = 'the-secret-that-every-replica-shares';

/** `site.start(count, config)` starts replicas together. All are stopped after the suite, and then the database. */
export function withReplicas(suite) {
  describe.skipIf(!postgresAvailable)(`replicas on ${postgresTitle}`, () => {
    const started = [];
    const site = {
      postgres: undefined,
      start(count, config, env = {}) {
        const one = async () => {
          const settings = { database: site.postgres.url, ...config };
          const gateway = await startGateway(settings, { env: { ISTHMUS_SECRET: SECRET, ...env } });
          started.push(gateway);
          return gateway;
        };
        return Promise.all(Array.from({ length: count }, one));
      },
    };
    beforeAll(async () => {
      site.postgres = await startPostgres();
    });
    afterAll(async () => {
      await Promise.all(started.map((gateway) => gateway.stop()));
      await site.postgres?.stop();
    });
    suite(site);
  });
}
