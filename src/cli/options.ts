// The flags that several commands share.
import { Command } from 'commander';
import type { Overrides } from '../config/index.js';

export type GatewayFlags = Omit<Overrides, 'file' | 'command' | 'env'> & { config?: string };
export type LocalFlags = { config?: string; dataDir?: string; json?: boolean };
export type OperatorFlags = LocalFlags & { url?: string; token?: string; decideToken?: string };

/** Help text. Each line is what follows `isthmus`. */
export function examples(...lines: string[]): string {
  return `\nExample${lines.length > 1 ? 's' : ''}:\n${lines.map((line) => `  isthmus ${line}`).join('\n')}`;
}

/** A command that takes the gateway's settings, or one server on its command line. */
export function gatewayCommand(name: string): Command {
  return new Command(name)
    .usage('[options] [-- command...]')
    .argument('[command...]', 'after --, the one stdio server to serve; its names get no prefix')
    .option('--config <file>', "the settings file, or a desktop client's MCP file")
    .option('--upstream <url>', 'the one HTTP server to serve; its names get no prefix')
    .option('--data-dir <dir>', 'the data folder (default: ~/.local/state/isthmus)');
}

export function overridesOf(command: string[], { config, ...flags }: GatewayFlags): Overrides {
  return { ...flags, file: config, command };
}

/** A command that works on a data folder. */
export function localCommand(name: string): Command {
  return new Command(name)
    .option('--config <file>', 'the settings file (default: the one last served from the data folder)')
    .option('--data-dir <dir>', 'the data folder (default: ~/.local/state/isthmus)');
}

/** A command that works on a data folder, or through a running gateway. */
export function operatorCommand(name: string): Command {
  return localCommand(name)
    .option('--url <url>', 'ask this running gateway instead (or ISTHMUS_URL)')
    .option('--token <token>', "an operator's key (or ISTHMUS_TOKEN)")
    .option('--decide-token <token>', 'the same as --token')
    .option('--json', 'print JSON');
}
