import { type Command, Option } from 'commander';
import { noteRun } from './last-run.js';
import { runGateway } from './lifetime.js';
import { examples, type GatewayFlags, gatewayCommand, overridesOf } from './options.js';

const NOTES = `
It serves a client of any revision, and ends when its input does. Where agents
are configured, --agent says which one the client is. It needs no key.

Any number of these processes, and "isthmus serve", can share one data folder
and its ledger. This command opens no port, so decide its reviews with
"isthmus pending", or in the console of a gateway that serves the same folder.`;

export function stdioCommand(): Command {
  return gatewayCommand('stdio')
    .description('run the gateway over stdin and stdout, for a client that launches it')
    .addOption(new Option('--agent <name>', 'the configured agent that the client acts as').env('ISTHMUS_AGENT'))
    .option('--log-level <level>', 'trace, debug, info, warn, error or silent')
    .option('--slack-webhook-url <url>', 'where reviews are announced')
    .addHelpText('after', NOTES)
    .addHelpText('after', examples('stdio --config /etc/isthmus.yaml --agent desktop'))
    .action((command: string[], { agent, ...flags }: GatewayFlags & { agent?: string }) => {
      // Nothing listens, so the file's address means nothing here.
      const overrides = { ...overridesOf(command, flags), host: '127.0.0.1', port: 0 };
      return runGateway(overrides, async (gateway, stopped) => {
        noteRun(gateway.settings, overrides);
        await Promise.race([gateway.serveStdio({ input: process.stdin, output: process.stdout, agent }), stopped]);
      }).finally(() => process.stdin.destroy());
    });
}
