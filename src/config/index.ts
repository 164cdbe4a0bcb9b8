import { resolve } from 'node:path';
import type { Overrides } from './overrides.js';
import { parseFile } from './parse.js';
import { withHome } from './paths.js';
import { settingsOf } from './resolve.js';
import type { Settings } from './settings.js';
import { Source } from './source.js';
import type { SecretsUsed } from './stand-ins.js';

export type { Overrides } from './overrides.js';
export { createLiveSettings, keepFixed, watchFile } from './reload.js';
export { ConfigError } from './source.js';

/**
 * Settings from flags, then variables, then the file that `overrides.file` or ISTHMUS_CONFIG names, if any. With `used`,
 * they are for a command, and must never serve callers.
 */
export function loadSettings(overrides: Overrides = {}, used?: SecretsUsed): Settings {
  const frontsOneServer = Boolean(overrides.command?.length || overrides.upstream);
  const file = overrides.file ?? (frontsOneServer ? undefined : (overrides.env ?? process.env).ISTHMUS_CONFIG);
  if (!file) return resolveSettings({}, overrides);
  const { document, source } = parseFile(resolve(withHome(file)));
  return settingsOf(document, overrides, source, used);
}

/** The same from a file already parsed. `overrides.file` only names it, and anchors its relative paths. */
export function resolveSettings(document: unknown, overrides: Overrides = {}): Settings {
  return settingsOf(document ?? {}, overrides, new Source(overrides.file && resolve(overrides.file)));
}
