import type { GaugeName } from '../telemetry/metric-catalog.js';
import type { Metrics, Sample } from '../telemetry/telemetry.js';
import type { ProcessBudget } from './process-budget.js';
import { memoryOf } from './process-memory.js';
import type { Upstream } from './upstream.js';

type Measure = (pids: number[]) => number | Promise<number | undefined>;

export function addProcessGauges(metrics: Metrics, releases: Map<string, Upstream>, budget: ProcessBudget): void {
  const gauge = (name: GaugeName, measure: Measure): void =>
    metrics.gauge(name, async () => {
      const stdio = [...releases.values()].filter(({ settings }) => settings.transport.type === 'stdio');
      const samples = [...new Set(stdio.map(({ settings }) => settings.id))].map(async (server): Promise<Sample[]> => {
        const value = await measure(stdio.flatMap((each) => (each.settings.id === server ? each.status().pids : [])));
        return value === undefined ? [] : [{ labels: { server }, value }];
      });
      return (await Promise.all(samples)).flat();
    });
  gauge('isthmus_server_processes', (pids) => pids.length);
  gauge('isthmus_server_memory_bytes', memoryOf);
  metrics.gauge('isthmus_process_limit', () => [{ labels: {}, value: budget.most }]);
}
