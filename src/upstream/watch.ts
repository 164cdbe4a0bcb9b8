import type { Notification } from '../protocol/messages.js';
import type { Clock } from '../util/clock.js';
import type { Subscriber } from './adapters/subscriptions.js';
import { backoff, STEADY_MS } from './waiting.js';

/** One listener's subscription, taken out again whenever it breaks, until it is ended. */
export class Watch implements Subscriber {
  private leave: (() => void) | undefined;
  private cancelRetry: (() => void) | undefined;
  private failures = 0;
  private joinedAt = 0;
  private ended = false;

  constructor(
    private readonly clock: Clock,
    private readonly join: (subscriber: Subscriber) => Promise<() => void>,
    private readonly listener: (notification: Notification) => void,
  ) {}

  async start(): Promise<void> {
    this.leave = await this.join(this);
    this.joinedAt = this.clock.now();
    if (this.ended) this.leave();
  }

  notify(notification: Notification): void {
    if (!this.ended) this.listener(notification);
  }

  broken(): void {
    if (this.ended || this.cancelRetry) return;
    if (this.leave && this.clock.now() - this.joinedAt > STEADY_MS) this.failures = 0;
    this.leave = undefined;
    this.cancelRetry = this.clock.after(backoff(this.failures++), () => {
      this.cancelRetry = undefined;
      this.start().catch(() => this.broken());
    });
  }

  end(): void {
    this.ended = true;
    this.cancelRetry?.();
    this.leave?.();
  }
}
