import { Command, InvalidArgumentError } from 'commander';
import type { Server, Withdrawal } from '../operator/api.js';
import { shellWord } from '../util/shell.js';
import { withApi } from './access/api.js';
import { compare } from './compare.js';
import { EXIT } from './exit.js';
import { loginCommand } from './login.js';
import { loginsCommand, logoutCommand } from './logins.js';
import { examples, type OperatorFlags, operatorCommand } from './options.js';
import { outdatedCommand } from './outdated.js';
import { heading, line, show, table } from './print.js';
import { approve, diff, type ReleaseFlags, serverPath } from './quarantine.js';
import { printStderr, serverProblems, toolCount } from './server-report.js';

const APPROVE_NOTES = `
"isthmus servers diff" prints the changes with their digest, and remembers the
digest under reviewed/ in your data folder, for that --url or folder. This
command approves that diff, and is refused if the server has changed since.
Use --digest for a diff that was reviewed elsewhere, such as through another
replica's address.

With no digest at all, it prints the present diff and asks on a terminal. In a
script it approves that diff without asking.`;

export function serversCommand(): Command {
  const onServer = (name: string, description: string, ...usage: string[]): Command =>
    operatorCommand(name)
      .description(description)
      .argument('<id>', "the server's id in mcpServers")
      .option('--next', "work on the server's candidate release")
      .addHelpText('after', examples(`servers ${name} crm`, ...usage));
  return new Command('servers')
    .description("see the servers, and review a quarantined one's changes")
    .addHelpText('after', examples('servers list', 'servers sync crm', 'servers diff crm', 'servers approve crm'))
    .addCommand(
      operatorCommand('list')
        .description("show each server's state, revision, tools and processes")
        .addHelpText('after', examples('servers list --url http://127.0.0.1:8088'))
        .action(list),
    )
    .addCommand(onServer('sync', "repeat the server's handshake and read all its lists again").action(sync))
    .addCommand(
      onServer('diff', 'show what has changed since the server was approved, and which agents that breaks')
        .option('--since <time>', 'name the agents that called since this date or span (default: 7d)')
        .action(diff),
    )
    .addCommand(
      onServer('approve', 'approve the changes that diff showed', 'servers approve crm --digest DIGEST')
        .option('--digest <digest>', 'the digest of the diff that was reviewed (default: the one last shown to you)')
        .addHelpText('after', APPROVE_NOTES)
        .action(approve),
    )
    .addCommand(
      operatorCommand('compare')
        .description("compare the candidate's answers to shadow calls with the running release's")
        .argument('<id>', "the server's id in mcpServers")
        .option('--since <time>', 'only calls since then (default: 7d)')
        .addHelpText('after', examples('servers compare crm --since 1h'))
        .action(compare),
    )
    .addCommand(
      onServer('withdraw', 'withdraw the approval of a release', 'servers withdraw crm --release 2')
        .option('--release <number>', 'the release with this number, even if it is no longer in the settings', numberOf)
        .action(withdraw),
    )
    .addCommand(outdatedCommand())
    .addCommand(loginCommand())
    .addCommand(loginsCommand())
    .addCommand(logoutCommand());
}

async function list(flags: OperatorFlags): Promise<void> {
  const servers = await withApi(flags, { servers: 'all' }, (api) => api.get<Server[]>('/admin/servers'));
  show(flags, servers, printServers);
}

async function sync(id: string, flags: ReleaseFlags): Promise<void> {
  const server = await withApi(flags, { servers: [id] }, (api) => api.post<Server>(`${serverPath(id, flags)}/sync`));
  show(flags, server, () => printServers([server]));
  // A quarantine is a finding, and no failure.
  const { problem, state } = (flags.next && server.next) || server;
  if (problem && state !== 'quarantined') process.exitCode = EXIT.failed;
}

async function withdraw(id: string, flags: ReleaseFlags & Withdrawal): Promise<void> {
  const body: Withdrawal = { release: flags.release };
  const path = `${serverPath(id, flags)}/withdraw`;
  const server = await withApi(flags, { servers: [id] }, (api) => api.post<Server>(path, body));
  const release = flags.release ?? (flags.next ? server.next : server)?.release;
  show(flags, server, () => line(`Release ${release} of ${id} takes no calls until it is approved again.`));
}

function numberOf(text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a number that "isthmus servers list" or the ledger shows.');
}

function printServers(servers: Server[]): void {
  if (servers.length === 0) {
    line('There are no servers. Name the settings file with --config.');
    return;
  }
  const releases = servers.flatMap((server) =>
    server.next
      ? [server, { ...server.next, id: `${server.id} (next)`, processes: server.next.pids.length }]
      : [server],
  );
  table(
    ['SERVER', 'STATE', 'HEALTH', 'TRANSPORT', 'REVISION', 'TOOLS', 'PROCESSES', 'MEMORY', 'RELEASE'],
    releases.map((each) => [
      each.id,
      each.state,
      each.health === 'waiting' ? 'waiting for logins' : each.health,
      each.transport,
      each.revision,
      each.state === 'staged' ? each.tools.length : toolCount(each),
      ...processCells(each),
      each.release,
    ]),
  );
  for (const server of servers) {
    const { errors, warnings } = serverProblems(server);
    const changed = server.state === 'quarantined' || server.state === 'changed';
    const next = changed ? [`It has changed. Review that with: isthmus servers diff ${shellWord(server.id)}`] : [];
    const seen = server.health === 'down' && server.lastSeenAt ? [`It was last seen at ${server.lastSeenAt}.`] : [];
    const notes = [...next, ...errors, ...seen, ...warnings, ...candidateNotes(server)];
    if (notes.length > 0) heading(server.id);
    for (const note of notes) line(`  ${note}`);
    if (server.health === 'down') printStderr(server.stderr);
  }
}

function* candidateNotes({ id, next }: Server): Generator<string> {
  if (!next) return;
  if (next.state !== 'approved') yield `Review its candidate with: isthmus servers diff ${shellWord(id)} --next`;
  for (const problem of next.problems) yield `Its candidate: ${problem}`;
}

function processCells({
  transport,
  processes,
  memoryBytes,
}: Pick<Server, 'transport' | 'processes' | 'memoryBytes'>): (number | string | undefined)[] {
  const memory = memoryBytes ? `${Math.round(memoryBytes / 2 ** 20).toLocaleString('en')} MiB` : undefined;
  return [transport === 'stdio' ? processes : undefined, memory];
}
