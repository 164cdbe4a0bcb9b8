// `isthmus check`. Progress goes to stderr, and the report to stdout.
import type { Command } from 'commander';
import type { Overrides } from '../config/index.js';
import type { ServerSettings, Settings } from '../config/settings.js';
import { printable } from '../util/printable.js';
import { CommandError, EXIT } from './exit.js';
import { examples, type GatewayFlags, gatewayCommand, overridesOf } from './options.js';
import { count, heading, line, show, table } from './print.js';
import type { Findings } from './probe.js';
import { type Problems, printStderr } from './server-report.js';

type Flags = GatewayFlags & { json?: boolean; strict?: boolean; offline?: boolean };

const UNCHECKED_NOTE =
  "Tip: arguments that fail a tool's schema are refused. If a server takes them, list the tool, with no prefix, under tools.unchecked in that server's entry.";

const OLD_ONES_STAY = ' A gateway that runs with this file keeps its old settings in force, removed keys included.';

const NOTES = `
It starts every server on a scratch database, and gives each 90 seconds. It
does use the logins of the real database. It exits with 2 on a mistake in the
settings, and with 1 if a server fails.`;

export function checkCommand(): Command {
  return gatewayCommand('check')
    .description('validate the settings and try each server; nothing is pinned or recorded')
    .option('--offline', 'validate the settings and the policy, and start no server')
    .option('--strict', 'exit with 1 on warnings too')
    .option('--allow-anonymous', 'accept a host off loopback with no agents configured, as serve then does')
    .option('--json', 'print JSON')
    .addHelpText('after', NOTES)
    .addHelpText('after', examples('check --config isthmus.yaml', 'check --config .vscode/mcp.json --strict --json'))
    .action(check);
}

async function check(command: string[], { json, strict, offline, ...flags }: Flags): Promise<void> {
  const { ruleWarnings } = await import('../governance/policy/warnings.js');
  const { sandboxWarnings } = await import('../upstream/sandbox/warnings.js');
  const settings = await validSettings(overridesOf(command, flags));
  if (!settings.file && settings.servers.size === 0) {
    throw new CommandError('misuse', 'There is nothing to check. Pass --config FILE, --upstream URL or -- COMMAND.');
  }

  const badEntries = [...settings.servers.values()].filter(({ problem }) => problem);
  const progress = (text: string): void => console.error(printable(text));
  const found: Findings = offline
    ? { servers: badEntries.map(offlineFinding), warnings: ruleWarnings(settings) }
    : await (await import('./probe.js')).probe(settings, progress);
  const { servers } = found;
  const warnings = [...settings.warnings, ...(await sandboxWarnings(settings)), ...found.warnings];
  if (settings.database && !settings.secret) warnings.push('No ISTHMUS_SECRET is set here, and PostgreSQL needs one.');
  const errorCount = servers.flatMap((server) => server.errors).length;
  const warningCount = warnings.length + servers.flatMap((server) => server.warnings).length;
  const ok = errorCount === 0 && !(strict && warningCount > 0);

  show({ json }, { ok, file: settings.file ?? null, warnings, servers }, () => {
    if (servers.length === 0) line(`The settings are valid, and list ${count(settings.servers.size, 'server')}.`);
    else printServers(servers);
    if (servers.length > 0 && errorCount === 0) {
      line();
      line(UNCHECKED_NOTE, 'dim');
    }
    if (warnings.length > 0) heading('Settings');
    printProblems({ errors: [], warnings });
    heading(`${count(errorCount, 'error')}, ${count(warningCount, 'warning')}.`);
  });
  if (!ok) process.exitCode = badEntries.length > 0 ? EXIT.misuse : EXIT.failed;
}

async function validSettings(overrides: Overrides): Promise<Settings> {
  const { ConfigError, loadSettings } = await import('../config/index.js');
  const { checkPolicies } = await import('../governance/index.js');
  try {
    const settings = loadSettings(overrides);
    checkPolicies(settings);
    return settings;
  } catch (error) {
    if (error instanceof ConfigError && (overrides.file ?? process.env.ISTHMUS_CONFIG)) error.message += OLD_ONES_STAY;
    throw error;
  }
}

function offlineFinding({ id, problem = '' }: ServerSettings): Findings['servers'][number] {
  return { id, transport: 'unknown', revision: null, tools: 0, errors: [problem], warnings: [] };
}

function printServers(servers: Findings['servers']): void {
  const statusOf = ({ errors, warnings }: Problems): string =>
    errors.length > 0 ? 'error' : warnings.length > 0 ? 'warning' : 'ok';
  table(
    ['SERVER', 'STATUS', 'TRANSPORT', 'REVISION', 'TOOLS'],
    servers.map((server) => [server.id, statusOf(server), server.transport, server.revision, server.tools]),
  );
  for (const server of servers.filter((each) => statusOf(each) !== 'ok')) {
    heading(server.id);
    printProblems(server);
    printStderr(server.stderr);
  }
}

function printProblems({ errors, warnings }: Problems): void {
  for (const error of errors) line(`  error: ${error}`, 'red');
  for (const warning of warnings) line(`  warning: ${warning}`, 'yellow');
}
