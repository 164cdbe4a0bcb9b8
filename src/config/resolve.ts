// From a parsed file, flags and variables to `Settings`.
import { isObject } from '../protocol/json.js';
import { callbackUrlProblem, isOpenToAll, withoutBrackets } from './addresses.js';
import { listServers, ownKeys } from './dialects.js';
import { digestOfSettings } from './digest.js';
import { type Document, list } from './document.js';
import { oauthOf, resolveIdentities } from './identities.js';
import { frontedServer, type Overrides, withOverrides } from './overrides.js';
import { defaultDataDir, locate } from './paths.js';
import { conform } from './schema.js';
import { isThisGateway } from './self.js';
import { resolveServers } from './servers.js';
import type { Limits, Settings } from './settings.js';
import type { Source } from './source.js';
import { type SecretsUsed, withStandIns } from './stand-ins.js';
import { tlsOf } from './tls.js';
import { resolveToolsets } from './toolsets.js';
import { duration, instant, size, timerDelay } from './units.js';
import { createExpander } from './variables.js';
import { resolveWorkspaces } from './workspaces.js';

const SAFE_SECRET_LENGTH = 16;

export function settingsOf(file: unknown, overrides: Overrides, source: Source, used?: SecretsUsed): Settings {
  if (!isObject(file)) throw source.error([], 'must be a mapping of keys to values, such as mcpServers.');
  const env = overrides.env ?? process.env;
  const typed = withOverrides(ownKeys(file, source), overrides, env, source);
  const expand = createExpander(file, env, source);
  const document = conform<Document>('file', typed, [], source, used ? withStandIns(expand, used) : expand);

  const listed = listServers(file, env, source);
  const fronted = frontedServer(overrides, source);
  if (fronted && listed.length > 0) {
    throw source.error([], 'lists servers, and so does the command line. Add that server to the file.');
  }
  if (fronted) listed.push(fronted);
  if (source.file && listed.length === 0) source.warn([], 'lists no servers. Put them under mcpServers.');
  for (const server of listed) {
    if (overrides.onlyServers?.includes(server.id) === false) server.disabled = true;
    if (server.disabled || fronted || !isThisGateway(server, document, source)) continue;
    source.warn(server.path, 'is this gateway itself, and is left out.');
    server.disabled = true;
  }
  const servers = resolveServers(listed, { file, env, source, pinning: document.pinning });
  const workspaces = resolveWorkspaces(document, listed, source);
  const toolsets = resolveToolsets(document, source);
  const { agents, operators } = resolveIdentities(document, { workspaces, toolsets }, source);

  const { host, port, allowAnonymous, oauth, logLevel, database, secret, alerts } = document;
  const settings = {
    file: source.file,
    host: withoutBrackets(host),
    port,
    publicUrl: document.publicUrl?.replace(/\/+$/, ''),
    advertiseUrl: advertiseUrlOf(document, source),
    allowedHosts: list(document.allowedHosts).map((name) => name.toLowerCase()),
    allowAnonymous,
    ...(typed.allowAnonymous !== undefined && !allowAnonymous && document.publicUrl && { closedBehindProxy: true }),
    cors: { origins: originsOf(document, source) },
    tls: tlsOf(document, source),
    logLevel,
    dataDir: document.dataDir ? locate(document.dataDir, source) : defaultDataDir(env),
    database,
    secret,
    previousSecrets: list(document.previousSecrets),
    servers,
    agents,
    operators,
    workspaces,
    toolsets,
    embeddings: embeddingsOf(document, source),
    oauth: oauth && oauthOf(oauth),
    caching: { maxTtl: duration(document.caching.maxTtl) },
    sseSunset: instant(document.sseSunset, ['sseSunset'], source),
    idempotency: idempotencyOf(document, source),
    ledger: ledgerOf(document, source),
    alerts,
    callbacks: callbacksOf(document, source),
    limits: limitsOf(document, source),
  };
  if (secret && secret.length < SAFE_SECRET_LENGTH) {
    source.warn(['secret'], 'is short enough to guess. Make one with: openssl rand -base64 32');
  }
  // Whoever writes the default out means the gateway to stay closed until agents are added to its store.
  if (isOpenToAll(settings) && typed.allowAnonymous === undefined) {
    throw source.error(
      ['host'],
      'is not loopback, and anyone could call. Add agents or oauth, or pass --allow-anonymous. If its agents come from "isthmus agents add", set allowAnonymous: false.',
    );
  }
  return { ...settings, digest: digestOfSettings(settings), warnings: source.warnings };
}

