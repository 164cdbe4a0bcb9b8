// `/sse`: the HTTP+SSE transport of 2024-11-05, for clients that speak no other.
//
// A GET opens a stream, whose first event names the address to post messages to. Every answer goes out on that stream,
// so the replica that holds it serves all of the client's messages. The address is sealed to the agent and names that
// replica; any other replica that gets a POST passes it on.

import { randomUUID } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { Caller } from '../../governance/caller.js';
import { CallContext } from '../../governance/context.js';
import { readSelection } from '../../governance/selection.js';
import { GatewayError } from '../../protocol/errors.js';
import { headerOf } from '../../protocol/headers.js';
import { sunsetDay } from '../../upstream/sse-sunset.js';
import type { Edge } from '../adapters/adapter.js';
import { decodeUtf8 } from '../parse-body.js';
import { DuplexClient } from './duplex.js';
import type { HttpResponder } from './http-responder.js';
import { readBody } from './read-body.js';
import type { Answer, Inbound } from './transport.js';

const PURPOSE = 'sse stream';
const TOPIC = 'sse.posted';

type Address = { replica: string; stream: string; workspace: string };

export class SseTransport {
  /** Bounded by the limit on streams. */
  private readonly clients = new Map<string, DuplexClient>();

  constructor(private readonly edge: Edge) {
    edge.store.bus.subscribe(TOPIC, (posted) => {
      const { stream, text } = posted as { stream: string; text: string };
      this.clients.get(stream)?.receive(text);
    });
  }

  serve(request: IncomingMessage, inbound: Inbound, responder: HttpResponder): Promise<Answer> {
    const { settings, clock } = this.edge;
    if (clock.now() >= settings.current.sseSunset) {
      const day = sunsetDay(settings.current);
      const message = `The old HTTP+SSE transport ended on ${day} (sseSunset). Connect to /mcp with Streamable HTTP.`;
      throw new GatewayError('mcp_transport_sunset', message);
    }
    const token = new URLSearchParams(request.url?.split('?')[1]).get('sessionId');
    if (request.method === 'POST' && token !== null) return this.post(request, inbound, token);
    if (request.method === 'GET' && responder.canStream) return this.stream(inbound, responder);
    // A client that speaks both transports tries a POST first, and falls back on this status.
    const message = 'Open /sse with GET, accepting text/event-stream. Streamable HTTP is served at /mcp.';
    throw new GatewayError('method_not_allowed', message, { headers: { allow: 'GET' } });
  }

  /** Resolves when the stream ends. */
  private async stream(
    { agent, endpoint, headers, correlationId }: Inbound,
    responder: HttpResponder,
  ): Promise<Answer> {
    const { identity, inFlight, store, settings } = this.edge;
    const call = new CallContext(new Caller(identity, agent, endpoint), correlationId, 'GET', {});
    const ticket = inFlight.enter({ kind: 'streams', call });
    const stream = randomUUID();
    const client = new DuplexClient(this.edge, {
      endpoint,
      overSse: true,
      headers: { 'user-agent': headerOf(headers, 'user-agent') },
      agent: () => call.caller.agent,
      write: (message) => responder.send(message),
    });
    this.clients.set(stream, client);
    const address: Address = { replica: store.bus.replica, stream, workspace: agent.workspace.name };
    const sessionId = store.keys.seal(PURPOSE, address, agent.id);
    const { publicUrl } = settings.current;
    const base = publicUrl ? new URL(publicUrl).pathname.replace(/\/$/, '') : '';
    responder.sendEndpoint(`${base}/sse?${new URLSearchParams({ sessionId })}`);

    responder.left.onCancel((reason) => call.cancellation.cancel(reason));
    const reason = await new Promise<string>((ended) => call.cancellation.onCancel(ended));
    // A drain ends streams first, but this one has yet to carry the answers of its calls.
    if (inFlight.draining && !responder.left.cancelled) await client.answered();
    this.clients.delete(stream);
    await client.close(reason);
    inFlight.leave(ticket);
    return { status: 200 };
  }

  private async post(request: IncomingMessage, { agent, headers, bytes }: Inbound, token: string): Promise<Answer> {
    const { store, settings } = this.edge;
    const { bus } = store;
    // Only `stream` seals under this purpose.
    const address = store.keys.open(PURPOSE, token, agent.id) as Address | undefined;
    if (address?.workspace !== agent.workspace.name) throw streamGone();
    if (readSelection(headers).contract !== 'unselected')
      throw new GatewayError('invalid_request', 'A POST to /sse cannot carry a verdict. Send selectors to /mcp.');
    const text = decodeUtf8(await readBody(request, settings.current.limits.requestBytes, bytes));

    const { replica, stream } = address;
    const client = this.clients.get(stream);
    if (client) client.receive(text);
    else if (replica !== bus.replica && (await bus.isAlive(replica))) await bus.send(replica, TOPIC, { stream, text });
    else throw streamGone();
    return { status: 202 };
  }
}

function streamGone(): GatewayError {
  return new GatewayError('session_not_found', 'This stream has ended or is not yours. Open /sse again.');
}
