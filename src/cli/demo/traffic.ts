// Sample traffic, so that every page of the console has something to show. All of it is real calls through /mcp.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Gateway } from '../../index.js';
import { MODERN, NEWEST_LEGACY } from '../../protocol/revisions.js';
import { line } from '../print.js';
import { post, SampleClient } from './client.js';
import { bundledServer, type DemoSettings, OPERATOR_TOKEN, SAMPLE_AGENTS } from './settings.js';

const FIRST_CALLS = 60;
const LATER_CALLS = 900;
const PAUSE_MS = 1000;

type Demo = { gateway: Gateway; url: string; config: DemoSettings; signal: AbortSignal };

export async function sendTraffic(demo: Demo): Promise<void> {
  const { url, signal } = demo;
  const client = (agent: keyof typeof SAMPLE_AGENTS, name: string, revision?: string): SampleClient =>
    new SampleClient(url, SAMPLE_AGENTS[agent], name, revision);
  const payments = client('payments-bot', 'payments-service', MODERN);
  const support = client('support-bot', 'help-desk', NEWEST_LEGACY);
  const nightly = client('nightly-report', 'report-runner', '2025-06-18');
  const script = client('old-script', 'curl');
  await support.initialize();
  await nightly.initialize({ roots: {} });

  const turns = [payments, support, payments, nightly, support, payments, script];
  const everydayCall = (turn: number): Promise<unknown> => {
    const caller = turns[turn % turns.length] as SampleClient;
    const idempotencyId = caller === payments ? randomUUID() : undefined;
    if (turn % 3 === 0) return caller.call('balance', {}, idempotencyId);
    return caller.call('rates__convert', { amount: 10 + turn, from: 'USD', to: 'EUR' }, idempotencyId);
  };

  for (let turn = 0; turn < FIRST_CALLS; turn++) await everydayCall(turn);
  await transfers(payments, url);
  await quarantine(demo, support);
  line('Sample traffic has begun: four clients, two transfers to review, and a third server, "vendor", in quarantine.');
  for (let turn = FIRST_CALLS; turn < FIRST_CALLS + LATER_CALLS; turn++) {
    await sleep(PAUSE_MS, undefined, { signal });
    await everydayCall(turn);
  }
}

/** One is approved and runs, one is denied by policy, and two wait. */
async function transfers(payments: SampleClient, url: string): Promise<void> {
  const wire = (to: string, amount: number, id = randomUUID()): Promise<string | null> =>
    payments.call('wire_transfer', { to, amount }, id);
  const id = randomUUID();
  const review = await wire('acct-204', 480, id);
  const operator = { authorization: `Bearer ${OPERATOR_TOKEN}` };
  await post(`${url}/pending/${review}/decide`, operator, { decision: 'allow', note: 'Matches the invoice.' });
  await wire('acct-204', 480, id);
  await wire('acct-977', 50_000);
  await wire('acct-311', 2_400);
  await wire('acct-562', 9_900);
}

/** A server of its own is added and then upgraded, so that the two in the printed commands keep working. */
async function quarantine({ gateway, config }: Demo, caller: SampleClient): Promise<void> {
  for (const flags of [[], ['--upgraded']]) {
    config.mcpServers.vendor = bundledServer('rates', ...flags);
    await gateway.reload();
    await caller.call('vendor__convert', { amount: 75, from: 'GBP', to: 'JPY' });
  }
}
