import type { GatewayError } from '../../protocol/errors.js';
import { type Headers, headerOf } from '../../protocol/headers.js';
import type { JsonObject } from '../../protocol/json.js';
import { isModern, type Revision } from '../../protocol/revisions.js';
import { bodyOf } from '../../protocol/wire.js';
import { InFlightMap } from '../../util/in-flight-map.js';
import { cutOff, malformed, RejectedRequest } from '../failures.js';
import { mayBeSessionStatus, refusesPing } from '../forgotten-session.js';
import { atMost, backoff, STEADY_MS } from '../waiting.js';
import { deliver } from './decode.js';
import { readRefusal } from './http-refusal.js';
import { type Cursor, type Endpoint, HttpResponse, submit } from './http-response.js';
import type { Receiver, Transport } from './transport.js';

/** How long an answered stream gets to end by itself, which keeps its socket for the next request. */
const LINGER_MS = 1000;
/** Some servers send the headers of a stream only with its first event. */
const STREAM_HEADERS_MS = 1000;
const DELETE_MS = 1000;
const RESUME_ATTEMPTS = 3;
const SHORTEST_RETRY_MS = 20;
const LONGEST_RETRY_MS = 300_000;

/** A response that may be continued by further ones. */
type Stream = Cursor & { response?: HttpResponse; cancelTimer?: () => void; failures: number };

export class StreamableHttp implements Transport {
  readonly kind = 'streamable-http';
  revision: Revision | undefined;
  private session: string | undefined;
  private readonly requests = new InFlightMap<Stream>();
  private readonly standalone: Stream = { failures: 0 };

  constructor(
    private readonly endpoint: Endpoint,
    private readonly receiver: Receiver,
  ) {}

  get sessionless(): boolean {
    return this.session === undefined;
  }

  request(id: number, envelope: JsonObject, extra?: Record<string, string>): void {
    const stream: Stream = { failures: 0 };
    this.requests.set(id, stream);
    const headers = this.postHeaders(extra);
    stream.response = new HttpResponse(
      this.endpoint,
      { method: 'POST', headers, body: bodyOf(envelope) },
      {
        cursor: stream,
        hold: this.receiver.holdOf(id),
        started: envelope.method === 'initialize' ? this.keepSession : undefined,
        event: (data, type) => type === 'message' && deliver(data, this.receiver, this.endpoint, id),
        ended: (response, error) => this.posted(id, stream, response, error),
      },
    );
  }

  post(envelope: JsonObject): Promise<boolean> {
    return submit(this.endpoint, { method: 'POST', headers: this.postHeaders(), body: bodyOf(envelope) });
  }

  release(id: number, answered: boolean): void {
    const stream = this.requests.take(id);
    if (!stream) return;
    if (answered && stream.response) stream.cancelTimer = this.endpoint.clock.after(LINGER_MS, () => stop(stream));
    else stop(stream);
  }

  async listen(): Promise<void> {
    await atMost(this.endpoint.clock, STREAM_HEADERS_MS, new Promise<void>((opened) => this.openStream(opened)));
  }

  async close(): Promise<void> {
    for (const stream of [this.standalone, ...this.requests]) stop(stream);
    this.requests.clear();
    if (this.session) await submit(this.endpoint, { method: 'DELETE', headers: this.headers({}) }, DELETE_MS);
  }

  private readonly keepSession = (_: HttpResponse, headers: Headers): void => {
    this.session = headerOf(headers, 'mcp-session-id');
  };

  private postHeaders(more?: Record<string, string>): Record<string, string> {
    return this.headers({
      'content-type': 'application/json',
      accept: 'application/json, text/event-stream',
      ...more,
    });
  }

  private headers(headers: Record<string, string>): Record<string, string> {
    if (this.revision) headers['mcp-protocol-version'] = this.revision;
    if (this.session) headers['mcp-session-id'] = this.session;
    return headers;
  }

