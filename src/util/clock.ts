export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** The time that deadlines and periodic work follow. A test gives the gateway its own, and moves it on. */
export interface Clock {
  /** Epoch milliseconds. */
  now(): number;
  /** Runs `job` once, and returns the way to cancel that. The wait does not keep the process alive. */
  after(ms: number, job: () => void): () => void;
  /** Runs `job` again and again, and returns the way to stop. */
  every(ms: number, job: () => void): () => void;
}

/** A timer that is set for longer fires at once. */
const LONGEST_TIMER = 2 ** 31 - 1;

export const SYSTEM_CLOCK: Clock = {
  now: () => Date.now(),
  after(ms, job) {
    const timer = setTimeout(job, Math.min(ms, LONGEST_TIMER)).unref();
    return () => clearTimeout(timer);
  },
  every(ms, job) {
    const timer = setInterval(job, ms).unref();
    return () => clearInterval(timer);
  },
};
