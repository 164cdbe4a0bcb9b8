// An operator's command reads the same file as the gateway, often in a shell that has none of the gateway's variables.
// A secret that the command can do without must not stop it, least of all a block in the middle of an incident.
import { hash } from 'node:crypto';
import type { Expand, ExpandOrOmit } from './schema.js';
import { ConfigError, type Path } from './source.js';

const CALLERS_KEY = /^(agents|operators)\..+\.(key|keys|keyHash|keyHashes)(\.\d+)?$/;
const ONLY_FOR_SERVING = /^alerts\.|(^|\.)(oauth\.console\.clientSecret|input\.llm\.apiKey)$/;
const ONLY_WITH_SERVERS = /(^|\.)(embeddings\.apiKey|scans\.classifiers\.\d+\.headers\..+)$/;

/** Whether a command checks a caller's key, and whether it starts any server. */
export type SecretsUsed = { callersKeys: boolean; servers: boolean };

export function isCallersKey(path: Path): boolean {
  return CALLERS_KEY.test(path.join('.'));
}

/** A secret that is not used, and cannot be read, is left out. Where the settings demand a value, it gets a stand-in. */
export function withStandIns(expand: Expand, used: SecretsUsed): ExpandOrOmit {
  return (text, path, mark) => {
    try {
      return expand(text, path, mark);
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      const key = path.join('.');
      if (ONLY_FOR_SERVING.test(key)) return undefined;
      const isUnused = isCallersKey(path) ? !used.callersKeys : ONLY_WITH_SERVERS.test(key) && !used.servers;
      // This is valid both as a key and as the hash of one, and differs from caller to caller.
      if (isUnused) return hash('sha256', key);
      throw error;
    }
  };
}
