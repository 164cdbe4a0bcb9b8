import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import type { StdioTransport } from '../../config/settings.js';
import { causeOf } from '../../net/errors.js';
import type { GatewayError } from '../../protocol/errors.js';
import { encodeJson, type JsonObject, type JsonPieces } from '../../protocol/json.js';
import { type LineReader, LineSplitter } from '../../protocol/lines.js';
import { cutOff, failure, tooLarge, unreachable } from '../failures.js';
import { answeredId, deliver } from './decode.js';
import { startProcess, stopProcess, whyNotStarted } from './processes.js';
import type { Receiver, Transport, TransportContext } from './transport.js';

/** How far past the limit a line is followed to its end, before the process is given up. */
const OVERRUN_BYTES = 128 * 2 ** 20;
/** How much may wait for a process that does not read its input. */
const UNREAD_BYTES = 128 * 2 ** 20;
/** How long the last output of a process is waited for, since a child of it may hold the pipe open. */
const LAST_OUTPUT_MS = 250;

export class Stdio implements Transport, LineReader {
  readonly kind = 'stdio';
  private readonly child: ChildProcessWithoutNullStreams;
  private queued: JsonPieces = [];
  private queuedIds: number[] = [];
  private stopping: Promise<void> | undefined;

  constructor(
    settings: StdioTransport,
    private readonly receiver: Receiver,
    private readonly context: TransportContext,
    /** Takes its stderr, and whatever on its stdout is not JSON-RPC. */
    private readonly diagnostics: (text: string) => void,
  ) {
    const child = startProcess(settings);
    this.child = child;
    const { pid } = child;
    if (pid !== undefined) {
      context.pids.add(pid);
      child.on('exit', () => context.pids.delete(pid));
    }
    const ended = (): void => {
      const how = child.signalCode ? `was ended by ${child.signalCode}` : `exited with code ${child.exitCode}`;
      this.end(cutOff(context.server, `its process ${how}`));
    };
    child.on('error', (error) => {
      const code = causeOf(error);
      // Only operators see the diagnostics, so they may name the command.
      diagnostics(`Cannot start ${settings.command}${settings.cwd ? ` in ${settings.cwd}` : ''}: ${code}\n`);
      this.end(unreachable(context.server, whyNotStarted(settings, code)));
    });
    // Out of file descriptors, a child has no streams; its error follows.
    if (!child.stdout) return;
    const lines = new LineSplitter(() => context.limits().resultBytes, this);
    child.stdout.on('data', (chunk: Buffer) => lines.feed(chunk));
    child.stderr.setEncoding('utf8').on('data', diagnostics);
    child.stdin.on('error', () => void this.close());
    child.stdout.on('close', () => void this.close());
    child.on('close', ended).on('exit', () => {
      receiver.lost();
      child.stdout.resume();
      const stopReading = (): void => {
        child.stdout.destroy();
        child.stderr.destroy();
      };
      setTimeout(stopReading, LAST_OUTPUT_MS).unref();
    });
  }

  request(id: number, envelope: JsonObject): void {
    if (this.child.stdin?.writableLength > UNREAD_BYTES) {
      const what = 'is not reading its input. Try again later.';
      this.receiver.failed(id, failure('overloaded', this.context.server, what, true));
      return;
    }
    this.queuedIds.push(id);
    this.write(envelope);
  }

  async post(envelope: JsonObject): Promise<boolean> {
    this.write(envelope);
    return this.stopping === undefined;
  }

  close(): Promise<void> {
    this.stopping ??= this.stop();
    return this.stopping;
  }

  line(line: string | Buffer): void {
    const delivered = deliver(line, this.receiver, this.context);
    if (delivered instanceof Promise && typeof line !== 'string') this.pauseUntil(delivered);
    const text = delivered ? '' : line.toString();
    if (text.trim() === '') return;
    this.context.log.debug({ server: this.context.server }, 'Skipped a line that is not JSON-RPC.');
    this.diagnostics(`${text}\n`);
  }

  oversized(bytes: number, head: string, tail = ''): void {
    const limit = this.context.limits().resultBytes;
    const id = answeredId(head, tail);
    if (id !== undefined) this.receiver.failed(id, tooLarge(this.context.server, 'resultBytes', limit));
    if (bytes < limit + OVERRUN_BYTES) return;
    this.end(tooLarge(this.context.server, 'resultBytes', limit));
    this.child.stdout.destroy();
  }

  /** Only the disk is waited for. A process that has exited has left no more than its pipe holds, and that is read. */
  private pauseUntil(spooled: Promise<void>): void {
    const { stdout } = this.child;
    if (this.child.exitCode !== null) return;
    stdout.pause();
    void spooled.then(() => stdout.resume());
  }

  /** Everything written in one tick leaves in one system call. */
  private write(envelope: JsonObject): void {
    if (this.queued.length === 0) process.nextTick(this.flush);
    const encoded = encodeJson(envelope);
    const last = this.queued.at(-1);
    if (typeof encoded !== 'string') this.queued.push(...encoded, '\n');
    else if (typeof last === 'string') this.queued[this.queued.length - 1] = `${last}${encoded}\n`;
    else this.queued.push(`${encoded}\n`);
  }

  private readonly flush = (): void => {
    const { stdin, pid } = this.child;
    const [pieces, ids] = [this.queued, this.queuedIds];
    this.queued = [];
    this.queuedIds = [];
    if (pieces.length === 0 || pid === undefined) return;
    for (const piece of pieces) if (stdin.writable) stdin.write(piece);
    // A write that fails at once has written nothing.
    if (stdin.writable) return;
    for (const id of ids) this.receiver.failed(id, unreachable(this.context.server, 'its process has ended'));
  };

  private end(error: GatewayError): void {
    this.receiver.closed(error);
    void this.close();
  }

  private async stop(): Promise<void> {
    // A tick later, so that `close` has its promise before the receiver can call it again.
    await Promise.resolve();
    this.flush();
    this.receiver.lost();
    await stopProcess(this.child);
  }
}
