// HTTP to one server: its sockets, and the headers that all its requests carry.
import type { X509Certificate } from 'node:crypto';
import type { TLSSocket } from 'node:tls';
import type { Dispatcher } from 'undici';
import type { HttpTransport } from '../../config/settings.js';
import { headersFor } from '../../net/headers.js';
import { openPool } from '../../net/pool.js';
import type { ProxyServer } from '../../net/proxy.js';
import { digestOfText } from '../../protocol/digest.js';
import type { Origin } from '../upstream.js';

/** The OAuth login that a connection uses. */
export interface Login {
  /** False for a server with no `oauth` settings, until `takeUp` has found that it wants a token. */
  isInUse(): boolean;
  /** After a 401 with this challenge. Resolves to whether the login is in use from now on. */
  takeUp(challenge: string | undefined): Promise<boolean>;
  authorization(): Promise<string | undefined>;
  renew(refusal: { sent?: string; status: number; challenge?: string }): Promise<void>;
}

export class HttpClient {
  readonly origin: string;
  readonly path: string;
  readonly pool: Dispatcher;
  readonly forwarder: ProxyServer | undefined;
  /** Sent with every request. Nothing of a caller's is. */
  readonly headers: Record<string, string>;
  private lastOrigin: Origin | undefined;

  constructor(
    readonly server: string,
    settings: HttpTransport,
    private readonly checkOrigin: (origin: Origin) => Promise<void>,
  ) {
    const url = new URL(settings.url);
    this.origin = url.origin;
    this.path = url.pathname + url.search;
    this.headers = headersFor(url, settings.headers);
    const { dispatcher, forwarder } = openPool(url, {
      ca: settings.ca,
      accept: (socket) => {
        this.lastOrigin = { kind: 'tls', values: { tls: keyDigestOf(socket) } };
        return checkOrigin(this.lastOrigin);
      },
    });
    this.pool = dispatcher;
    this.forwarder = forwarder;
  }

  async checkOriginAgain(): Promise<void> {
    if (this.lastOrigin) await this.checkOrigin(this.lastOrigin);
  }

  /** The path that `reference` names, if it stays on this server's origin. */
  resolve(reference: string, from = this.path): string | undefined {
    const base = this.origin + from;
    if (!URL.canParse(reference, base)) return undefined;
    const { origin, pathname, search } = new URL(reference, base);
    return origin === this.origin ? pathname + search : undefined;
  }
}

function keyDigestOf(socket: TLSSocket): string {
  const { publicKey } = socket.getPeerX509Certificate() as X509Certificate;
  return digestOfText(publicKey.export({ type: 'spki', format: 'der' }));
}
