// Reads a command line that fetches what it runs: npx, uvx, docker and their like.
import type { StdioTransport } from '../config/settings.js';

export type Launch =
  | { kind: 'npm' | 'python'; launcher: string; spec: string; name: string; version?: string }
  | { kind: 'image'; launcher: string; image: string };

type Launcher = {
  kind: Launch['kind'];
  /** The words that begin its command line. */
  commands: string[];
  /** Options that name the package. */
  naming: string[];
  takesValue(option: string): boolean;
};

const NPM_VALUES = /^(-[cw]|--(call|cache|registry|prefix|userconfig|loglevel|workspace|node-options|shell))$/;
const PYTHON_VALUES =
  /^(-[pwifcb]|--(python|with(-.+)?|(default-|extra-)?index(-url|-strategy)?|find-links|constraints|overrides|env-file|directory|project|cache-dir|config-file|prerelease|resolution|exclude-newer|(refresh|reinstall|upgrade)-package|pip-args))$/;
/** Nearly every option of `docker run` takes a value, so these are the ones that do not. */
const IMAGE_SWITCHES =
  /^(-[ditqP]+|--(rm|init|interactive|tty|detach|privileged|read-only|quiet|publish-all|no-healthcheck|oom-kill-disable|sig-proxy|replace))$/;

const LAUNCHERS: Launcher[] = [
  {
    kind: 'npm',
    commands: ['npx', 'npm exec', 'npm x', 'bunx', 'bun x', 'pnpx', 'pnpm dlx', 'yarn dlx'],
    naming: ['-p', '--package'],
    takesValue: (option) => NPM_VALUES.test(option),
  },
  {
    kind: 'python',
    commands: ['uvx', 'uv tool run', 'pipx run'],
    naming: ['--from', '--spec'],
    takesValue: (option) => PYTHON_VALUES.test(option),
  },
  {
    kind: 'image',
    commands: ['docker run', 'docker container run', 'podman run', 'podman container run'],
    naming: [],
    takesValue: (option) => /^(-.|--.+)$/.test(option) && !IMAGE_SWITCHES.test(option),
  },
];

const SPECS = {
  npm: /^((?:@[\w.-]+\/)?\w[\w.-]*)(?:@(?:[=v]?(\d+\.\d+\.\d+[\w.+-]*)|[^:/]*))?$/,
  python: /^(\w[\w.-]*)(?:\[[^\]]*\])?(?:(?:==|@)(\d[\w.!+-]*)|[<>=!~@][^:/]*)?$/,
};

/** Undefined for any other command, and for a package given as a path or a URL. */
export function launchOf({ command, args }: Pick<StdioTransport, 'command' | 'args'>): Launch | undefined {
  const launcher = programName(command);
  const [first, wrapped, ...rest] = args;
  if (launcher === 'cmd' && first?.toLowerCase() === '/c' && wrapped) return launchOf({ command: wrapped, args: rest });
  for (const candidate of LAUNCHERS) {
    const words = candidate.commands
      .map((text) => text.split(' '))
      .find((own) => own.every((word, index) => word === (index === 0 ? launcher : args[index - 1])));
    const spec = words && targetOf(candidate, args.slice(words.length - 1));
    if (!spec) continue;
    if (candidate.kind === 'image') return { kind: 'image', launcher, image: spec };
    const [, name, version] = SPECS[candidate.kind].exec(spec) ?? [];
    return name ? { kind: candidate.kind, launcher, spec, name, version } : undefined;
  }
  return undefined;
}

/** The package that a command fetches without naming its exact version, so that any start may run new code. */
export function unversionedPackage(transport: Pick<StdioTransport, 'command' | 'args'>): string | undefined {
  const launch = launchOf(transport);
  return launch && launch.kind !== 'image' && launch.version === undefined ? launch.name : undefined;
}

export function programName(command: string): string {
  return command.replace(/^.*[\\/]/, '').replace(/\.(exe|cmd|bat)$/i, '');
}

function targetOf({ naming, takesValue }: Launcher, args: string[]): string | undefined {
  for (let index = 0; index < args.length; index++) {
    const arg = args[index] as string;
    if (!arg.startsWith('-')) return arg;
    const [option = '', ...value] = arg.split('=');
    if (naming.includes(option)) return value.length > 0 ? value.join('=') : args[index + 1];
    if (value.length === 0 && takesValue(option)) index++;
  }
  return undefined;
}
