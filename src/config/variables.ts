// Variables, in the spellings of every desktop client. Text is read once, from left to right, so what a variable or a
// file holds is never expanded again. A `${…}` that is no variable may be a shell's, and then stays as it is.
import { homedir } from 'node:os';
import { basename, dirname, resolve, sep } from 'node:path';
import { asArray, asObject, asString, type JsonObject } from '../protocol/json.js';
import { baseFolder, isGeminiFile, projectFolder, readNamedFile, withHome } from './paths.js';
import type { Expand } from './schema.js';
import type { Path, Source } from './source.js';
import { isCallersKey } from './stand-ins.js';

type Entry = { path: Path; entry: JsonObject };

const REFERENCE_START = /\$\$\{|\$\{|\$([A-Za-z_]\w*)/;
const VARIABLE = /^(?:env:)?([A-Za-z_]\w*|\/)(?::-(.*))?$/s;
/** Outside Gemini's file a dollar sign is more often part of a password or a script, so only these are variables. */
const BARE_VARIABLE = /^(Bearer |Basic |[Tt]oken )?\$[A-Z_][A-Z0-9_]*(\/[^$]*)?$/;
/** What only a client can fill in, such as VS Code's `${config:python.path}`. A server would misread it. */
const CLIENT_REFERENCE = /^([A-Za-z]+:[A-Za-z_]|user_config\.)/;
const SOURCES_A_FILE = /(^|[;&\n])\s*(source|\.) +\S/;
const MAX_NESTING = 32;

/** With `server`, the expander is for that server's entry. */
export function createExpander(file: JsonObject, env: NodeJS.ProcessEnv, source: Source, server?: Entry): Expand {
  const folder = baseFolder(source);
  const editor = new Map([
    ['workspaceFolder', folder],
    ['workspaceRoot', folder],
    ['workspaceFolderBasename', basename(folder)],
    ['userHome', env.HOME || homedir()],
    ['pathSeparator', sep],
    ['/', sep],
  ]);

  /** What a client would have set. The environment and a default in the file come first. */
  function clientVariable(name: string): string | undefined {
    if (['CLAUDE_PLUGIN_ROOT', 'PLUGIN_ROOT', 'extensionPath'].includes(name)) return folder;
    if (['CLAUDE_PROJECT_DIR', 'workspacePath', 'cwd'].includes(name)) return projectFolder(source);
    return undefined;
  }

  function input(id: string, path: Path): string {
    const name = `ISTHMUS_INPUT_${id.toUpperCase().replace(/[^A-Z0-9]/g, '_')}`;
    const declared = asArray(file.inputs ?? asObject(file.mcp).inputs).map(asObject);
    const value = env[name] || asString(declared.find((entry) => entry.id === id)?.default);
    if (value) return value;
    throw source.error(path, `needs the input ${id}, and the gateway cannot prompt for it. Set ${name}.`);
  }

  /** The value of `${body}`, which follows the text `before`. Undefined: it is for the server to expand. */
  function braced(body: string, before: string, path: Path, depth: number): string | undefined {
    if (depth > MAX_NESTING) throw source.error(path, `nests variables more than ${MAX_NESTING} deep.`);
    const key = server && path[server.path.length];
    const onCommandLine = key === 'args' || key === 'command';
    if (body.startsWith('input:')) return input(body.slice('input:'.length), path);
    const [, name, fallback] = VARIABLE.exec(body) ?? [];
    if (!name) {
      if (body.startsWith('file:')) return contentOf(scan(body.slice('file:'.length), path, depth + 1), path, source);
      if (body.includes('{') || ((onCommandLine || key === 'env') && !CLIENT_REFERENCE.test(body))) return undefined;
      throw source.error(path, 'has a ${…} that is not a variable. Write ${NAME}, or $${ for a literal ${.');
    }
    const value = editor.get(name) ?? asString(env[name]);
    if (value) return value;
    if (onCommandLine && assigns(before, name)) return undefined;
    if (fallback !== undefined) return scan(fallback, path, depth + 1);
    if (onCommandLine && (isOwnVariable(name) || SOURCES_A_FILE.test(before))) return undefined;
    return clientVariable(name) ?? missing(name, path, source);
  }

  /** The value of `$name` within `text`. Undefined: it is literal text. */
  function bare(name: string, text: string, path: Path): string | undefined {
    if (!BARE_VARIABLE.test(text) && !(isGeminiFile(source) && asString(env[name]))) return undefined;
    const value = editor.get(name) ?? (asString(env[name]) || clientVariable(name));
    if (value || (isOwnVariable(name) && path.at(-2) === 'args')) return value;
    // What follows a bare dollar sign may be the rest of a password, so the name is not quoted.
    const fix = 'Set it; if this is literal text, pass it in a variable.';
    throw source.error(path, `reads as a $NAME that is not set. ${fix}`);
  }

  /** A launcher such as mcp-remote expands these itself, which keeps them off the command line. */
  function isOwnVariable(name: string): boolean {
    return Object.hasOwn(asObject(server?.entry.env), name);
  }

  function scan(text: string, path: Path, depth: number, mark = (value: string): string => value): string {
    let expanded = '';
    for (let at = 0; ; ) {
      const found = REFERENCE_START.exec(text.slice(at));
      if (!found) return expanded + text.slice(at);
      const [opening, name] = found;
      const start = at + found.index;
      const after = start + opening.length;
      const end = opening === '${' ? closingBrace(text, after) : undefined;
      let value: string | undefined;
      if (opening === '$${') value = '${';
      else if (name) value = depth === 0 ? bare(name, text, path) : undefined;
      else if (end !== undefined) value = braced(text.slice(after, end), text.slice(0, start), path, depth);
      expanded += text.slice(at, start) + (value === undefined ? opening : mark(value));
      at = value === undefined || end === undefined ? after : end + 1;
    }
  }

  return (text, path, mark) => (source.origins.has(path.join('.')) ? text : scan(text, path, 0, mark));
}

/**
 * For the entries of Codex, Zed and opencode. None of them expands `${…}`, so there it is meant for the server.
 * opencode has `{env:NAME}` and `{file:PATH}`, and Codex's keys that name a variable are read as the first.
 */
export function createPlainExpander(env: NodeJS.ProcessEnv, source: Source): Expand {
  return (text, path, mark = (value) => value) =>
    text.replace(/(?<!\$)\{(env|file):([^{}]+)\}/g, (_whole, kind: string, name: string) => {
      if (kind === 'file') return mark(contentOf(resolve(dirname(source.file ?? ''), withHome(name)), path, source));
      const value = asString(env[name]);
      if (value) return mark(value);
      throw source.error(path, `needs the variable ${name}, which is empty or not set. Set it.`);
    });
}

function missing(name: string, path: Path, source: Source): never {
  // A default would be a key that anyone who reads the file could use.
  const fix = isCallersKey(path) ? 'Set it.' : `Set it, or write \${${name}:-default}.`;
  throw source.error(path, `needs the variable ${name}, which is empty or not set. ${fix}`);
}

/** Editors and `echo` end a file with a line break, which is no part of a key. */
function contentOf(file: string, path: Path, source: Source): string {
  const content = readNamedFile(file, path, source).trim();
  if (!content) throw source.error(path, 'names a file that is empty. Put the value in it.');
  return content;
}

function closingBrace(text: string, from: number): number | undefined {
  for (let at = from, open = 1; at < text.length; at++) {
    if (text[at] === '{') open++;
    else if (text[at] === '}' && --open === 0) return at;
  }
  return undefined;
}

/** Whether a script has given the variable a value by now, as `d=1; …`, `for d in …` and `read d` do. */
function assigns(script: string, name: string): boolean {
  const assignment = `(^|[\\s;&|(])${name} ?=[^;&\\n]*[;&\\n]`;
  return new RegExp(`${assignment}|\\bfor +${name}\\b|\\bread +([\\w-]+ +)*${name}\\b`).test(script);
}
