import { afterEach, describe, expect, it, vi } from 'vitest';
import { resolveSettings } from '../../src/config/index.js';
import { forTerminal } from '../../src/telemetry/logger.js';
import { receiver, telemetryWith } from './harness.js';

afterEach(() => vi.unstubAllEnvs());

describe('metrics', () => {
  it('start at zero, and add up across scrapes', async () => {
    const { metrics } = await telemetryWith();
    const call = {
      server: 'a"b',
      clientRevision: '2026-07-28',
      upstreamRevision: 'none',
      selector: 'decision',
      verdict: 'deny',
    } as const;
    metrics.countRequest('made up');
    metrics.countCall({ ...call, seconds: 0.5 });
    await metrics.render();
    metrics.countCall({ ...call, seconds: 1000 });
    expect((await metrics.render()).body.split('\n')).toEqual(
      expect.arrayContaining([
        'mcp_requests_by_protocol_version_total{revision="none"} 0',
        'mcp_requests_by_protocol_version_total{revision="2025-06-18"} 0',
        'mcp_requests_by_protocol_version_total{revision="unsupported"} 1',
        'isthmus_calls_total{server="a\\"b",client_revision="2026-07-28",upstream_revision="none",selector="decision",verdict="deny"} 2',
        'isthmus_call_duration_seconds_bucket{server="a\\"b",le="0.25"} 0',
        'isthmus_call_duration_seconds_bucket{server="a\\"b",le="0.5"} 1',
        'isthmus_call_duration_seconds_bucket{server="a\\"b",le="+Inf"} 2',
        'isthmus_call_duration_seconds_sum{server="a\\"b"} 1000.5',
        expect.stringMatching(/^nodejs_active_resources_total [1-9]/),
        expect.stringMatching(/^nodejs_active_resources_current [1-9]/),
        expect.stringMatching(/^process_resident_memory_bytes \d+/),
      ]),
    );
  });

  it('leave out only the gauge that cannot be read', async () => {
    const { metrics } = await telemetryWith();
    metrics.gauge('isthmus_blocks', () => Promise.reject(new Error('down')));
    metrics.gauge('mcp_server_up', () => [{ labels: { server: 'a' }, value: 1 }]);
    const { body } = await metrics.render();
    expect(body).toContain('mcp_server_up{server="a"} 1');
    expect(body).not.toMatch(/^isthmus_blocks/m);
  });
});

describe('logs', () => {
  it('cannot drive a terminal', () => {
    let shown = '';
    const text = 'a\u001b[2J\r\n\u009b\u202eb';
    const record = { level: 'warn', time: new Date().toISOString(), msg: text, [text]: [text] };
    forTerminal({ write: (line) => (shown += line) }, false).write(JSON.stringify(record));
    expect(shown).toMatch(/^\[[\d:]+\] WARN: a‹U\+001B›\[2J[^\p{C}]+\n$/u);
  });

  it('follow a reloaded level', async () => {
    const { log, live } = await telemetryWith();
    live.replace(resolveSettings({ logLevel: 'debug' }, { env: {} }));
    expect(log.level).toBe('debug');
  });
});

describe('traces', { timeout: 30_000 }, () => {
  const request = { method: 'tools/call', target: 'files__read', id: '7', revision: '2026-07-28' };
  const facts = { correlationId: 'c-1', agent: 'ci' };

  it('are off without an endpoint', async () => {
    for (const name of ['EXPORTER_OTLP_ENDPOINT', 'EXPORTER_OTLP_TRACES_ENDPOINT', 'TRACES_EXPORTER'])
      vi.stubEnv(`OTEL_${name}`, '');
    expect((await telemetryWith()).tracer).toBeUndefined();
  });

  it("continue the caller's trace, under the MCP conventions", async () => {
    const { url, posts } = await receiver();
    vi.stubEnv('OTEL_EXPORTER_OTLP_ENDPOINT', url);
    vi.stubEnv('OTEL_EXPORTER_OTLP_PROTOCOL', 'http/json');
    vi.stubEnv('OTEL_SERVICE_NAME', 'edge');
    const { tracer, close } = await telemetryWith();
    const [traceId, parentSpanId] = ['a'.repeat(32), 'b'.repeat(16)];
    const started = tracer?.start({ ...request, traceparent: `00-${traceId}-${parentSpanId}-01` });
    started?.end({ ...facts, rpcCode: -32602 });
    await close();

    const [{ resource, scopeSpans }] = JSON.parse(posts[0].body).resourceSpans;
    const [span] = scopeSpans[0].spans;
    const valuesOf = ({ attributes }) =>
      Object.fromEntries(attributes.map(({ key, value }) => [key, value.stringValue]));
    expect(valuesOf(resource)['service.name']).toBe('edge');
    expect(span).toMatchObject({ name: 'tools/call files__read', traceId, parentSpanId, kind: 2, status: { code: 2 } });
    expect(started?.traceparent).toBe(`00-${traceId}-${span.spanId}-01`);
    expect(valuesOf(span)).toEqual({
      'mcp.method.name': 'tools/call',
      'mcp.protocol.version': '2026-07-28',
      'jsonrpc.request.id': '7',
      'gen_ai.operation.name': 'execute_tool',
      'gen_ai.tool.name': 'files__read',
      'rpc.response.status_code': '-32602',
      'error.type': '-32602',
      'isthmus.correlation_id': 'c-1',
      'isthmus.agent': 'ci',
    });
  });

  it('go out as protobuf by default, and a refusal is logged', async () => {
    const { url, posts } = await receiver((response) => response.writeHead(400).end());
    vi.stubEnv('OTEL_EXPORTER_OTLP_ENDPOINT', url);
    const { tracer, close, logged } = await telemetryWith();
    tracer?.start({ ...request, traceparent: 'nonsense' }).end(facts);
    await close();
    expect(posts).toMatchObject([{ path: '/v1/traces', headers: { 'content-type': 'application/x-protobuf' } }]);
    expect(logged).toEqual([expect.stringContaining('Traces are not arriving')]);
  });
});
