import type { Clock } from '../util/clock.js';

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 15_000;
/** A connection, stream or subscription that has lasted this long starts its backoff over. */
export const STEADY_MS = 10_000;

/** The pause before another try, after `failures` in a row. */
export function backoff(failures: number): number {
  return Math.min(FIRST_RETRY_MS * 2 ** failures, LONGEST_RETRY_MS);
}

/** Waits for `promise`, but no longer than `ms`. */
export function atMost<T>(clock: Clock, ms: number, promise: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const cancel = clock.after(ms, () => resolve(undefined));
    promise.finally(cancel).then(resolve, reject);
  });
}
