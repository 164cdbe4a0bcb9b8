// Every metric of the gateway's own, and what its labels hold. docs/reference/metrics.md is generated from this file.
import { REVISIONS } from '../protocol/revisions.js';

/** `values` lists them all, each with its meaning, where they are a fixed set. */
type Label = { meaning: string; values?: Record<string, string> };

export const LABELS = {
  server: { meaning: "A server's id in the settings, or `none` for a call that was matched to no server." },
  revision: {
    meaning:
      `The revision of MCP that a request names: ${REVISIONS.join(', ')}, \`none\` if it names none, or ` +
      '`unsupported` for any other.',
  },
  client_revision: { meaning: 'The revision of MCP that the client spoke.' },
  upstream_revision: { meaning: 'The revision of MCP that the server spoke, or `none` if no server was reached.' },
  selector: {
    meaning: 'Which Clavenar contract the caller chose with its request headers.',
    values: {
      unselected: 'None. This is an ordinary MCP call.',
      server_execution: 'The caller asked the gateway to run the call at most once.',
      decision: 'The caller asked only for a verdict, and runs the tool itself.',
    },
  },
  verdict: {
    meaning: 'What the gateway did with the call.',
    values: {
      allow: 'It let the call through, whether or not the server then succeeded.',
      deny: 'It refused the call, for example because of a rule, a scan, a block or a quarantine.',
      review: 'It told the caller that the call waits for a reviewer.',
      limited: 'The caller was over its rate limit or budget.',
      replay: 'It answered with the kept result of an earlier call.',
      invalid: "The tool's name or arguments were wrong, or the client's revision is retired.",
      error: 'Something else kept it from letting the call through.',
    },
  },
  release: { meaning: 'The number of a release, which is one version of a server. Each server counts from 1.' },
  result: {
    meaning: 'How an allowed call ended.',
    values: { ok: 'Without an error.', error: 'In an error of any kind, including a result with `isError`.' },
  },
  role: {
    meaning: 'What a release is used for.',
    values: { running: "It takes the server's calls.", next: "It is the candidate under the server's `next` key." },
  },
  state: {
    meaning:
      'For a release, its pin state as `isthmus servers list` shows it, such as `approved` or `quarantined`. For a ' +
      'link between replicas, `open` or `failed`.',
  },
  health: { meaning: "A release's health as `isthmus servers list` shows it, such as `up` or `down`." },
  place: {
    meaning: 'Where the bytes are held.',
    values: { memory: "In the gateway's memory.", disk: 'In temporary files.' },
  },
} as const satisfies Record<string, Label>;

type Metric = { type: 'counter' | 'gauge' | 'histogram'; labels: readonly (keyof typeof LABELS)[]; help: string };

export const METRICS = {
  mcp_requests_by_protocol_version_total: {
    type: 'counter',
    labels: ['revision'],
    help: 'Requests from MCP clients, by the revision that they name. Every series is present from zero.',
  },
  isthmus_calls_total: {
    type: 'counter',
    labels: ['server', 'client_revision', 'upstream_revision', 'selector', 'verdict'],
    help: 'Tool calls, including those that the gateway refused.',
  },
  isthmus_call_duration_seconds: {
    type: 'histogram',
    labels: ['server'],
    help: 'How long tool calls took. The buckets run from 1 ms to 5 minutes.',
  },
  isthmus_pending_reviews: { type: 'gauge', labels: [], help: 'Calls that wait for a reviewer.' },
  isthmus_blocks: {
    type: 'gauge',
    labels: [],
    help: "Blocks in force. A block is an operator's order to stop a tool, an agent or a server.",
  },
  mcp_server_up: {
    type: 'gauge',
    labels: ['server'],
    help: "1 while the server answers, or while it only waits for agents' own logins. Otherwise 0.",
  },
  mcp_server_quarantined: {
    type: 'gauge',
    labels: ['server'],
    help: "1 while the server's calls are refused because it has changed and is not yet approved. Otherwise 0.",
  },
  isthmus_release_info: {
    type: 'gauge',
    labels: ['server', 'release', 'role', 'state', 'health'],
    help: 'One series for each release in the settings, with its role, state and health. The value is always 1.',
  },
  isthmus_release_calls_total: {
    type: 'counter',
    labels: ['server', 'release', 'result'],
    help: 'Allowed tool calls, by the release that took them and by whether they ended in an error.',
  },
  isthmus_server_processes: { type: 'gauge', labels: ['server'], help: 'Running processes of a stdio server.' },
  isthmus_process_limit: {
    type: 'gauge',
    labels: [],
    help: 'How many processes all stdio servers together may have. It is the value of `limits.processes`.',
  },
  isthmus_server_memory_bytes: {
    type: 'gauge',
    labels: ['server'],
    help: "Resident memory of a stdio server's processes and their children.",
  },
  isthmus_bytes_in_flight: {
    type: 'gauge',
    labels: ['place'],
    help: 'Bytes that the gateway holds for requests, results, and answers that a client has not read yet.',
  },
  isthmus_settings_rejected: {
    type: 'gauge',
    labels: [],
    help: '1 while the latest edit of the settings is rejected and older settings stay in force. Otherwise 0.',
  },
  isthmus_event_loop_delay_seconds: {
    type: 'histogram',
    labels: [],
    help:
      'How long ready work waited for the main thread, sampled ten times a second. A wait of a second or more is ' +
      'also logged.',
  },
  isthmus_replica_links: {
    type: 'gauge',
    labels: ['state'],
    help: 'The living replicas that this one has dialed for direct calls. Present only when `advertiseUrl` is set.',
  },
} as const satisfies Record<string, Metric>;

export type MetricName = keyof typeof METRICS;
export type GaugeName = {
  [Name in MetricName]: (typeof METRICS)[Name]['type'] extends 'gauge' ? Name : never;
}[MetricName];
export type LabelValue<Name extends 'selector' | 'verdict'> = keyof (typeof LABELS)[Name]['values'];

/** A metric, as prom-client's constructors take it. */
export function definitionOf(name: MetricName): { name: string; help: string; labelNames: readonly string[] } {
  const { help, labels } = METRICS[name];
  return { name, help, labelNames: labels };
}
