// The MCP client that every contestant faces. It writes requests as text, and checks every reply.
import { getRequest, withConnection } from './connection.js';

export const keyOf = (agent) => `${agent}-agent-key-0123456789abcdef`;
const AGENT_KEY = keyOf('bench');
export const ERAS = { legacy: '2025-11-25', modern: '2026-07-28' };

const CLIENT_INFO = { name: 'bench', version: '1.0.0' };
const MODERN_META = `"_meta":${JSON.stringify({
  'io.modelcontextprotocol/protocolVersion': ERAS.modern,
  'io.modelcontextprotocol/clientInfo': CLIENT_INFO,
  'io.modelcontextprotocol/clientCapabilities': {},
})}`;

let lastId = 0;

export class Client {
  /** Tool calls that were answered correctly. */
  calls = 0;
  #headers;

  /** `server` has a `port` and a `pid`. Calls of `echo` go to each of `tools` in turn. */
  static async connect(server, era, tools = ['echo'], key = AGENT_KEY) {
    const client = new Client(server, era, tools, key);
    if (era === 'legacy') await withConnection(server.port, (connection) => client.#shakeHands(connection));
    else client.#headers += `MCP-Protocol-Version: ${ERAS.modern}\r\n`;
    return client;
  }

  constructor({ port, pid }, era, tools, key) {
    Object.assign(this, { port, pid, era, tools });
    this.#headers = `Authorization: Bearer ${key}\r\nAccept: application/json, text/event-stream\r\n`;
  }

  /** The text is 64 bytes, and differs for every call. */
  echo(connection) {
    const text = `Please send the quarterly report to the finance team: n${lastId.toString(36).padStart(9, 'x')}`;
    return this.call(connection, this.tools[lastId % this.tools.length], `{"text":"${text}","count":3}`, text);
  }

  /** Resolves to the milliseconds that the call took. */
  async call(connection, tool, args, expected) {
    const { result, ms } = await this.request(connection, 'tools/call', `"name":"${tool}","arguments":${args}`, tool);
    if (result.isError || result.content?.[0]?.text !== expected) throw this.#wrong(JSON.stringify(result));
    this.calls++;
    return ms;
  }

  /** `fields` are the members of `params`, as JSON. The time ends at the reply's last byte. */
  async request(connection, method, fields, name) {
    const id = ++lastId;
    const request = this.#requestText(id, method, fields, name);
    const started = performance.now();
    const { status, head, body } = await connection.send(request);
    const ms = performance.now() - started;
    const message = status === 200 ? JSON.parse(body[0] === '{' ? body : lastEventData(body)) : undefined;
    if (message?.id !== id || !message.result) throw this.#wrong(`${status} ${body}`);
    return { result: message.result, head, ms };
  }

  /** Opens the era's notification stream, which then keeps the connection. */
  async listen(connection) {
    const isModern = this.era === 'modern';
    const request = isModern
      ? this.#requestText(++lastId, 'subscriptions/listen', '"notifications":{"toolsListChanged":true}')
      : getRequest(this.port, '/mcp', this.#headers);
    const { status, body } = await connection.send(
      request,
      (reply) => !isModern || reply.body.includes('acknowledged'),
    );
    if (status !== 200 || !connection.isStreaming) throw this.#wrong(`${status} ${body}`);
  }

  async #shakeHands(connection) {
    const fields = `"protocolVersion":"${ERAS.legacy}","capabilities":{},"clientInfo":${JSON.stringify(CLIENT_INFO)}`;
    const { head } = await this.request(connection, 'initialize', fields);
    const session = /\nmcp-session-id: (\S+)/i.exec(head)?.[1];
    this.#headers += `MCP-Protocol-Version: ${ERAS.legacy}\r\n${session ? `Mcp-Session-Id: ${session}\r\n` : ''}`;
    const { status, body } = await connection.send(
      this.#post('{"jsonrpc":"2.0","method":"notifications/initialized"}'),
    );
    if (status !== 202) throw this.#wrong(`${status} ${body}`);
  }

  #requestText(id, method, fields, name) {
    const start = `{"jsonrpc":"2.0","id":${id},"method":"${method}","params":{${fields}`;
    if (this.era === 'legacy') return this.#post(`${start}}}`);
    const mirrored = `Mcp-Method: ${method}\r\n${name ? `Mcp-Name: ${name}\r\n` : ''}`;
    return this.#post(`${start}${fields && ','}${MODERN_META}}}`, mirrored);
  }

  #post(body, headers = '') {
    return (
      `POST /mcp HTTP/1.1\r\nHost: 127.0.0.1:${this.port}\r\n${this.#headers}${headers}` +
      `Content-Type: application/json\r\nContent-Length: ${body.length}\r\n\r\n${body}`
    );
  }

  #wrong(reply) {
    return new Error(`A ${this.era} client got a wrong reply from port ${this.port}: ${reply.slice(0, 1000)}`);
  }
}

/** The answer is the last event of an SSE reply. */
function lastEventData(body) {
  const start = body.lastIndexOf('\ndata:') + 1;
  return body.startsWith('data:', start) ? body.slice(start + 5, body.indexOf('\n', start)) : 'null';
}
