// Logs go to stderr, because under `isthmus stdio` stdout carries the protocol.
import { type DestinationStream, destination, pino, stdSerializers, stdTimeFunctions } from 'pino';
import { prettyFactory } from 'pino-pretty';
import { printable } from '../util/printable.js';
import type { Logger } from './telemetry.js';

export function createLogger(level: string, output: DestinationStream = stderr()): Logger {
  return pino(
    {
      level,
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      serializers: { err: stdSerializers.err, error: stdSerializers.err },
    },
    output,
  );
}

function stderr(): DestinationStream {
  const stream = destination({ dest: 2, sync: true });
  return process.stderr.isTTY ? forTerminal(stream, !process.env.NO_COLOR) : stream;
}

/** One readable line for each record. Any text in it may be a peer's, so none may move the cursor or start a line. */
export function forTerminal(terminal: DestinationStream, colorize: boolean): DestinationStream {
  const pretty = prettyFactory({ colorize, singleLine: true, ignore: 'pid,hostname', translateTime: 'SYS:HH:MM:ss' });
  return { write: (line) => terminal.write(pretty(JSON.parse(line, printableValue))) };
}

function printableValue(key: string, value: unknown): unknown {
  if (typeof value === 'string') {
    // A stack's frames keep their lines, indented so that none can pass for a record.
    return key === 'stack' ? value.split('\n').map(printable).join('\n  ') : printable(value);
  }
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, member]) => [printable(name), member]));
}
