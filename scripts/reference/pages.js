// The generated files of docs/reference. A page's prose is edited in the page; only its marked blocks are replaced.
import { readFileSync } from 'node:fs';
import { apiBlocks } from './api.js';
import { commandsBlocks } from './commands.js';
import { errorsBlocks } from './errors.js';
import { fill } from './markdown.js';
import { metricsBlocks } from './metrics.js';
import { openApiDocument } from './openapi/document.js';
import { settingsBlocks } from './settings.js';

export const pathOf = (file) => new URL(`../../docs/reference/${file}`, import.meta.url);

const page = (source, blocks) => async (file) => {
  const notice = `<!-- "npm run docs" generates the marked blocks from ${source}. Edit the rest here. -->`;
  const body = readFileSync(pathOf(file), 'utf8').replace(/^<!--.*\n/, '');
  return `${notice}\n${fill(body, await blocks())}`;
};

const GENERATORS = {
  'metrics.md': page('src/telemetry/metric-catalog.ts', metricsBlocks),
  'errors.md': page('src/protocol/errors.ts', errorsBlocks),
  'settings.md': page('schemas/config.schema.json and src/config/overrides.ts', settingsBlocks),
  'commands.md': page('the help of the commands in src/cli', commandsBlocks),
  'api.md': page('src/operator/route-roles.ts, scripts/reference/operations and schemas', apiBlocks),
  'openapi.json': () => `${JSON.stringify(openApiDocument(), null, 2)}\n`,
};

export const FILES = Object.keys(GENERATORS);

/** Resolves to what the file should hold. */
export const generate = (file) => GENERATORS[file](file);
