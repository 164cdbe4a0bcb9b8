import type { Parts } from '../gateway/parts.js';
import type { RequestId } from '../protocol/messages.js';
import type { Edge } from './adapter.js';
import { Asking } from './asking.js';
import { Flights } from './flights.js';
import { CANCEL_TOPIC } from './front-door.js';
import { Sessions } from './sessions.js';

export function openEdge(parts: Parts): Edge {
  const flights = new Flights(parts.settings);
  const sessions = new Sessions(parts, (agent, session) => {
    flights.cancel(session, undefined, 'The client ended its session.');
    parts.router.disconnect(agent, session);
  });
  parts.store.bus.subscribe(CANCEL_TOPIC, (payload) => {
    const { session, id, reason } = payload as { session: string; id: RequestId; reason: string };
    flights.cancel(session, id, reason);
  });
  return { ...parts, flights, sessions, asking: new Asking(parts) };
}
