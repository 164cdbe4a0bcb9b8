// A server as the middle of the gateway sees it: always modern, whatever it really speaks.
import type { ByteHold } from '../capacity/bytes.js';
import type { ServerSettings } from '../config/settings.js';
import type { Cancellation, Outcome } from '../protocol/call.js';
import type { HeaderParam } from '../protocol/headers.js';
import type { JsonObject } from '../protocol/json.js';
import type { LogLevel, Notification, RpcError } from '../protocol/messages.js';
import type { Revision } from '../protocol/revisions.js';

/** On whose behalf a request goes. It picks the connection and the credential. */
export type Peer = {
  agent: string;
  workspace: string;
  /** A legacy client's session. */
  session?: string;
  /** As the caller declared them, less what the settings refuse. */
  capabilities: JsonObject;
};

/** Plain data, so that it can travel to another replica. */
export type UpstreamRequest = {
  peer: Peer;
  method: string;
  /** In the server's own names. Its `_meta` holds nothing per-hop: no revision, capabilities, log level or progress token. */
  params: JsonObject;
  /** Members of the caller's JSON-RPC envelope that JSON-RPC does not define. */
  envelopeExtras?: JsonObject;
  /** The state of the outcome that this round answers. */
  requestState?: string;
  inputResponses?: JsonObject;
  /** Questions that the client answered with an error. */
  inputErrors?: Record<string, RpcError>;
  headerParams?: HeaderParam[];
  /** The arguments that those mirror, which `params` may hold only as bytes. */
  markedArguments?: JsonObject;
  /** `traceparent`, `tracestate` and `baggage`. */
  traceHeaders?: Record<string, string>;
  wantsProgress?: boolean;
  logLevel?: LogLevel;
};

export interface Exchange {
  cancellation: Cancellation;
  /** Counts a large answer. Only where it is given may the result's members be RawJson. */
  bytes?: ByteHold;
  /** Progress, without its token, and log messages. A promise means that the reader is slow, until it resolves. */
  notify(notification: Notification): void | Promise<void>;
}

export type Reply = {
  outcome: Outcome;
  /** What the server was spoken to in. */
  revision: Revision;
  /** What follows (the next round, a task's polls) can be served only by this process. */
  local: boolean;
};

export type Topic =
  | { kind: 'resource'; uri: string }
  | { kind: 'task'; taskId: string }
  /** What a peer's own legacy connection sends outside any call. Replicas of any version exchange this name. */
  | { kind: 'asides'; logLevel?: LogLevel };

export interface Upstream {
  readonly settings: ServerSettings;
  /** What the last handshake found. Cheap enough for every call, which `status` is not. */
  readonly revision: Revision | undefined;
  /** Sends one round. A failure is a GatewayError, marked `unsent` only if the request provably did not run. */
  send(request: UpstreamRequest, exchange: Exchange): Promise<Reply>;
  /** Gives up a round that will get no answers. */
  abandon(requestState: string, reason: string): void;
  /** Shared, counted, and restored after a reconnect. Resolves, once subscribed, to a function that ends it. */
  watch(peer: Peer, topic: Topic, listener: (notification: Notification) => void): Promise<() => void>;
  /** Passes a client's notification to that peer's own legacy connection, if one is open. */
  tell(peer: Peer, notification: Notification): void;
  /** Names the connection that holds this peer's state; undefined where any connection will do. */
  affinity(peer: Peer): Promise<string | undefined>;
  /** Names the credential used for this agent. Agents with the same one may share lists. */
  credentialKey(agent: string): string;
  /**
   * The gateway's own connection, with list changes subscribed to. The next caller that needs a connection takes it over.
   * With `fresh`, the handshake is repeated. `agent` matters only where each agent has its own credential.
   */
  inspect(options: { agent?: string; fresh?: boolean }): Promise<Link>;
  /** Ends every connection that is not busy, and the rest once they are not, so that the next call starts anew. */
  recycle(): void;
  /** As `recycle`, for the connections under one agent's own login, or with no agent under the shared one. */
  recycleLogin(agent: string | undefined): void;
  /** Whether it takes OAuth tokens, by its settings or because it has asked for them. */
  readonly usesLogin: boolean;
  /** A question or a task of this release is open, so it is to stay for a while if the settings replace it. */
  hold(): void;
  /** What its next process would run. Undefined unless it is a stdio server. */
  programOrigin(): Promise<Origin | undefined>;
  /** Asks its registry. Undefined unless it runs a registry's package or an image. */
  versions(): Promise<VersionReport | undefined>;
  status(): UpstreamStatus;
}

