import type { Command } from 'commander';
import type { Settings } from '../config/settings.js';
import { noteRun } from './last-run.js';
import { listen, runGateway } from './lifetime.js';
import { examples, type GatewayFlags, gatewayCommand, overridesOf } from './options.js';

const EXAMPLES = examples(
  'serve --config isthmus.yaml',
  'serve --config ~/.cursor/mcp.json',
  'serve -- npx -y @modelcontextprotocol/server-memory@2026.8.31',
  'serve --upstream https://crm.example/mcp',
);

const NOTES = `
The first line on stdout is "Isthmus is listening on http://HOST:PORT/mcp",
with the real port even under --port 0. On stderr it gives the console's
address and, unless an operator has a key, the file that holds the operator
token.

SIGHUP reloads the settings. SIGTERM or SIGINT stops the gateway, and lets
calls finish within limits.drain. A second such signal exits at once, with 1.`;

export function serveCommand(): Command {
  return gatewayCommand('serve')
    .description('run the gateway over HTTP')
    .option('--port <number>', 'the port; 0 picks a free one (default: 8088)')
    .option('--host <address>', 'the address to listen on (default: 127.0.0.1)')
    .option('--allow-anonymous', 'listen off loopback with no agents configured')
    .option('--log-level <level>', 'trace, debug, info, warn, error or silent')
    .option('--decide-token <token>', "an operator's key")
    .option('--slack-webhook-url <url>', 'where reviews are announced')
    .addHelpText('after', NOTES)
    .addHelpText('after', EXAMPLES)
    .action((command: string[], flags: GatewayFlags) => {
      const overrides = overridesOf(command, flags);
      return runGateway(overrides, async (gateway, stopped) => {
        const url = await listen(gateway);
        noteRun(gateway.settings, overrides);
        if (gateway.settings.servers.size === 0) {
          console.error('It has no servers. Pass --config FILE, --upstream URL or -- COMMAND, or try: isthmus demo');
        }
        await pointToConsole(gateway.settings, url);
        await stopped;
      });
    });
}

/** A log record at any level, since scripts read stdout for the address alone and collectors read stderr as JSON. */
async function pointToConsole({ publicUrl, operators, dataDir }: Settings, url: string): Promise<void> {
  const { operatorTokenFile } = await import('../governance/identity/operator-token.js');
  const hasKeys = [...operators.values()].some(({ keyHashes }) => keyHashes.length > 0);
  const credential = hasKeys ? "an operator's key" : `the token in ${operatorTokenFile(dataDir)}`;
  const { createLogger } = await import('../telemetry/index.js');
  createLogger('info').info(`The console is at ${publicUrl ?? url}/console. Sign in with ${credential}`);
}
