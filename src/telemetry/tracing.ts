// Spans under OpenTelemetry's conventions for MCP. Loaded only when an OTLP endpoint is set.
import { type Attributes, defaultTextMapGetter, ROOT_CONTEXT, SpanKind, SpanStatusCode } from '@opentelemetry/api';
import { ExportResultCode, W3CTraceContextPropagator } from '@opentelemetry/core';
import { OTLPTraceExporter as JsonExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { OTLPTraceExporter as ProtobufExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider, BatchSpanProcessor, type SpanExporter } from '@opentelemetry/sdk-trace-base';
import type { Logger, Tracer } from './telemetry.js';

/** Names, ids and URIs are the caller's text, and spans wait in a queue. */
const MAX_TEXT = 256;

export function startTracing(log: Logger): { tracer: Tracer; close(): Promise<void> } {
  const provider = new BasicTracerProvider({
    resource: defaultResource()
      .merge(resourceFromAttributes({ 'service.name': 'isthmus' }))
      .merge(detectResources({ detectors: [envDetector] })),
    spanLimits: { attributeValueLengthLimit: MAX_TEXT },
    spanProcessors: [new BatchSpanProcessor(createExporter(log))],
  });
  const spans = provider.getTracer('isthmus');
  const propagator = new W3CTraceContextPropagator();

  const tracer: Tracer = {
    start({ method, target, id, revision, traceparent, tracestate }) {
      const isNamed = target !== undefined && (method === 'tools/call' || method === 'prompts/get');
      const attributes = {
        'mcp.method.name': method,
        'mcp.protocol.version': revision,
        'jsonrpc.request.id': id,
        ...targetAttributes(method, target),
      };
      const span = spans.startSpan(
        (isNamed ? `${method} ${target}` : method).slice(0, MAX_TEXT),
        { kind: SpanKind.SERVER, attributes },
        propagator.extract(ROOT_CONTEXT, { traceparent, tracestate }, defaultTextMapGetter),
      );
      const { traceId, spanId, traceFlags } = span.spanContext();
      return {
        traceparent: `00-${traceId}-${spanId}-${traceFlags.toString(16).padStart(2, '0')}`,
        end({ correlationId, agent, server, errorType, rpcCode }) {
          const code = rpcCode?.toString();
          const error = errorType ?? code;
          span.setAttributes({
            'isthmus.correlation_id': correlationId,
            'isthmus.agent': agent,
            'isthmus.server': server,
            'rpc.response.status_code': code,
            'error.type': error,
          });
          if (error) span.setStatus({ code: SpanStatusCode.ERROR });
          span.end();
        },
      };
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

/** Warns when exports start to fail, as the SDK by itself drops spans in silence. */
function createExporter(log: Logger): SpanExporter {
  const protocol = process.env.OTEL_EXPORTER_OTLP_TRACES_PROTOCOL || process.env.OTEL_EXPORTER_OTLP_PROTOCOL;
  if (protocol && !protocol.startsWith('http/')) {
    log.warn(`Traces go out as http/protobuf, not ${protocol}. Name the collector's HTTP port, usually 4318.`);
  }
  const exporter = protocol === 'http/json' ? new JsonExporter() : new ProtobufExporter();
  let wasFailing = false;
  return {
    export: (batch, done) =>
      exporter.export(batch, (result) => {
        const isFailing = result.code === ExportResultCode.FAILED;
        if (isFailing && !wasFailing)
          log.warn('Traces are not arriving. Check OTEL_EXPORTER_OTLP_ENDPOINT and the collector.');
        wasFailing = isFailing;
        done(result);
      }),
    shutdown: () => exporter.shutdown(),
  };
}
