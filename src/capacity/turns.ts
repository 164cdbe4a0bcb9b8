// Agents take turns on the event loop.
//
// A call needs several turns of the loop, and a turn lasts as long as all the work that is ready. So each agent may
// begin only a few requests in a turn. A busy agent's others wait, turns stay short, and a quiet agent is soon done.
import { GatewayError, RETRY_SOON } from '../protocol/errors.js';
import { FairQueue } from '../util/fair-queue.js';

/** Requests that an agent may begin in one turn. Alone it may have more, since larger groups of rows commit faster. */
const SHARE = { alone: 64, contended: 8 };
/** How long after another agent's last request an agent is alone again. */
const CONTENTION_MS = 10_000;
const MAX_WAITING = 10_000;

export class Turns {
  private readonly begun = new Map<string, number>();
  private readonly waiting = new FairQueue<() => void>();
  private lastAgent: string | undefined;
  private contendedUntil = 0;
  private share = SHARE.alone;

  /** A promise means that the request must wait for it. */
  take(agent: string): Promise<void> | undefined {
    if (agent !== this.lastAgent) {
      if (this.lastAgent !== undefined) this.contendedUntil = performance.now() + CONTENTION_MS;
      this.lastAgent = agent;
    }
    if (this.begin(agent)) return undefined;
    if (this.waiting.sizeOf(agent) < MAX_WAITING) return new Promise((go) => this.waiting.push(agent, go));
    const message = `This agent has ${MAX_WAITING} requests waiting. Try again in a second.`;
    throw new GatewayError('overloaded', message, { headers: RETRY_SOON, unsent: true });
  }

  private readonly begin = (agent: string): boolean => {
    const begun = this.begun.get(agent) ?? 0;
    if (begun >= this.share) return false;
    if (this.begun.size === 0) setImmediate(this.nextTurn);
    this.begun.set(agent, begun + 1);
    return true;
  };

  private readonly nextTurn = (): void => {
    this.begun.clear();
    this.share = performance.now() < this.contendedUntil ? SHARE.contended : SHARE.alone;
    for (let go = this.waiting.shift(this.begin); go; go = this.waiting.shift(this.begin)) go();
  };
}
