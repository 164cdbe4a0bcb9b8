// Calls from one replica to another over the store's bus: a request, notifications, then one ending.
import { randomUUID } from 'node:crypto';
import { Cancellation } from '../protocol/call.js';
import { asGatewayError, type ErrorCode, GatewayError } from '../protocol/errors.js';
import type { Json, JsonObject } from '../protocol/json.js';
import type { Notification } from '../protocol/messages.js';
import type { Bus } from '../store/store.js';
import type { Exchange } from '../upstream/upstream.js';

const TOPIC = 'remote';
const LIVENESS_INTERVAL = 1_000;

type Failure = { code: ErrorCode; message: string; data: JsonObject; unsent: boolean };
type Frame = { id: string } & (
  | { type: 'call'; payload: Json }
  | { type: 'cancel'; reason: string }
  | { type: 'notify'; notification: Notification }
  | { type: 'end'; value?: Json; failure?: Failure }
);
type Outgoing = { replica: string; exchange: Exchange; resolve(value: Json): void; reject(error: GatewayError): void };

/** Both maps are bounded by the calls and streams that the replicas admit. */
export class Remote {
  readonly #outgoing = new Map<string, Outgoing>();
  readonly #incoming = new Map<string, { replica: string; cancellation: Cancellation }>();
  readonly #timer: NodeJS.Timeout;

  constructor(
    private readonly bus: Bus,
    private readonly serve: (payload: Json, exchange: Exchange) => Promise<Json>,
  ) {
    bus.subscribe(TOPIC, (frame, from) => this.#receive(frame as Frame, from));
    bus.onGap(() => this.#drop(() => true));
    this.#timer = setInterval(
      () => void this.#dropDead().catch(() => this.#drop(() => true)),
      LIVENESS_INTERVAL,
    ).unref();
  }

  async call(replica: string, payload: Json, exchange: Exchange): Promise<Json> {
    if (!(await this.bus.isAlive(replica))) {
      const message = 'The gateway replica that held this call has stopped. Start the call again.';
      throw new GatewayError('replica_gone', message, { unsent: true });
    }
    const id = randomUUID();
    const ended = new Promise<Json>((resolve, reject) =>
      this.#outgoing.set(id, { replica, exchange, resolve, reject }),
    );
    this.bus
      .send(replica, TOPIC, { id, type: 'call', payload })
      .catch(() => this.#outgoing.get(id)?.reject(lostContact()));
    const withdraw = exchange.cancellation.onCancel((reason) => this.#post(replica, { id, type: 'cancel', reason }));
    return ended.finally(() => {
      withdraw();
      this.#outgoing.delete(id);
    });
  }

  close(): void {
    clearInterval(this.#timer);
    this.#drop(() => true);
  }

  #receive(frame: Frame, from: string): void {
    const outgoing = this.#outgoing.get(frame.id);
    if (frame.type === 'call') void this.#answer(frame.id, from, frame.payload);
    else if (frame.type === 'cancel') this.#incoming.get(frame.id)?.cancellation.cancel(frame.reason);
    else if (frame.type === 'notify') void outgoing?.exchange.notify(frame.notification);
    else if (frame.failure)
      outgoing?.reject(new GatewayError(frame.failure.code, frame.failure.message, frame.failure));
    else outgoing?.resolve(frame.value ?? null);
  }

  async #answer(id: string, replica: string, payload: Json): Promise<void> {
    const cancellation = new Cancellation();
    this.#incoming.set(id, { replica, cancellation });
    const notify = (notification: Notification): void => this.#post(replica, { id, type: 'notify', notification });
    const ending = await this.serve(payload, { cancellation, notify }).then(
      (value) => ({ value }),
      (error: unknown) => {
        const { code, message, data, unsent } = asGatewayError(error);
        return { failure: { code, message, data, unsent } };
      },
    );
    await this.bus.send(replica, TOPIC, { id, type: 'end', ...ending }).catch(() => {});
    this.#incoming.delete(id);
  }

  /** A frame is lost only while the store is down, which the other side learns of as a gap. */
  #post(replica: string, frame: Frame): void {
    this.bus.send(replica, TOPIC, frame).catch(() => {});
  }

  async #dropDead(): Promise<void> {
    const others = new Set([...this.#outgoing.values(), ...this.#incoming.values()].map(({ replica }) => replica));
    for (const other of others) if (!(await this.bus.isAlive(other))) this.#drop((replica) => replica === other);
  }

  #drop(isLost: (replica: string) => boolean): void {
    for (const [id, { replica, reject }] of this.#outgoing) {
      if (!isLost(replica)) continue;
      this.#post(replica, { id, type: 'cancel', reason: 'The replicas lost contact.' });
      reject(lostContact());
    }
    for (const { replica, cancellation } of this.#incoming.values()) {
      if (isLost(replica)) cancellation.cancel('The replicas lost contact.');
    }
  }
}

function lostContact(): GatewayError {
  const message = 'The gateway replica that held this call was lost. The call may have run: check before repeating it.';
  return new GatewayError('replica_gone', message);
}
