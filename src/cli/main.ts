// The `isthmus` command. Only the command that was asked for is loaded, so that `serve` stays small.
import { Command } from 'commander';
import { exitCodeOf } from './exit.js';

const COMMANDS: Record<string, () => Promise<Command>> = {
  serve: async () => (await import('./serve.js')).serveCommand(),
};

const program = new Command('isthmus');
for (const load of Object.values(COMMANDS)) program.addCommand(await load());
try {
  await program.parseAsync();
} catch (error) {
  console.error(`isthmus: ${(error as Error).message}`);
  process.exitCode = exitCodeOf(error);
}
