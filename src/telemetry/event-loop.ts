// Node's own figures are reset by each scrape, so a second scraper hides a stall from the first. A histogram keeps it.
import { Histogram, type Registry } from 'prom-client';
import { definitionOf } from './metric-catalog.js';
import type { Logger } from './telemetry.js';

const SAMPLE_EVERY_MS = 100;
const STALL_MS = 1000;

/** Measures how late a timer fires, and logs a stall, so that it is not blamed on a server or the database. */
export function watchEventLoop(registry: Registry, log: Logger): () => void {
  const delays = new Histogram({
    ...definitionOf('isthmus_event_loop_delay_seconds'),
    buckets: [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10],
    registers: [registry],
  });
  let sampledAt = performance.now();
  const timer = setInterval(() => {
    const now = performance.now();
    const delay = Math.max(0, now - sampledAt - SAMPLE_EVERY_MS);
    sampledAt = now;
    delays.observe(delay / 1000);
    if (delay < STALL_MS) return;
    log.info({ seconds: Math.round(delay) / 1000 }, 'The gateway stalled: it was busy, short of CPU or suspended.');
  }, SAMPLE_EVERY_MS).unref();
  return () => clearInterval(timer);
}
