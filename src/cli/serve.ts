import { once } from 'node:events';
import { Command } from 'commander';
import type { Overrides } from '../config/index.js';

type Options = Omit<Overrides, 'file' | 'command' | 'env'> & { config?: string };

export function serveCommand(): Command {
  return new Command('serve')
    .description('run the gateway')
    .argument('[command...]', 'after --, one stdio server to front, with its names unprefixed')
    .option('--config <file>', 'the settings file')
    .option('--upstream <url>', 'one HTTP server to front, with its names unprefixed')
    .option('--port <number>', 'the port; 0 picks a free one')
    .option('--host <address>', 'the address to listen on')
    .option('--data-dir <dir>', 'the data folder')
    .option('--allow-anonymous', 'listen off loopback with no agents configured')
    .option('--log-level <level>', 'trace, debug, info, warn, error or silent')
    .option('--decide-token <token>', "an operator's key")
    .option('--slack-webhook-url <url>', 'where reviews are announced')
    .action(async (command: string[], { config, ...flags }: Options) => {
      const { createGateway } = await import('../index.js');
      const gateway = await createGateway({ ...flags, file: config, command });
      const stopped = Promise.race([once(process, 'SIGTERM'), once(process, 'SIGINT')]);
      process.on('SIGHUP', () => void gateway.reload());
      try {
        console.log(`Isthmus is listening on ${await gateway.listen()}/mcp`);
        await stopped;
      } finally {
        await gateway.close();
      }
    });
}
