// One keep-alive socket to loopback, with one request on it at a time.
import { once } from 'node:events';
import { connect } from 'node:net';
import { ReplyReader } from './reply-reader.js';

const PATIENCE_MS = 60_000;
const readBuffer = Buffer.allocUnsafe(256 * 1024);

export class Connection {
  #reader = new ReplyReader();
  #socket;
  #waiting;

  /** `patience` bounds the connection's whole life, which costs less than a timer for each request. */
  static async open(port, patience = PATIENCE_MS) {
    const connection = new Connection(port, patience);
    await once(connection.#socket, 'connect');
    return connection;
  }

  constructor(port, patience) {
    const onread = { buffer: readBuffer, callback: (length) => this.#read(readBuffer.toString('latin1', 0, length)) };
    const socket = connect({ host: '127.0.0.1', port, noDelay: true, onread });
    const timer = setTimeout(() => socket.destroy(new Error(`Port ${port} took over ${patience} ms.`)), patience);
    socket.on('error', (error) => this.#waiting?.reject(error));
    socket.on('close', () => {
      clearTimeout(timer);
      this.#waiting?.reject(new Error(`Port ${port} closed the connection before it had replied.`));
    });
    this.#socket = socket;
  }

  /** Resolves to the whole reply or, for a stream, to the reply so far once `hasBegun` accepts it. */
  send(request, hasBegun) {
    return new Promise((resolve, reject) => {
      if (this.#socket.destroyed) throw new Error('The connection was closed between requests.');
      this.#waiting = { resolve, reject, hasBegun };
      this.#socket.write(request, 'latin1');
    });
  }

  get isStreaming() {
    return !this.#socket.destroyed && this.#reader.reply !== undefined;
  }

  close() {
    this.#socket.destroy();
  }

  #read(text) {
    const reader = this.#reader;
    if (reader.push(text)) this.#waiting.resolve(reader.take());
    else if (reader.reply && this.#waiting.hasBegun?.(reader.reply)) this.#waiting.resolve(reader.reply);
  }
}

export async function withConnection(port, use, patience) {
  const connection = await Connection.open(port, patience);
  try {
    return await use(connection);
  } finally {
    connection.close();
  }
}

export function getRequest(port, path, headers = '') {
  return `GET ${path} HTTP/1.1\r\nHost: 127.0.0.1:${port}\r\n${headers}\r\n`;
}
