// The `isthmus` command. Only the command that was asked for is loaded, so that `serve` stays small.
import { createRequire } from 'node:module';
import { Command, CommanderError } from 'commander';
import { messageOf } from '../protocol/errors.js';
import { printable } from '../util/printable.js';
import { EXIT, EXIT_MEANINGS, exitCodeOf } from './exit.js';
import { examples } from './options.js';

const COMMANDS = new Map<string, () => Promise<Command>>([
  ['serve', async () => (await import('./serve.js')).serveCommand()],
  ['stdio', async () => (await import('./stdio.js')).stdioCommand()],
  ['demo', async () => (await import('./demo/command.js')).demoCommand()],
  ['check', async () => (await import('./check.js')).checkCommand()],
  ['client-config', async () => (await import('./client-config/command.js')).clientConfigCommand()],
  ['agents', async () => (await import('./agents.js')).agentsCommand()],
  ['block', async () => (await import('./blocks.js')).blockCommand()],
  ['unblock', async () => (await import('./blocks.js')).unblockCommand()],
  ['blocks', async () => (await import('./blocks.js')).blocksCommand()],
  ['pending', async () => (await import('./pending.js')).pendingCommand()],
  ['servers', async () => (await import('./servers.js')).serversCommand()],
  ['tools', async () => (await import('./tools.js')).toolsCommand()],
  ['ledger', async () => (await import('./ledger.js')).ledgerCommand()],
  ['store', async () => (await import('./store.js')).storeCommand()],
  ['audit', async () => (await import('./audit.js')).auditCommand()],
  ['migration', async () => (await import('./migration.js')).migrationCommand()],
  ['policy', async () => (await import('./policy.js')).policyCommand()],
]);

function exitCodes(): string {
  const lines = Object.entries(EXIT).map(([name, code]) => `  ${code}  ${EXIT_MEANINGS[name as keyof typeof EXIT]}`);
  return `\nExit codes:\n${lines.join('\n')}`;
}

/** Commander would exit with 1 on wrong usage, and commands made apart from their parent inherit nothing. */
function throwOnMisuse(command: Command): void {
  command.exitOverride().showHelpAfterError('Add --help for the options and an example.');
  command.commands.forEach(throwOnMisuse);
}

/** The program with the command of this name alone, or with every command if there is no such one. */
export async function loadProgram(name = ''): Promise<Command> {
  const { version, description } = createRequire(import.meta.url)('../../package.json');
  const program = new Command('isthmus')
    .description(description)
    .version(version)
    .enablePositionalOptions()
    .addHelpText('after', examples('demo', 'serve --config isthmus.yaml', 'pending list'))
    .addHelpText('after', exitCodes);
  const requested = COMMANDS.get(name);
  for (const load of requested ? [requested] : COMMANDS.values()) program.addCommand(await load());
  throwOnMisuse(program);
  return program;
}

/** Runs one command line, and sets the process's exit code. */
export async function main(args: string[]): Promise<void> {
  const program = await loadProgram(args[0]);
  try {
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    // Commander has already said what is wrong.
    if (!(error instanceof CommanderError)) console.error(`isthmus: ${printable(messageOf(error))}`);
    process.exitCode = exitCodeOf(error);
  }
}
