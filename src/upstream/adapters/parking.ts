// Parking. A legacy server asks its question in the middle of a request, and waits. The middle of the gateway knows only
// the modern way: the request ends with `input_required`, and the client sends it again with the answers. So the server's
// request is left running here, under a random `requestState`. The retry takes it back and delivers the answers, and the
// tool is never started twice. A state serves once, for its own agent and server, and expires after `limits.inputTtl`.
import { randomUUID } from 'node:crypto';
import type { Limits } from '../../config/settings.js';
import { GatewayError, RETRY_SOON } from '../../protocol/errors.js';
import type { Clock } from '../../util/clock.js';
import type { Round } from './call.js';
import { STATE } from './outcomes.js';

export interface Parked {
  resume(round: Round): void;
  abandon(reason: string): void;
}

type Entry = { call: Parked; server: string; agent: string; cancelExpiry(): void };

/** The legacy calls that wait for a client's answers, on all servers. */
export class Parking {
  private readonly entries = new Map<string, Entry>();
  private readonly perAgent = new Map<string, number>();

  constructor(
    private readonly limits: () => Limits,
    private readonly clock: Clock,
  ) {}

  /** Returns the call's `requestState`, or why there is no room. */
  park(call: Parked, server: string, agent: string): string | GatewayError {
    const { parkedCalls, parkedCallsPerAgent, inputTtl } = this.limits();
    const held = this.perAgent.get(agent) ?? 0;
    if (held >= parkedCallsPerAgent) return full(server, `limits.parkedCallsPerAgent (${parkedCallsPerAgent})`);
    if (this.entries.size >= parkedCalls) return full(server, `limits.parkedCalls (${parkedCalls})`);
    const state = STATE.parked + randomUUID();
    const cancelExpiry = this.clock.after(inputTtl, () => this.take(state, server)?.abandon('No answer came in time.'));
    this.entries.set(state, { call, server, agent, cancelExpiry });
    this.perAgent.set(agent, held + 1);
    return state;
  }

  /** Each state gives its call once. */
  take(state: string, server: string, agent?: string): Parked | undefined {
    const entry = this.entries.get(state);
    if (entry?.server !== server || (agent !== undefined && entry.agent !== agent)) return undefined;
    this.entries.delete(state);
    entry.cancelExpiry();
    const held = (this.perAgent.get(entry.agent) ?? 1) - 1;
    if (held > 0) this.perAgent.set(entry.agent, held);
    else this.perAgent.delete(entry.agent);
    return entry.call;
  }
}

function full(server: string, limit: string): GatewayError {
  const message = `Server "${server}" asked a question, but ${limit} calls already wait for answers. Answer those first.`;
  return new GatewayError('overloaded', message, { data: { server }, headers: RETRY_SOON });
}
