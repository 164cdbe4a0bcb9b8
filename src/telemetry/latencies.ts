// Written out by hand, because a prom-client histogram takes single observations only, never counts.
import { METRICS } from './metric-catalog.js';

const NAME = 'isthmus_call_duration_seconds';
const BOUNDS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, Infinity];

export class Latencies {
  private readonly byServer = new Map<string, { counts: Float64Array; sum: number }>();

  observe(server: string, seconds: number): void {
    let series = this.byServer.get(server);
    if (!series) {
      series = { counts: new Float64Array(BOUNDS.length), sum: 0 };
      this.byServer.set(server, series);
    }
    const bucket = BOUNDS.findIndex((bound) => seconds <= bound);
    series.counts[bucket] = (series.counts[bucket] ?? 0) + 1;
    series.sum += seconds;
  }

  /** In Prometheus's text format. */
  render(): string {
    const lines = [`# HELP ${NAME} ${METRICS[NAME].help}`, `# TYPE ${NAME} histogram`];
    for (const [server, { counts, sum }] of this.byServer) {
      const label = `server="${server.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;
      let total = 0;
      for (const [bucket, bound] of BOUNDS.entries()) {
        total += counts[bucket] ?? 0;
        lines.push(`${NAME}_bucket{${label},le="${bound === Infinity ? '+Inf' : bound}"} ${total}`);
      }
      lines.push(`${NAME}_sum{${label}} ${sum}`, `${NAME}_count{${label}} ${total}`);
    }
    return `${lines.join('\n')}\n`;
  }
}