  private posted(id: number, stream: Stream, response: HttpResponse, error?: GatewayError): void {
    const { server } = this.endpoint;
    stream.response = undefined;
    if (response.streaming) {
      this.streamEnded(id, stream, error);
      return;
    }
    if (error) {
      this.receiver.failed(id, error);
      return;
    }
    if (response.ok) {
      void deliver(response.body(), this.receiver, this.endpoint, id);
      // A server may accept a request here and answer it on its standalone stream.
      if (!this.requests.get(id) || (response.status === 202 && this.standalone.response)) return;
      this.receiver.failed(id, malformed(server, `HTTP ${response.status} with no answer in it`));
      return;
    }
    const sent = { id, revision: this.revision, session: this.session };
    const refusal = readRefusal(this.endpoint.client, sent, response);
    const passOn = (): void => {
      if (refusal instanceof Error) this.receiver.failed(id, refusal);
      else void this.receiver.message(refusal, id);
    };
    const isExplained = refusal instanceof RejectedRequest && refusal.details.remedy !== undefined;
    const mayBeSession = mayBeSessionStatus(response.status, this.endpoint.login?.isInUse() ?? false);
    if (!this.session || !this.revision || isExplained || !mayBeSession) {
      passOn();
      return;
    }
    void refusesPing(this, id).then((isForgotten) => {
      if (isForgotten && refusal instanceof RejectedRequest && refusal.unsent) refusal.details.remedy = 'resend';
      else if (isForgotten) this.receiver.lost();
      passOn();
    });
  }

  /** A legacy stream that ends unanswered is taken up after its last event. The request is never posted again. */
  private streamEnded(id: number, stream: Stream, error?: GatewayError): void {
    stream.cancelTimer?.();
    stream.response = undefined;
    if (!this.requests.get(id)) return;
    if (error?.code === 'result_too_large') {
      this.receiver.failed(id, error);
      return;
    }
    if (!stream.lastEventId || isModern(this.revision) || stream.failures >= RESUME_ATTEMPTS) {
      this.receiver.failed(id, cutOff(this.endpoint.server, 'its stream ended'));
      return;
    }
    const ended = (response: HttpResponse, cause?: GatewayError): void => {
      if (response.streaming) stream.failures = 0;
      else stream.failures += isFinal(response) ? RESUME_ATTEMPTS : 1;
      this.streamEnded(id, stream, cause);
    };
    // Not the clock, whose waits let a command exit: no socket is open meanwhile.
    const timer = setTimeout(() => this.get(stream, id, ended), pauseOf(stream));
    stream.cancelTimer = () => clearTimeout(timer);
  }

  /** `opened` is given on the first try alone, where a refusal means that the server has no such stream. */
  private openStream(opened?: () => void): void {
    const stream = this.standalone;
    const since = this.endpoint.clock.now();
    const started = (response: HttpResponse): void => {
      if (opened) opened();
      else if (response.streaming) this.receiver.interrupted();
    };
    const ended = (response: HttpResponse, error?: GatewayError): void => {
      stream.response = undefined;
      opened?.();
      if (opened && (isFinal(response) || response.status === 501)) return;
      if (isFinal(response) || error instanceof RejectedRequest) {
        this.receiver.lost();
        return;
      }
      stream.failures = this.endpoint.clock.now() - since > STEADY_MS ? 0 : stream.failures + 1;
      stream.cancelTimer = this.endpoint.clock.after(pauseOf(stream), () => this.openStream());
    };
    this.get(stream, undefined, ended, started);
  }

  private get(
    stream: Stream,
    carrier: number | undefined,
    ended: (response: HttpResponse, error?: GatewayError) => void,
    started?: (response: HttpResponse) => void,
  ): void {
    const headers = this.headers({ accept: 'text/event-stream' });
    if (stream.lastEventId) headers['last-event-id'] = stream.lastEventId;
    const event = (data: string, type: string): unknown =>
      type === 'message' && deliver(data, this.receiver, this.endpoint, carrier);
    stream.response = new HttpResponse(
      this.endpoint,
      { method: 'GET', headers },
      {
        cursor: stream,
        hold: carrier === undefined ? undefined : this.receiver.holdOf(carrier),
        started,
        event,
        ended,
      },
    );
  }
}

function stop(stream: Stream): void {
  stream.cancelTimer?.();
  stream.response?.abort();
}

/** Whether asking for this stream again would be refused again. */
function isFinal({ status, streaming }: HttpResponse): boolean {
  return !streaming && status > 0 && status < 500 && status !== 409 && status !== 429;
}

function pauseOf({ retry, failures }: Stream): number {
  return Math.min(Math.max(retry ?? backoff(failures), SHORTEST_RETRY_MS), LONGEST_RETRY_MS);
}
