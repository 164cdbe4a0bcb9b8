// The settings for a command that works on a data folder: those it is given, or else those last served from there.
import { ConfigError, loadSettings, type Overrides } from '../../config/index.js';
import type { Settings } from '../../config/settings.js';
import type { SecretsUsed } from '../../config/stand-ins.js';
import { CommandError } from '../exit.js';
import { lastRun } from '../last-run.js';
import type { OperatorFlags } from '../options.js';
import type { Needs } from './connection.js';
import { dataFolder, hasStore } from './folder.js';

export function localSettings(flags: OperatorFlags, { servers = [], trial, archive }: Needs): Settings {
  // Nothing listens, so a host off loopback is no danger.
  const own = { dataDir: flags.dataDir, allowAnonymous: true, onlyServers: servers === 'all' ? undefined : servers };
  const used = {
    callersKeys: (flags.token ?? flags.decideToken) !== undefined,
    servers: servers === 'all' || servers.length > 0,
  };
  const file = flags.config ?? (process.env.ISTHMUS_CONFIG || undefined);
  const named = file === undefined ? undefined : loadSettings({ ...own, file }, used);
  const dataDir = named?.dataDir ?? dataFolder(flags);
  const { path, ...run } = lastRun(dataDir);
  if (path && (!named || named.file === run.file)) process.env.PATH = path;
  const settings = named ?? asLastRun({ ...own, ...run, dataDir }, used);
  if (hasStore(settings) || (trial && settings.file)) {
    return archive === undefined ? settings : { ...settings, ledger: { archive } };
  }
  // Opening it would make an empty one, whose ledger verifies and which has nothing pending.
  const orFile = named ? '' : ', or its --config if that names the data folder or the database';
  const fix = `Pass the --data-dir that the gateway was started with${orFile}. Or ask it with --url.`;
  throw new CommandError('misuse', `No gateway has used ${dataDir}. ${fix}`);
}

function asLastRun(overrides: Overrides, used: SecretsUsed): Settings {
  try {
    return loadSettings(overrides, used);
  } catch (error) {
    if (!(error instanceof ConfigError) || !overrides.file) throw error;
    throw new ConfigError(`${error.message} The gateway last ran with that file. With --url it is not read.`);
  }
}
