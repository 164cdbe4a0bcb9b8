import { LABELS, METRICS } from '../../src/telemetry/metric-catalog.js';
import { code, codes, table } from './markdown.js';

export function metricsBlocks() {
  const metrics = Object.entries(METRICS).map(([name, { type, labels, help }]) => [
    code(name),
    type,
    codes(labels),
    help,
  ]);
  const labels = Object.entries(LABELS).flatMap(([name, { meaning, values = {} }]) => [
    [code(name), '', meaning],
    ...Object.entries(values).map(([value, text]) => ['', code(value), text]),
  ]);
  return {
    metrics: table(['Metric', 'Type', 'Labels', 'Meaning'], metrics),
    labels: table(['Label', 'Value', 'Meaning'], labels),
  };
}
