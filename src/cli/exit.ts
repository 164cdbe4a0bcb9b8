// The exit codes, which scripts may rely on.
import { CommanderError } from 'commander';
import { ConfigError } from '../config/source.js';
import { GatewayError } from '../protocol/errors.js';

export const EXIT = { ok: 0, failed: 1, misuse: 2, unreachable: 3, refused: 4 } as const;

export const EXIT_MEANINGS: Record<keyof typeof EXIT, string> = {
  ok: 'The command succeeded.',
  failed: 'It failed, or found a fault such as a server that is down or an invalid ledger.',
  misuse: 'The usage is wrong, or the settings cannot be used.',
  unreachable: 'No gateway answers at --url.',
  refused: 'The credential is missing, or was refused.',
};

/** A failure of the command line itself. The message names the cause and the fix. */
export class CommandError extends Error {
  constructor(
    readonly exit: keyof typeof EXIT,
    message: string,
    /** The gateway's, if it refused. */
    readonly code?: string,
  ) {
    super(message);
  }
}

const BY_ERROR_CODE: Record<string, keyof typeof EXIT> = {
  invalid_request: 'misuse',
  invalid_params: 'misuse',
  unauthenticated: 'refused',
  forbidden: 'refused',
};

export function exitOf(errorCode: string): keyof typeof EXIT {
  return BY_ERROR_CODE[errorCode] ?? 'failed';
}

export function exitCodeOf(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.misuse;
  if (error instanceof CommandError) return EXIT[error.exit];
  if (error instanceof GatewayError) return EXIT[exitOf(error.code)];
  return error instanceof ConfigError ? EXIT.misuse : EXIT.failed;
}
