// One request to a server, through any redirect and one renewal of its token, to the end of its response.
import type { Dispatcher } from 'undici';
import { Cookies } from '../../net/cookies.js';
import { causeOf } from '../../net/errors.js';
import { proxyRefusal } from '../../net/proxy.js';
import { GatewayError } from '../../protocol/errors.js';
import { type Headers, headerOf } from '../../protocol/headers.js';
import { isModern } from '../../protocol/revisions.js';
import { asUnsent, cutOff, unreachable } from '../failures.js';
import type { HttpClient, Login } from './http-client.js';

const MAX_REDIRECTS = 3;
const ABORTED = new Error('The response is no longer wanted.');

export type HttpRequest = {
  method: 'GET' | 'POST' | 'DELETE';
  /** Absent: the configured one. */
  path?: string;
  headers: Record<string, string>;
  body?: string | Buffer;
};

/** Hears nothing more once its exchange is aborted. */
export interface ResponseReader {
  start(status: number, headers: Headers): void;
  /** A promise pauses the response until it resolves. */
  data(chunk: Buffer): void | Promise<void>;
  end(error?: GatewayError): void;
}

/** What one connection's requests have in common. Its cookies are its own, as its session is. */
export type HttpConnection = { client: HttpClient; login?: Login; cookies?: Cookies };

export class HttpExchange implements Dispatcher.DispatchHandler {
  private path = '';
  private controller: Dispatcher.DispatchController | undefined;
  private authorization: string | undefined;
  /** Cookies for this request's own redirects, which the connection may not keep. */
  private cookies: Cookies | undefined;
  private redirects = 0;
  private renewed = false;
  /** What to do in place of reading the current response. */
  private instead: (() => void) | undefined;
  private done = false;

  constructor(
    private readonly connection: HttpConnection,
    private readonly request: HttpRequest,
    private readonly reader: ResponseReader,
  ) {}

  send(): void {
    const { client, login } = this.connection;
    this.path = this.request.path ?? client.path;
    if (login?.isInUse()) void this.authorize(login);
    else this.dispatch();
  }

  abort(): void {
    if (this.done) return;
    this.done = true;
    this.controller?.abort(ABORTED);
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.controller = controller;
    if (this.done) controller.abort(ABORTED);
  }

  onResponseStart(_: unknown, status: number, headers: Headers): void {
    if (status < 200 || this.done) return;
    if (headers['set-cookie']) this.keepCookies(headers['set-cookie'], status);
    if (status >= 300) {
      this.instead = this.redirect(status, headers) ?? this.renewal(status, headers) ?? this.proxyRefusal(status);
    }
    if (!this.instead) this.reader.start(status, headers);
  }

  onResponseData(controller: Dispatcher.DispatchController, chunk: Buffer): void {
    if (this.instead || this.done) return;
    const slow = this.reader.data(chunk);
    if (!slow || this.done) return;
    controller.pause();
    void slow.then(() => this.done || controller.resume());
  }

  onResponseEnd(): void {
    const instead = this.instead;
    this.controller = undefined;
    this.instead = undefined;
    if (instead && !this.done) instead();
    else this.end();
  }

  onResponseError(_: unknown, error: Error): void {
    const { server } = this.connection.client;
    // Undici starts a request just before it writes the first byte.
    if (this.controller) this.end(cutOff(server, `the connection broke: ${causeOf(error)}`));
    else this.end(error instanceof GatewayError ? asUnsent(error) : unreachable(server, causeOf(error)));
  }

  private dispatch(): void {
    if (this.done) return;
    const { method, body } = this.request;
    const { client, cookies } = this.connection;
    const headers = Object.assign({}, client.headers, this.request.headers);
    if (this.authorization) headers.authorization = this.authorization;
    if (cookies || this.cookies) {
      const url = client.origin + this.path;
      const cookie = [headers.cookie, this.cookies?.for(url), cookies?.for(url)].filter(Boolean).join('; ');
      if (cookie) headers.cookie = cookie;
    }
    client.pool.dispatch({ method, path: this.path, headers, body }, this);
  }

  /** Agents share a modern connection, so it keeps only what its handshake is given: no caller's state reaches another. */
  private keepCookies(setCookie: string | string[], status: number): void {
    const { connection, request } = this;
    const url = connection.client.origin + this.path;
    if (!isModern(request.headers['mcp-protocol-version']) || request.headers['mcp-method'] === 'server/discover') {
      connection.cookies ??= new Cookies();
      connection.cookies.keep(url, setCookie);
    } else if (status >= 300) {
      this.cookies ??= new Cookies();
      this.cookies.keep(url, setCookie);
    }
  }

  private async authorize(login: Login, refusal?: Parameters<Login['renew']>[0]): Promise<void> {
    try {
      if (refusal) await login.renew(refusal);
      this.authorization = await login.authorization();
      this.dispatch();
    } catch (error) {
      this.end(asUnsent(error));
    }
  }

  private redirect(status: number, headers: Headers): (() => void) | undefined {
    const location = status === 307 || status === 308 ? headerOf(headers, 'location') : undefined;
    const path = location && this.connection.client.resolve(location, this.path);
    if (!path || ++this.redirects > MAX_REDIRECTS) return undefined;
    this.path = path;
    return () => this.dispatch();
  }

  private renewal(status: number, headers: Headers): (() => void) | undefined {
    const { login } = this.connection;
    const challenge = headerOf(headers, 'www-authenticate');
    if (!login || this.renewed || !(status === 401 || (status === 403 && challenge))) return undefined;
    const refusal = { sent: this.authorization, status, challenge };
    this.renewed = true;
    if (login.isInUse()) return () => void this.authorize(login, refusal);
    if (status !== 401) return undefined;
    return () =>
      void login.takeUp(challenge).then(
        (isInUse) => (isInUse ? this.authorize(login, refusal) : this.passOnRefusal(status, headers)),
        (error) => this.end(asUnsent(error)),
      );
  }

  /** Its body has been discarded by now. */
  private passOnRefusal(status: number, headers: Headers): void {
    if (!this.done) this.reader.start(status, { ...headers, 'content-encoding': undefined });
    this.end();
  }

  private proxyRefusal(status: number): (() => void) | undefined {
    const { server, forwarder } = this.connection.client;
    if (!forwarder || status !== 407) return undefined;
    return () => this.end(unreachable(server, proxyRefusal(forwarder, status).message));
  }

  private end(error?: GatewayError): void {
    if (this.done) return;
    this.done = true;
    this.reader.end(error);
  }
}
