import { ConfigError } from '../config/source.js';

export function exitCodeOf(error: unknown): number {
  return error instanceof ConfigError ? 2 : 1;
}
