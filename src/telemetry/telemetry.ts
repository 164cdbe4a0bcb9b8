import type { Logger } from 'pino';
import type { GaugeName, LabelValue } from './metric-catalog.js';

export type { Logger };

export interface Telemetry {
  log: Logger;
  metrics: Metrics;
  /** Absent unless the OpenTelemetry variables name an endpoint. */
  tracer?: Tracer;
  alerts: Alerts;
  close(): Promise<void>;
}

/** No argument here may be text that a client chose. */
export interface Metrics {
  /** One request to `/mcp`. `revision` is a revision, `none` or `unsupported`. */
  countRequest(revision: string): void;
  countCall(call: MeasuredCall): void;
  /** Serves a gauge of the catalogue, which is read at each scrape. */
  gauge(name: GaugeName, read: () => Sample[] | Promise<Sample[]>): void;
  render(): Promise<{ contentType: string; body: string }>;
}

export type Sample = { labels: Record<string, string>; value: number };

export interface MeasuredCall {
  /** A configured server's id, or `none`. */
  server: string;
  release?: number;
  /** Whether it ended in an error of any kind. */
  failed?: boolean;
  clientRevision: string;
  /** `none` if no server was reached. */
  upstreamRevision: string;
  selector: LabelValue<'selector'>;
  verdict: LabelValue<'verdict'>;
  seconds: number;
}

export interface Tracer {
  /** Starts the server span of one MCP request, as a child of the caller's `traceparent`. */
  start(request: TracedRequest & { id: string; revision: string }): Span;
  /** Starts the client span of one round with a server. `url` is absent for stdio. */
  startClient(request: TracedRequest & { server: string; url?: string }): Span<{ revision?: string }>;
}

export type TracedRequest = { method: string; target?: string; traceparent?: string; tracestate?: string };

/** `errorType` is one of our codes, or `tool_error`. */
export type SpanFailure = { errorType?: string; rpcCode?: number };

export interface Span<Facts = { correlationId: string; agent: string; server?: string }> {
  /** What to send on in place of the parent's. */
  traceparent: string;
  end(facts: Facts & SpanFailure): void;
}

/** Each returns at once; delivery happens in the background, and its failure is only logged. */
export interface Alerts {
  /** Tells Slack, at the `response_url` of a button press, what came of it. */
  answerSlack(
    url: string | undefined,
    answer:
      | { correlationId: string; tool: string; agent: string; operator: string; decision: 'allow' | 'deny' }
      | { refusal: string },
  ): void;
  review(review: { correlationId: string; tool: string; agent: string; reasons: string[] }): void;
  quarantine(notice: { server: string; events: string[]; summary: string[] }): void;
  /** An edit of the settings was rejected, and the old ones stay in force. */
  settingsRejected(): void;
  /** Why this `X-Clavenar-Callback-URL` is not acceptable, or undefined if it is. */
  callbackProblem(url: string): string | undefined;
  callback(
    url: string,
    body: { correlation_id: string; decision: string; decider_note: string | null; decided_at: string },
  ): void;
}