/** One connection, for reading what its server offers. */
export interface Link {
  readonly description: Description;
  readonly credentialKey: string;
  /** The agent whose own connection this is. Absent on a shared one, and on the gateway's. */
  readonly agent?: string;
  /** Whether it was the gateway's own when this link was made. */
  readonly inspecting: boolean;
  /** The same for all links to one connection. */
  readonly identity: object;
  /** Whether it still takes calls. */
  readonly open: boolean;
  /** Whether it is a process or a session, of which the server may allow only one. */
  readonly stateful: boolean;
  /** Whether it declared what the gateway's own connection does. */
  readonly typical: boolean;
  /** Whether it is typical and, so far, holds nothing of one agent's. Its lists may then be shown to all. */
  readonly pristine: boolean;
  /** For lists. Rejects with a GatewayError if no answer comes. */
  request(method: string, params: JsonObject): Promise<Outcome>;
}

export type Description = {
  revision: Revision;
  serverInfo: JsonObject;
  capabilities: JsonObject;
  instructions?: string;
  ttlMs?: number;
};

export type UpstreamStatus = {
  transport: 'stdio' | 'streamable-http' | 'sse' | 'unknown';
  revision?: Revision;
  /** `waiting`: for its shared login or, where each agent logs in for itself, for any agent's. */
  health: 'unknown' | 'up' | 'down' | 'waiting';
  /** Why it is down, or what its shared login needs. */
  problem?: string;
  /** Whose login it takes. Absent if it takes none, as far as is known. */
  login?: 'shared' | 'agent';
  /** When it last sent anything, in ISO 8601. */
  lastSeenAt?: string;
  connections: number;
  /** Of the processes that the gateway has started for it, from their start to their end. */
  pids: number[];
  /** Whether its last process was started in a sandbox. Absent if it has no `sandbox`, or has not been started. */
  confined?: boolean;
  /** The last of its stderr, for the operator. */
  stderr?: string;
};

/** What a server runs as, by name: `package`, `image`, `program` and `script`, or `tls`. */
export type Origin = {
  kind: 'program' | 'tls';
  values: Record<string, string>;
  /** Values from the same command line that a stored pin may hold in place of the package, image or script. */
  misreadings?: string[];
};

/** The approved values of an origin. They are `established` once the server's first sync has been trusted. */
export type ProgramPins = { established: boolean; requested?: string; package?: string; image?: string };

export type VersionReport = {
  kind: 'npm' | 'python' | 'image';
  /** As the command line names it. */
  requested: string;
  /** The version, or the image's id or digest, that is started. Null if it is held to none. */
  current: string | null;
  /** The registry's latest version, or the digest of the image's tag there. */
  latest: string | null;
  outdated: boolean;
  /** Why there is no `latest`. */
  problem?: string;
};

export const LIST_KINDS = ['tools', 'prompts', 'resources'] as const;
export type ListKind = (typeof LIST_KINDS)[number];

/**
 * What the layers above do for a connection. A rejection refuses the connection, and the call that wanted it.
 * `release` is a release's key.
 */
export interface UpstreamHooks {
  /** Before a process starts, and before anything is written to a new TLS connection. */
  checkOrigin(release: string, origin: Origin): Promise<void>;
  /** Undefined where program pins are not enforced. */
  programPins(release: string): Promise<ProgramPins | undefined>;
  /** After the handshake of each new connection other than the gateway's own, before its first call. */
  checkConnection(release: string, link: Link): Promise<void>;
  listChanged(release: string, kind: ListKind, link: Link): void;
  /** The server may be another one now: a connection was lost, or its revision changed. */
  mayHaveChanged(release: string): void;
  /** A release that had left the settings, and was held, has now ended. */
  ended(release: string): void;
}

/** Something for the ledger, such as a question that could not be attributed. */
export type UpstreamEvent = { event: string; server: string; peer?: Peer; method: string; reasoning: string };

/** OAuth logins to HTTP servers. */
export interface Credentials {
  /** After a 401 from a server with no `oauth` settings: whether it is an OAuth token that it wants. */
  asksForLogin(server: ServerSettings, challenge: string | undefined): Promise<boolean>;
  /** The `Authorization` header, if a token is at hand. `agent` is given only where each agent logs in for itself. */
  authorization(server: ServerSettings, agent?: string): Promise<string | undefined>;
  /**
   * After a 401 or a 403 challenge: gets a better token, once for all waiters. Rejects with `login_required` if that
   * takes a person, and otherwise with `upstream_unauthorized`.
   */
  renew(
    server: ServerSettings,
    agent: string | undefined,
    refusal: { sent?: string; status: number; challenge?: string },
  ): Promise<void>;
}

export interface Upstreams {
  /** By a release's key, or by a server's id for its running release. */
  get(release: string): Upstream | undefined;
  /** Must be called once, before any request. */
  attach(hooks: UpstreamHooks): void;
  /** Ends an agent's connections at once, or those of one of its sessions when their calls have ended. */
  disconnect(agent: string, session?: string): void;
  close(): Promise<void>;
}
