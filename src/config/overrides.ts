// Flags and environment variables, laid over the file before it is checked so that all three meet the same rules.
import { resolve } from 'node:path';
import { asObject, isObject, type Json, type JsonObject } from '../protocol/json.js';
import { isDvaraKey, type ListedServer } from './dialects.js';
import { withHome } from './paths.js';
import { ConfigError, type Source } from './source.js';

export interface Overrides {
  file?: string;
  port?: number | string;
  host?: string;
  dataDir?: string;
  allowAnonymous?: boolean;
  logLevel?: string;
  decideToken?: string;
  slackWebhookUrl?: string;
  /** A program and its arguments, fronted alone and unprefixed. */
  command?: string[];
  /** A URL, fronted alone and unprefixed. */
  upstream?: string;
  /** Where `command` starts. Absent: the working directory. */
  cwd?: string;
  /** Treats every server but these as disabled, so that their variables need not be set. */
  onlyServers?: string[];
  env?: NodeJS.ProcessEnv;
}

type Flag = Exclude<keyof Overrides, 'env'>;

/** Each key, with its variables in order of precedence and its flag. */
// biome-ignore format: a table
export const SOURCES: [key: string, variables: string[], flag?: Flag][] = [
  ['port',                      ['ISTHMUS_PORT'], 'port'],
  ['host',                      ['ISTHMUS_HOST'], 'host'],
  ['dataDir',                   ['ISTHMUS_DATA_DIR'], 'dataDir'],
  ['allowAnonymous',            ['ISTHMUS_ALLOW_ANONYMOUS'], 'allowAnonymous'],
  ['logLevel',                  ['ISTHMUS_LOG_LEVEL'], 'logLevel'],
  ['publicUrl',                 ['ISTHMUS_PUBLIC_URL']],
  ['advertiseUrl',              ['ISTHMUS_ADVERTISE_URL']],
  ['mode',                      ['ISTHMUS_MODE']],
  ['database',                  ['ISTHMUS_DATABASE']],
  ['secret',                    ['ISTHMUS_SECRET', 'DVARA_AUDIT_HMAC_SECRET']],
  ['previousSecrets',           ['ISTHMUS_PREVIOUS_SECRETS']],
  ['caching.maxTtl',            ['DVARA_MCP_GATEWAY_CACHING_MAX_TTL', 'DVARA_MCPGATEWAY_CACHING_MAXTTL']],
  ['agents.bearer-agent.key',   ['ISTHMUS_AGENT_TOKEN', 'CLAVENAR_LITE_TOKEN']],
  ['operators.operator.key',    ['ISTHMUS_DECIDE_TOKEN', 'CLAVENAR_LITE_DECIDE_TOKEN'], 'decideToken'],
  ['alerts.slackWebhookUrl',    ['ISTHMUS_SLACK_WEBHOOK_URL', 'CLAVENAR_LITE_SLACK_WEBHOOK_URL'], 'slackWebhookUrl'],
  ['alerts.slackSigningSecret', ['ISTHMUS_SLACK_SIGNING_SECRET']],
  ['alerts.teamsWebhookUrl',    ['ISTHMUS_TEAMS_WEBHOOK_URL']],
];

export function flagOf(flag: Flag): string {
  return `--${flag.replace(/[A-Z]/g, '-$&').toLowerCase()}`;
}

export function withOverrides(
  file: JsonObject,
  overrides: Overrides,
  env: NodeJS.ProcessEnv,
  source: Source,
): JsonObject {
  let document = withDvaraKeys(file, source);
  for (const [key, variables, flag] of SOURCES) {
    const given = flag && overrides[flag];
    // Kubernetes sets ISTHMUS_PORT=tcp://… in every pod beside a Service named isthmus.
    const variable = variables.find((name) => env[name] && !env[name].startsWith('tcp://'));
    const value = given ?? (variable && env[variable]);
    if (value === undefined) continue;
    source.origins.set(key, flag && given !== undefined ? flagOf(flag) : `${variable}`);
    document = withValue(document, key.split('.'), interpret(key, String(value))) as JsonObject;
  }
  return document;
}

/** DVARA's properties, dotted or nested as Spring allows. The gateway's own key comes first. */
function withDvaraKeys(file: JsonObject, source: Source): JsonObject {
  let document = Object.fromEntries(Object.entries(file).filter(([key]) => !isDvaraKey(key)));
  const visit = (path: string[], value: Json | undefined): void => {
    if (isObject(value)) for (const [key, member] of Object.entries(value)) visit([...path, key], member);
    else if (path.join('.').replace(/[-_]/g, '').toLowerCase() !== 'dvara.mcpgateway.caching.maxttl') {
      source.warn(path, 'has no counterpart here, and is ignored.');
    } else if (asObject(file.caching).maxTtl === undefined) {
      document = withValue(document, ['caching', 'maxTtl'], interpret('caching.maxTtl', String(value))) as JsonObject;
    }
  };
  for (const key of Object.keys(file).filter(isDvaraKey)) visit([key], file[key]);
  return document;
}

function interpret(key: string, text: string): Json {
  // Spring also writes a duration as ISO 8601 does, such as PT1M30S.
  if (key === 'caching.maxTtl') return text.replace(/^PT(.+)/i, (_whole, time: string) => time.toLowerCase());
  if (key === 'dataDir') return resolve(withHome(text));
  if (key === 'previousSecrets') return text.split(',').map((secret) => secret.trim());
  if (key === 'allowAnonymous') return text.toLowerCase().replace(/^1$/, 'true').replace(/^0$/, 'false');
  return text;
}

function withValue(parent: Json | undefined, [key, ...rest]: string[], value: Json): Json {
  if (key === undefined) return value;
  // What is not a mapping stays, for the schema to refuse.
  if (parent && !isObject(parent)) return parent;
  return { ...asObject(parent), [key]: withValue(asObject(parent)[key], rest, value) };
}

/** The one server that the command line names, if it names one. */
export function frontedServer(
  { command: [command, ...args] = [], upstream, cwd = process.cwd() }: Overrides,
  source: Source,
): ListedServer | undefined {
  if (command && upstream) throw new ConfigError('Give a command or --upstream, not both.');
  const entry: JsonObject | undefined = command ? { command, args, cwd } : upstream ? { url: upstream } : undefined;
  source.origins.set('server.url', '--upstream');
  if (!entry) return undefined;
  entry.prefix = false;
  return { id: 'server', path: ['server'], entry, dialect: 'common', disabled: false, fronted: true };
}