function advertiseUrlOf({ advertiseUrl }: Document, source: Source): string | undefined {
  if (advertiseUrl === undefined) return undefined;
  const { href, origin, hostname } = new URL(advertiseUrl);
  if (href === `${origin}/` && hostname !== '0.0.0.0' && hostname !== '[::]') return origin;
  throw source.error(
    ['advertiseUrl'],
    "must be this replica's own address with no path, such as http://10.0.0.1:8088.",
  );
}

function originsOf({ cors }: Document, source: Source): string[] {
  const origins = list(cors.origins).map((origin) => origin.toLowerCase().replace(/\/$/, ''));
  for (const origin of origins.filter((each) => !/^(\*|null|[\w+.-]+:\/\/[^/*]+)$/.test(each))) {
    source.warn(
      ['cors', 'origins'],
      `has ${origin}, which no browser sends. Write scheme and host, as https://app.example.`,
    );
  }
  return origins;
}

function embeddingsOf({ embeddings }: Document, source: Source): Settings['embeddings'] {
  return embeddings && { ...embeddings, timeout: timerDelay(embeddings.timeout, ['embeddings', 'timeout'], source) };
}

function idempotencyOf({ idempotency }: Document, source: Source): Settings['idempotency'] {
  const retention = duration(idempotency.retention);
  if (idempotency.forgetAfter === undefined) return { retention };
  const forgetAfter = duration(idempotency.forgetAfter);
  if (forgetAfter === 0 || forgetAfter < retention) {
    const message = `must be above zero, and no shorter than idempotency.retention (${idempotency.retention}).`;
    throw source.error(['idempotency', 'forgetAfter'], message);
  }
  return { retention, forgetAfter };
}

function ledgerOf({ ledger }: Document, source: Source): Settings['ledger'] {
  const archive = ledger.archive === undefined ? undefined : locate(ledger.archive, source);
  if (ledger.retention === undefined) return { archive };
  const retention = duration(ledger.retention);
  if (retention === 0)
    throw source.error(['ledger', 'retention'], 'must be above zero. Leave it out to keep every row.');
  if (archive === undefined) {
    throw source.error(['ledger', 'retention'], 'needs ledger.archive, the folder that old rows are moved to.');
  }
  return { retention, archive };
}

function callbacksOf({ callbacks }: Document, source: Source): Settings['callbacks'] {
  const allow = list(callbacks.allow);
  for (const [index, entry] of allow.entries()) {
    const url = new URL(entry);
    const problem =
      url.search || entry.includes('*') ? 'is a prefix, and takes no query or *' : callbackUrlProblem(url);
    if (problem) throw source.error(['callbacks', 'allow', index], `${problem}.`);
  }
  if (allow.length > 0 && !callbacks.secret) {
    throw source.error(['callbacks'], 'needs a secret, with which receivers check the signature.');
  }
  return { allow, secret: callbacks.secret };
}

function limitsOf({ limits }: Document, source: Source): Limits {
  const delay = (key: 'inputTtl' | 'idle' | 'drain'): number =>
    timerDelay(limits[key] as number, ['limits', key], source);
  const sizeIfSet = (key: keyof Limits): number | undefined =>
    limits[key] === undefined ? undefined : size(limits[key], ['limits', key], source);
  return {
    ...limits,
    requestBytes: size(limits.requestBytes, ['limits', 'requestBytes'], source),
    resultBytes: size(limits.resultBytes, ['limits', 'resultBytes'], source),
    bytes: sizeIfSet('bytes'),
    bytesPerAgent: sizeIfSet('bytesPerAgent'),
    inputTtl: delay('inputTtl'),
    idle: delay('idle'),
    drain: duration(limits.drain) && delay('drain'),
    sessionTtl: duration(limits.sessionTtl),
  };
}
