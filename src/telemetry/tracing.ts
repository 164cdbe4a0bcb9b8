// Spans under OpenTelemetry's conventions for MCP. Loaded only when an OTLP endpoint is set.
import { type Attributes, defaultTextMapGetter, ROOT_CONTEXT, SpanKind, SpanStatusCode } from '@opentelemetry/api';
import { W3CTraceContextPropagator } from '@opentelemetry/core';
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { withoutBrackets } from '../config/addresses.js';
import { ERRORS } from '../protocol/errors.js';
import { createSpanExporter } from './span-exporter.js';
import type { Logger, Span, SpanFailure, TracedRequest, Tracer } from './telemetry.js';

/** Names, ids and URIs are the caller's text, and spans wait in a queue. */
const MAX_TEXT = 256;

export function startTracing(log: Logger): { tracer: Tracer; close(): Promise<void> } {
  const provider = new BasicTracerProvider({
    resource: defaultResource()
      .merge(resourceFromAttributes({ 'service.name': 'isthmus' }))
      .merge(detectResources({ detectors: [envDetector] })),
    spanLimits: { attributeValueLengthLimit: MAX_TEXT },
    spanProcessors: [new BatchSpanProcessor(createSpanExporter(log))],
  });
  const spans = provider.getTracer('isthmus');
  const propagator = new W3CTraceContextPropagator();

  /** `describe` gives the attributes that are known only at the end. */
  function begin<Facts>(
    kind: SpanKind,
    request: TracedRequest,
    more: Attributes,
    describe: (facts: Facts) => Attributes,
  ): Span<Facts> {
    const { method, target, traceparent, tracestate } = request;
    const isNamed = target !== undefined && (method === 'tools/call' || method === 'prompts/get');
    const span = spans.startSpan(
      (isNamed ? `${method} ${target}` : method).slice(0, MAX_TEXT),
      { kind, attributes: { 'mcp.method.name': method, ...targetAttributes(method, target), ...more } },
      propagator.extract(ROOT_CONTEXT, { traceparent, tracestate }, defaultTextMapGetter),
    );
    const { traceId, spanId, traceFlags } = span.spanContext();
    return {
      traceparent: `00-${traceId}-${spanId}-${traceFlags.toString(16).padStart(2, '0')}`,
      end(facts) {
        const failure = failureAttributes(facts);
        span.setAttributes({ ...describe(facts), ...failure });
        if (failure['error.type']) span.setStatus({ code: SpanStatusCode.ERROR });
        span.end();
      },
    };
  }

  const tracer: Tracer = {
    start(request) {
      const attributes = { 'mcp.protocol.version': request.revision, 'jsonrpc.request.id': request.id };
      return begin(SpanKind.SERVER, request, attributes, ({ correlationId, agent, server }) => ({
        'isthmus.correlation_id': correlationId,
        'isthmus.agent': agent,
        'isthmus.server': server,
      }));
    },
    startClient(request) {
      const attributes = { 'isthmus.server': request.server, ...networkAttributes(request.url) };
      return begin(SpanKind.CLIENT, request, attributes, ({ revision }) => ({ 'mcp.protocol.version': revision }));
    },
  };
  // A last export that fails has been logged by the exporter, and is no reason to fail a shutdown.
  return { tracer, close: () => provider.shutdown().catch(() => undefined) };
}

function targetAttributes(method: string, target: string | undefined): Attributes {
  if (method === 'tools/call') return { 'gen_ai.operation.name': 'execute_tool', 'gen_ai.tool.name': target };
  if (method === 'prompts/get') return { 'gen_ai.prompt.name': target };
  return method.startsWith('resources/') ? { 'mcp.resource.uri': target } : {};
}

/** The conventions make the JSON-RPC code the error's type wherever there is one. */
function failureAttributes({ errorType, rpcCode }: SpanFailure): Attributes {
  const code = rpcCode?.toString();
  const ours = errorType !== undefined && Object.hasOwn(ERRORS, errorType) ? errorType : undefined;
  return { 'error.type': code ?? errorType, 'rpc.response.status_code': code, 'isthmus.error_code': ours };
}

/** Only the host and port, as the rest of a URL may hold a key. */
function networkAttributes(url: string | undefined): Attributes {
  if (url === undefined) return { 'network.transport': 'pipe' };
  if (!URL.canParse(url)) return {};
  const { hostname, port, protocol } = new URL(url);
  return {
    'network.transport': 'tcp',
    'network.protocol.name': 'http',
    'server.address': withoutBrackets(hostname),
    'server.port': Number(port || (protocol === 'https:' ? 443 : 80)),
  };
}
