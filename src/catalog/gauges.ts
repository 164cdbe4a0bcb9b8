import { releasesOf } from '../config/releases.js';
import type { GaugeName } from '../telemetry/metric-catalog.js';
import { stateOf } from './report.js';
import type { CatalogServices } from './services.js';
import type { ServerCatalog } from './sync/server-catalog.js';

/** The gauges of each server's health and pins, and of its releases. */
export function registerGauges(
  { settings, telemetry }: CatalogServices,
  catalogOf: (release: string) => ServerCatalog,
): void {
  const gauge = (name: GaugeName, test: (catalog: ServerCatalog) => boolean): void =>
    telemetry.metrics.gauge(name, () =>
      [...settings.current.servers.keys()].map((server) => ({
        labels: { server },
        value: Number(test(catalogOf(server))),
      })),
    );
  gauge('mcp_server_quarantined', ({ pins }) => Boolean(pins.objection));
  gauge('mcp_server_up', ({ upstream, loginPerAgent }) => {
    const { health } = upstream.status();
    // A server to which no agent has logged in yet is no outage.
    return health === 'up' || (health === 'waiting' && loginPerAgent);
  });
  telemetry.metrics.gauge('isthmus_release_info', () =>
    [...releasesOf(settings.current)].map(([key, { id: server, candidate }]) => {
      const { pins, upstream } = catalogOf(key);
      const [release, role] = [String(pins.number ?? ''), candidate ? 'next' : 'running'];
      return { labels: { server, release, role, state: stateOf(pins), health: upstream.status().health }, value: 1 };
    }),
  );
}
