import { ok } from './shared.js';

export const PROBES = {
  'GET /health': { summary: 'Answer 200 while the process is alive', answers: ok('Health', 'The process answers.') },
  'GET /readyz': {
    summary: 'Answer 200 while the gateway is ready for calls, and otherwise 503',
    description:
      "It is not ready until every server's first sync has ended or timed out, while the database cannot be written, " +
      'and during shutdown.',
    answers: { ...ok('Readiness', 'It is ready.'), 503: { type: 'Readiness', description: 'It is not ready.' } },
  },
  'GET /metrics': {
    summary: "Get the metrics, in Prometheus's text format",
    description:
      'A request from loopback needs no credential, unless it names the host of `publicUrl` or has a forwarding header ' +
      "of a proxy. Any other request takes an operator's credential.",
    access: { label: 'viewer, or open on loopback', security: [{ operator: ['viewer'] }, {}] },
    answers: { 200: { text: ['text/plain'], description: 'The metrics.' } },
  },
};
