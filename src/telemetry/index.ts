import type { LiveSettings } from '../config/settings.js';
import { createAlerts } from './alerts.js';
import { Courier } from './courier.js';
import { createLogger } from './logger.js';
import { createMetrics } from './metrics.js';
import type { Logger, Telemetry } from './telemetry.js';

export { createLogger };

export async function createTelemetry(settings: LiveSettings, options: { log?: Logger } = {}): Promise<Telemetry> {
  const log = options.log ?? createLogger(settings.current.logLevel);
  settings.onChange((next, previous) => {
    if (next.logLevel !== previous.logLevel) log.level = next.logLevel;
  });
  const courier = new Courier(log);
  return {
    log,
    metrics: createMetrics(log),
    alerts: createAlerts(settings, courier, log),
    async close() {
      await courier.close();
    },
  };
}
