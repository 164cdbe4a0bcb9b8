// A server on the old HTTP+SSE transport: each use is logged and recorded until `sseSunset`, and refused from then on.
import type { LiveSettings, Settings } from '../config/settings.js';
import type { Logger } from '../telemetry/telemetry.js';
import type { Clock } from '../util/clock.js';
import type { Connection } from './adapters/connection.js';
import { failure } from './failures.js';
import type { Peer, UpstreamEvent } from './upstream.js';

type Services = { settings: LiveSettings; clock: Clock; log: Logger; record(event: UpstreamEvent): void };

export function sunsetDay({ sseSunset }: Settings): string {
  return new Date(sseSunset).toISOString().slice(0, 10);
}

export function refuseAfterSunset({ settings: { current }, clock }: Services, server: string): void {
  if (clock.now() < current.sseSunset) return;
  const ended = `uses the old HTTP+SSE transport, which ended on ${sunsetDay(current)} (sseSunset).`;
  throw failure('mcp_transport_sunset', server, `${ended} Move it to Streamable HTTP.`, true);
}

/** Does nothing on any other transport. Throws after the sunset. */
export function noteOldTransport(services: Services, { channel }: Connection, peer: Peer, method: string): void {
  if (channel.transport.kind !== 'sse') return;
  const { server } = channel;
  refuseAfterSunset(services, server);
  const lastDay = sunsetDay(services.settings.current);
  const reasoning = `Server "${server}" uses the old HTTP+SSE transport, which ends on ${lastDay}.`;
  services.log.warn({ server }, `${reasoning} Move it to Streamable HTTP.`);
  services.record({ event: 'MCP_TRANSPORT_DEPRECATED', server, peer, method, reasoning });
}
