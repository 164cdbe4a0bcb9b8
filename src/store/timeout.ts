// Waits that count only the time in which this process could have heard an answer.
//
// After a stall of the event loop, timers fire before sockets are read. A plain timeout would then fail a statement
// whose answer had long arrived. So a wait is counted in ticks, and a stall of any length is one tick.

/** How long a statement may wait for the database. */
export const STATEMENT_TIMEOUT_MS = 5000;
const TICK_MS = 250;

export class NoAnswer extends Error {
  constructor() {
    super('timeout expired with no answer from the database');
  }
}

export class Timeout {
  isOver = false;
  private ticks = 0;
  private readonly startedAt = performance.now();
  private readonly timer: NodeJS.Timeout;

  constructor(ms: number, onOver?: (error: NoAnswer) => void) {
    this.timer = setInterval(() => {
      if (++this.ticks * TICK_MS < ms) return;
      this.isOver = true;
      this.end();
      onOver?.(new NoAnswer());
    }, TICK_MS).unref();
  }

  /** For how much of the wait the event loop did not turn. */
  get stalledMs(): number {
    return Math.max(0, performance.now() - this.startedAt - (this.ticks + 1) * TICK_MS);
  }

  end(): void {
    clearInterval(this.timer);
  }
}

/** Rejects with `NoAnswer`. By default it waits a little longer than the server, whose own refusal says more. */
export function withTimeout<Result>(answer: Promise<Result>, ms = STATEMENT_TIMEOUT_MS + 500): Promise<Result> {
  return new Promise((resolve, reject) => {
    const timeout = new Timeout(ms, reject);
    answer.then(resolve, reject).finally(() => timeout.end());
  });
}
