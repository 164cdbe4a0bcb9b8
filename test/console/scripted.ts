import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../support/gateway.js';

export const tool = (name, description, properties = {}) => ({
  name,
  description,
  inputSchema: { type: 'object', properties },
});

/** A server that offers what `offer` was last given. `entry` goes under `mcpServers`. */
export function scripted(dir, name, script) {
  const file = join(dir, `${name}.script.json`);
  const offer = (next) => {
    writeFileSync(`${file}.new`, JSON.stringify({ ...script, ...next }));
    renameSync(`${file}.new`, file);
  };
  offer({});
  const args = [join(ROOT, 'test/catalog/scripted-server.js'), '--stdio', file];
  return { offer, entry: { command: process.execPath, args } };
}
