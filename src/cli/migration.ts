import type { Command } from 'commander';
import type { ClientKind, ClientName, Migration, MigrationClient, MigrationProduct } from '../operator/api.js';
import { clientLabels, withNames } from '../operator/migration/labels.js';
import { withApi } from './access/api.js';
import { examples, type OperatorFlags, operatorCommand } from './options.js';
import { namesFor } from './people.js';
import { count, heading, line, show, table, time } from './print.js';

const CLIENTS_SHOWN = 30;
const KINDS: Record<ClientKind, string> = {
  decision: 'decision client',
  server_execution: 'server executor',
  unselected: 'unselected',
  control: 'control only',
};

export function migrationCommand(): Command {
  return operatorCommand('migration')
    .description('show who still uses which revision, and what to do next')
    .option('--since <time>', 'what was seen since then counts as active (default: 7d)')
    .option('--workspace <name>', 'only this workspace')
    .option('--all', 'list every client, however many, and those not seen in the period too')
    .addHelpText('after', examples('migration', 'migration --since 30d --json'))
    .action(async (flags: OperatorFlags & { since?: string; workspace?: string; all?: boolean }) => {
      const query = { since: flags.since, workspace: flags.workspace };
      await withApi(flags, { servers: 'all' }, async (api) => {
        const report = await api.get<Migration>('/admin/migration', query);
        const agents = report.clients.map(({ agent }) => agent);
        const nameOf = await namesFor(api, agents);
        show(flags, report, () => printReport(withNames(report, nameOf), flags.all));
      });
    });
}

function printReport(report: Migration, all = false): void {
  const { since, clients, products, servers, matrix, sunset, wouldBreak, next } = report;
  line(`Client products since ${time(since)}`, 'bold');
  if (products.length === 0) line('None was seen.');
  else
    table(
      ['PRODUCT', 'VERSION', 'STATUS', 'REVISIONS', 'AGENTS', 'LEFT', 'CALLS', 'MOVED IN'],
      products.map(productCells),
    );

  heading('Clients');
  const leftFirst = clients.toSorted((a, b) => Number(b.needsMove) - Number(a.needsMove));
  const shown = all ? leftFirst : leftFirst.filter(({ active }) => active).slice(0, CLIENTS_SHOWN);
  if (clients.length === 0) line('None has called yet.');
  if (shown.length > 0) {
    table(
      ['AGENT', 'CLIENT', 'KIND', 'REVISIONS', 'CALLS', 'LAST SEEN', 'STATUS', 'DEPRECATED', 'USER-AGENT'],
      shown.map(cellsOf),
    );
  }
  if (shown.length < clients.length) line(`--all lists ${count(clients.length - shown.length, 'more client')}.`, 'dim');

  heading('Servers');
  table(
    ['SERVER', 'TRANSPORT', 'REVISION', 'STATE', `DAYS TO SUNSET (${sunset.date.slice(0, 10)})`],
    servers.map(({ id, transport, revision, state, daysToSunset }) => [id, transport, revision, state, daysToSunset]),
  );

  if (matrix.length > 0) {
    heading(`Tool calls since ${time(since)}`);
    table(
      ['CLIENT REVISION', 'SERVER REVISION', 'CALLS'],
      matrix.map(({ clientRevision, upstreamRevision, calls }) => [
        clientRevision,
        upstreamRevision === 'none' ? '(not sent)' : upstreamRevision,
        calls,
      ]),
    );
  }

  heading('Who would break today');
  table(
    ['WITH', 'CLIENTS'],
    [
      ['selection: required', namesOf(wouldBreak.selectionRequired)],
      ...wouldBreak.minRevision.map((step) => [`minRevision: ${step.revision}`, namesOf(step.clients)]),
    ],
  );

  heading('Next');
  for (const [index, step] of next.entries()) line(`${index + 1}. ${step}`);
}

function productCells(group: MigrationProduct): (string | number | null)[] {
  const { product, version, status, revisions, agents, agentsLeft, calls, movedIn } = group;
  return [product, version, status, revisions.join(', '), agents, agentsLeft, calls, movedIn];
}

function cellsOf(client: MigrationClient): (string | number)[] {
  const revisions = client.revisions.map(({ revision, lastSeen }) =>
    lastSeen === client.lastSeen ? revision : `${revision} (until ${time(lastSeen)})`,
  );
  return [
    agentOf(client),
    client.client,
    KINDS[client.kind],
    revisions.join(', '),
    client.callsInPeriod,
    time(client.lastSeen),
    client.kind === 'decision' ? '' : client.status,
    client.deprecatedFeatures.join(', '),
    client.userAgents.join(', '),
  ];
}

function agentOf({ workspace, agent }: ClientName): string {
  return workspace === 'default' ? agent : `${workspace}/${agent}`;
}

function namesOf(clients: ClientName[]): string {
  return clientLabels(clients, agentOf).join(', ') || 'nobody';
}
