// What the demo's settings file would hold. Its keys are published, so it listens on loopback only.
import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import type { JsonObject } from '../../protocol/json.js';

export const AGENT_TOKEN = 'agent-token';
export const OPERATOR_TOKEN = 'op-token';

/** The agents that send the sample traffic, with their keys. */
export const SAMPLE_AGENTS = {
  'support-bot': randomUUID(),
  'payments-bot': randomUUID(),
  'nightly-report': randomUUID(),
  'old-script': randomUUID(),
};

export type DemoSettings = JsonObject & { mcpServers: JsonObject };

export function bundledServer(name: 'bank' | 'rates', ...flags: string[]): JsonObject {
  return { command: process.execPath, args: [fileURLToPath(new URL(`servers/${name}.js`, import.meta.url)), ...flags] };
}

export function demoSettings(): DemoSettings {
  const keys = { 'bearer-agent': AGENT_TOKEN, ...SAMPLE_AGENTS };
  return {
    mcpServers: {
      bank: { ...bundledServer('bank'), prefix: false, isolation: 'shared' },
      rates: bundledServer('rates'),
    },
    agents: Object.fromEntries(Object.entries(keys).map(([name, key]) => [name, { key }])),
    operators: { operator: { key: OPERATOR_TOKEN } },
    policy: {
      rules: [
        {
          name: 'review-wires',
          // A decision is judged under the name that its caller gave.
          tool: '*wire_transfer',
          action: 'review',
          reason: 'Review: Wire transfers require human approval before execution.',
        },
        {
          name: 'wire-limit',
          tool: '*wire_transfer',
          when: 'args.amount > 10000',
          action: 'deny',
          category: 'Privileged Action',
          reason: 'Agents may not wire more than 10,000.',
        },
      ],
    },
  };
}
