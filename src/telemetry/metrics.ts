// A call only adds to plain numbers here. prom-client, which hashes labels on every use, sees them at a scrape.
import { Counter, collectDefaultMetrics, Gauge, Registry } from 'prom-client';
import { REVISIONS } from '../protocol/revisions.js';
import { watchEventLoop } from './event-loop.js';
import { Latencies } from './latencies.js';
import { definitionOf } from './metric-catalog.js';
import type { Logger, MeasuredCall, Metrics } from './telemetry.js';

type CallCount = { call: MeasuredCall; value: number };

/** prom-client ends these in `_total`, which makes Prometheus's tools take them for counters. */
const MISNAMED_GAUGES = ['nodejs_active_handles', 'nodejs_active_requests', 'nodejs_active_resources'];

export function createMetrics(log: Logger): Metrics & { close(): void } {
  const registry = new Registry();
  const registers = [registry];
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 100 });
  for (const name of MISNAMED_GAUGES) addAlias(registry, `${name}_total`, `${name}_current`);

  const requests = new Map<string, number>([...REVISIONS, 'none', 'unsupported'].map((revision) => [revision, 0]));
  new Counter({
    ...definitionOf('mcp_requests_by_protocol_version_total'),
    registers,
    collect(): void {
      this.reset();
      for (const [revision, count] of requests) this.inc({ revision }, count);
    },
  });

  // Bounded by the configured servers and their releases, as every other label has a fixed set of values.
  const calls = new Map<string, CallCount>();
  new Counter({
    ...definitionOf('isthmus_calls_total'),
    registers,
    collect(): void {
      this.reset();
      for (const { call, value } of calls.values()) this.inc(labelsOf(call), value);
    },
  });
  new Counter({
    ...definitionOf('isthmus_release_calls_total'),
    registers,
    collect(): void {
      this.reset();
      for (const { call, value } of calls.values()) {
        const { server, release, verdict, failed } = call;
        if (release && verdict === 'allow') this.inc({ server, release, result: failed ? 'error' : 'ok' }, value);
      }
    },
  });

  const latencies = new Latencies();

  return {
    close: watchEventLoop(registry, log),
    countRequest(revision) {
      const label = requests.has(revision) ? revision : 'unsupported';
      requests.set(label, (requests.get(label) ?? 0) + 1);
    },
    countCall(call) {
      const key = `${call.clientRevision} ${call.upstreamRevision} ${call.selector} ${call.verdict} ${call.release} ${call.failed} ${call.server}`;
      const count = calls.get(key);
      if (count) count.value++;
      else calls.set(key, { call, value: 1 });
      latencies.observe(call.server, call.seconds);
    },
    gauge(name, read) {
      new Gauge({
        ...definitionOf(name),
        registers,
        async collect(): Promise<void> {
          try {
            const samples = await read();
            this.reset();
            for (const { labels, value } of samples) this.set(labels, value);
          } catch (err) {
            // The other metrics matter most when the store is down. A gap is truer than a stale value or a zero.
            this.reset();
            this.remove({});
            log.warn({ err }, `The gauge ${name} could not be read.`);
          }
        },
      });
    },
    async render() {
      return { contentType: registry.contentType, body: `${await registry.metrics()}\n${latencies.render()}` };
    },
  };
}

function addAlias(registry: Registry, original: string, name: string): void {
  const gauge = registry.getSingleMetric(original) as Gauge;
  new Gauge({
    name,
    help: `The same as ${original}, under a gauge's name.`,
    registers: [registry],
    async collect(): Promise<void> {
      this.set((await gauge.get()).values[0]?.value ?? 0);
    },
  });
}

function labelsOf({
  server,
  clientRevision,
  upstreamRevision,
  selector,
  verdict,
}: MeasuredCall): Record<string, string> {
  return { server, client_revision: clientRevision, upstream_revision: upstreamRevision, selector, verdict };
}
