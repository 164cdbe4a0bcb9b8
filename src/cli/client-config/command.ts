// `isthmus client-config`. Only the entry goes to stdout, so that it can be redirected into a file.
import { Command } from 'commander';
import type { Endpoint } from '../../config/endpoint.js';
import { didYouMean } from '../../config/spelling.js';
import type { AgentView } from '../../operator/api.js';
import { printable } from '../../util/printable.js';
import { urlOf, withApi } from '../access/api.js';
import { dataFolder } from '../access/folder.js';
import { CommandError } from '../exit.js';
import { lastRun } from '../last-run.js';
import { examples, type LocalFlags } from '../options.js';
import { CLIENTS } from './clients.js';

type Flags = LocalFlags & { url?: string; agent?: string; name: string; keyVariable?: string; key: boolean };

const DEFAULT_VARIABLE = 'ISTHMUS_KEY';

const NOTES = `
It prints the entry on stdout, and where to put it on stderr. It changes no
file, and never reads or prints a key.

Without --url or ISTHMUS_URL, the address comes from --config, ISTHMUS_CONFIG
or the gateway's last run. With none of those it is http://127.0.0.1:8088.

If the settings take the agent's key from a variable, the entry names the same
variable. The entry has no key if neither the settings nor the database has an
agent.`;

export function clientConfigCommand(): Command {
  return new Command('client-config')
    .description('print the entry that connects a client to the gateway')
    .argument('<client>', Object.keys(CLIENTS).join(', '))
    .option('--agent <name>', 'the agent that the client acts as')
    .option('--config <file>', 'the settings file (default: the one last served from the data folder)')
    .option('--data-dir <dir>', 'the data folder (default: ~/.local/state/isthmus)')
    .option('--url <url>', 'where the client reaches the gateway (or ISTHMUS_URL)')
    .option('--name <name>', "the server's name in the client", 'isthmus')
    .option('--key-variable <name>', `the variable that holds the key (default: the file's, or ${DEFAULT_VARIABLE})`)
    .option('--no-key', 'send no key: the gateway is anonymous, or the client signs in')
    .addHelpText('after', NOTES)
    .addHelpText(
      'after',
      examples(
        'client-config cursor --agent ci',
        'client-config codex --url https://mcp.example >> ~/.codex/config.toml',
      ),
    )
    .action(printEntry);
}

async function printEntry(typed: string, flags: Flags): Promise<void> {
  const client = clientNamed(typed);
  const given = urlOf(flags);
  const named = flags.config ?? (process.env.ISTHMUS_CONFIG || undefined);
  const { file, port } = named || given ? { file: named, port: undefined } : lastRun(dataFolder(flags));
  // `isthmus stdio` notes the port 0.
  const endpoint = (await import('../../config/endpoint.js')).readEndpoint({ file, port: port || undefined });
  const base = given ?? endpoint.url;
  if (!base) throw new CommandError('misuse', 'With port 0 the gateway picks a port at each start. Pass --url.');
  const isInFile = flags.agent === undefined ? endpoint.agents.size > 0 : endpoint.agents.has(flags.agent);
  if (file && !isInFile) for (const name of await storedAgents(flags)) endpoint.agents.set(name, undefined);
  const variable = keyVariable(flags, file ? endpoint.agents : undefined);

  console.log(client.entry({ name: flags.name, url: mcpUrl(base), variable }));
  console.error(`Add this to ${client.file}.`);
  if (!variable) return;
  const whose = flags.agent ? `the key of the agent ${printable(flags.agent)}` : "an agent's key";
  console.error(client.keyAdvice?.(variable) ?? `Set ${variable} to ${whose} where the client starts.`);
}

/** None if the store is out of reach, as it is on a developer's machine that has only the file. */
function storedAgents({ config, dataDir }: Flags): Promise<string[]> {
  return withApi({ config, dataDir }, {}, (api) => api.get<AgentView[]>('/admin/agents')).then(
    (agents) =>
      agents.filter(({ source, status }) => source === 'store' && status !== 'revoked').map(({ name }) => name),
    () => [],
  );
}

function clientNamed(typed: string): (typeof CLIENTS)[string] {
  const letters = (name: string): string => name.toLowerCase().replace(/[^a-z]/g, '');
  for (const [name, client] of Object.entries(CLIENTS)) {
    if ([letters(name), ...client.aliases].includes(letters(typed))) return client;
  }
  throw new CommandError('misuse', `There is no entry for ${typed}. ${didYouMean(typed, Object.keys(CLIENTS))}`);
}

/** `agents` is absent where no settings file says who may call. A key is then the likelier need. */
function keyVariable({ agent, key, keyVariable: given }: Flags, agents?: Endpoint['agents']): string | undefined {
  if (agents && agent !== undefined && !agents.has(agent)) {
    throw new CommandError('misuse', `The settings have no agent ${agent}. ${didYouMean(agent, agents.keys())}`);
  }
  if (given !== undefined && !/^[A-Za-z_]\w*$/.test(given)) {
    throw new CommandError('misuse', `--key-variable takes a variable's name, such as ${DEFAULT_VARIABLE}.`);
  }
  if (!key) return undefined;
  if (given || !agents) return given ?? DEFAULT_VARIABLE;
  if (agents.size === 0) return undefined;
  const [only] = agents.size === 1 ? agents.keys() : [];
  return agents.get(agent ?? only ?? '') ?? DEFAULT_VARIABLE;
}

/** A URL that already names `/mcp`, or one server under it, stays. A password in it is left out. */
function mcpUrl(base: string): string {
  if (!/^https?:\/\//i.test(base) || !URL.canParse(base)) {
    throw new CommandError('misuse', '--url must start with http:// or https://, as http://127.0.0.1:8088.');
  }
  const { origin, pathname } = new URL(base);
  const path = pathname.replace(/(\/console)?\/*$/, '');
  return origin + (/\/mcp(\/|$)/.test(path) ? path : `${path}/mcp`);
}
