// A server's pins as one authenticated row.
import type { ServerSettings } from '../../config/settings.js';
import { digestOf } from '../../protocol/digest.js';
import { parseJson, stringifyJson } from '../../protocol/json.js';
import type { Statement, Store } from '../../store/store.js';
import { launchOf } from '../../upstream/launchers.js';
import type { PinRecord } from './record.js';

const PURPOSE = 'pins';

/** Version 0 is no row. `record` is absent then, and when the row fails its MAC. */
export type StoredPins = { version: number; record?: PinRecord };

export async function loadPins({ database, keys }: Store, settings: ServerSettings): Promise<StoredPins> {
  const server = rowKeyOf(settings);
  const [row] = await database.all<{ version: number; record: string; mac: string }>(
    'SELECT version, record, mac FROM pins WHERE server = ?',
    [server],
  );
  if (!row) return { version: 0 };
  const text = signedText(server, row.version, row.record);
  if (!keys.verifyMac(PURPOSE, text, row.mac)) return { version: row.version };
  const mac = keys.mac(PURPOSE, text);
  // Pins can go unchanged for longer than a previous secret is kept.
  if (mac !== row.mac)
    await database.run('UPDATE pins SET mac = ? WHERE server = ? AND mac = ?', [mac, server, row.mac]);
  return { version: row.version, record: parseJson(row.record) as PinRecord };
}

/** Changes no row if another process has written since `replaces` was read. */
export function writePins({ keys }: Store, settings: ServerSettings, replaces: number, record: PinRecord): Statement {
  const server = rowKeyOf(settings);
  const text = stringifyJson(record);
  return {
    sql: `INSERT INTO pins (server, version, record, mac) VALUES (?, ?, ?, ?)
          ON CONFLICT (server) DO UPDATE SET version = excluded.version, record = excluded.record, mac = excluded.mac
          WHERE pins.version = ?`,
    params: [server, replaces + 1, text, keys.mac(PURPOSE, signedText(server, replaces + 1, text)), replaces],
  };
}

/** Servers on the command line are told apart by that line, less a package's version, whose change is a mismatch. */
function rowKeyOf({ id, fronted, transport }: ServerSettings): string {
  if (!fronted) return id;
  if (transport.type !== 'stdio') return `${id} ${digestOf(transport.url)}`;
  const launch = launchOf(transport);
  if (!launch) return `${id} ${digestOf([transport.cwd ?? '', transport.command, ...transport.args])}`;
  return `${id} ${digestOf(launch.kind === 'image' ? launch.image.replace(/(:[^/@]*)?(@.*)?$/, '') : launch.name)}`;
}

function signedText(server: string, version: number, record: string): string {
  return `${JSON.stringify([server, version])}${record}`;
}
