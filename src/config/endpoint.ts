// What a client needs to know of the settings. Nothing else in the file is expanded, so no secret need be at hand.
import { resolve } from 'node:path';
import { asObject, asString, type Json } from '../protocol/json.js';
import { withoutBrackets } from './addresses.js';
import { ownKeys } from './dialects.js';
import { type Document, list } from './document.js';
import { type Overrides, withOverrides } from './overrides.js';
import { parseFile } from './parse.js';
import { withHome } from './paths.js';
import { conform } from './schema.js';
import { Source } from './source.js';
import { createExpander } from './variables.js';

export interface Endpoint {
  /** The gateway's base URL. Absent: it picks a port at each start. */
  url?: string;
  /** Each agent, with the variable from which the file takes its key, if it does. */
  agents: Map<string, string | undefined>;
}

const ANY_ADDRESS: Record<string, string> = { '0.0.0.0': '127.0.0.1', '::': '::1' };

export function readEndpoint(overrides: Pick<Overrides, 'file' | 'port'>): Endpoint {
  const { document, source } = overrides.file
    ? parseFile(resolve(withHome(overrides.file)))
    : { document: {}, source: new Source() };
  const file = asObject(document as Json);
  const typed = withOverrides(ownKeys(file, source), overrides, process.env, source);
  const address = { host: typed.host, port: typed.port, publicUrl: typed.publicUrl };
  const expand = createExpander(file, process.env, source);
  const { host, port, publicUrl } = conform<Document>('file', address, [], source, expand);

  const bare = withoutBrackets(host);
  const name = ANY_ADDRESS[bare] ?? bare;
  const own = `${typed.tls ? 'https' : 'http'}://${name.includes(':') ? `[${name}]` : name}:${port}`;
  const agents = Object.entries(asObject(typed.agents));
  return {
    url: publicUrl ?? (port === 0 ? undefined : own),
    agents: new Map(agents.map(([agent, entry]) => [agent, keyVariableOf(entry)])),
  };
}

function keyVariableOf(agent: Json | undefined): string | undefined {
  const { key, keys } = asObject(agent);
  return /^\$\{(?:env:)?([A-Za-z_]\w*)\}$/.exec(asString(list<Json>(key, keys)[0]) ?? '')?.[1];
}
