// One connection between two replicas, which carries sealed frames in order, a line each.
//
// Each end has chosen a random challenge. A frame is sealed to both challenges, its direction and its place in the stream,
// so only a holder of the secret can write one, and none can be replayed, reflected, dropped or reordered unnoticed.
import { constants } from 'node:buffer';
import type { Socket } from 'node:net';
import type { Json } from '../protocol/json.js';
import type { Keys } from '../store/store.js';

const PURPOSE = 'replica link';
const NEWLINE = 0x0a;
/** Until the first frame has opened, the other end is unauthenticated. */
const FIRST_FRAME_BYTES = 1_024;
const HEARTBEAT_MS = 1_000;
/** Counted in heartbeats, so that a stall of this process is not taken for the other's silence. */
const MAX_SILENCE = { unauthenticated: 3, replica: 8 };

export type Side = 'dialer' | 'acceptor';

export interface LinkListener {
  /** The first frame is the other replica's name. */
  onName(): void;
  onFrame(frame: Json): void;
  onClose(): void;
}

export class Link {
  readonly openedAt = performance.now();
  /** Empty until the other end has proved to be a replica. */
  replica = '';
  /** Resolves to the cause. */
  readonly closed: Promise<string>;
  private cause = 'the connection was closed';
  private sent = 0;
  private received = 0;
  private silentBeats = 0;
  private partial: Buffer[] = [];
  private partialBytes = 0;

  constructor(
    private readonly socket: Socket,
    private readonly keys: Keys,
    readonly side: Side,
    private readonly challenges: string,
    private readonly listener: LinkListener,
  ) {
    const timer = setInterval(() => this.beat(), HEARTBEAT_MS).unref();
    socket.setNoDelay(true);
    socket.on('data', (chunk: Buffer) => this.read(chunk));
    socket.on('error', (error) => this.close(error.message));
    socket.on('end', () => this.close());
    this.closed = new Promise((resolve) =>
      socket.once('close', () => {
        clearInterval(timer);
        listener.onClose();
        resolve(this.cause);
      }),
    );
  }

  get isOpen(): boolean {
    return !this.socket.destroyed;
  }

  /** Resolves once the frame has left this process, or never will. A loss shows as the link's end. */
  send(frame: Json): Promise<void> {
    return new Promise((resolve) => {
      try {
        const sealed = this.keys.seal(PURPOSE, frame, this.placeOf(this.side, this.sent++));
        this.socket.write(`${sealed}\n`, 'latin1', () => resolve());
      } catch {
        this.close('a frame was too large');
        resolve();
      }
    });
  }

  close(cause = this.cause): void {
    if (this.isOpen) this.cause = cause;
    this.socket.destroy();
  }

  private beat(): void {
    if (++this.silentBeats >= (this.replica ? MAX_SILENCE.replica : MAX_SILENCE.unauthenticated))
      this.close('it fell silent');
    else if (this.replica) void this.send(null);
  }

  private read(chunk: Buffer): void {
    if (this.replica) this.silentBeats = 0;
    for (let start = 0; start < chunk.length && this.isOpen; ) {
      const newline = chunk.indexOf(NEWLINE, start);
      const end = newline < 0 ? chunk.length : newline;
      this.partial.push(chunk.subarray(start, end));
      this.partialBytes += end - start;
      start = end + 1;
      if (this.partialBytes > (this.replica ? constants.MAX_STRING_LENGTH : FIRST_FRAME_BYTES)) {
        this.close('a frame was too large');
      } else if (newline >= 0) {
        this.partialBytes = 0;
        this.open(Buffer.concat(this.partial.splice(0)).toString('latin1'));
      }
    }
  }

  private open(sealed: string): void {
    const sender = this.side === 'dialer' ? 'acceptor' : 'dialer';
    const frame = this.keys.open(PURPOSE, sealed, this.placeOf(sender, this.received++));
    if (frame === undefined) this.close('a frame was not sealed with a known secret');
    else if (!this.replica) {
      this.replica = String(frame);
      this.listener.onName();
    } else if (frame !== null) this.listener.onFrame(frame);
  }

  private placeOf(sender: Side, number: number): string {
    return `${this.challenges} ${sender} ${number}`;
  }
}
