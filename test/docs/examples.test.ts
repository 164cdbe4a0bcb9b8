// What the manual shows must be accepted by the real parsers: of the settings, and of the command line.
import { generateKeyPairSync } from 'node:crypto';
import { rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { split } from 'shlex';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { loadProgram } from '../../src/cli/main.js';
import { loadSettings } from '../../src/config/index.js';
import { checkPolicies } from '../../src/governance/index.js';
import { createAuthority } from '../support/certificates.js';
import { scratch } from '../support/site.js';
import { blocksOf, PAGES } from './manual.js';

const blocks = PAGES.flatMap(blocksOf);

describe('the settings in the manual', () => {
  const dir = scratch();
  beforeAll(() => {
    const authority = createAuthority();
    const { cert, key } = authority.issueForLoopback();
    const files = { 'server.crt': cert, 'server.key': key, 'agents-ca.crt': authority.root.cert };
    for (const [name, text] of Object.entries(files)) writeFileSync(join(dir, name), text);
    authority.remove();
  });
  afterAll(() => rmSync(dir, { recursive: true, force: true }));

  /** A value of the kind that the name of a variable or a file suggests. */
  function sampleFor(name) {
    if (name.endsWith('_URL')) return `https://hooks.example/${name}`;
    if (name.endsWith('_HASH')) return 'ab'.repeat(32);
    if (!name.endsWith('.pub')) return `a-value-that-is-long-enough-for-${name}`;
    return generateKeyPairSync('ec', { namedCurve: 'P-256' }).publicKey.export({ type: 'spki', format: 'pem' });
  }

  function problemsOf(text) {
    const env = Object.fromEntries([...text.matchAll(/\$\{(\w+)\}/g)].map(([, name]) => [name, sampleFor(name)]));
    const local = text.replace(/(?<=\$\{file:)[^}]+/g, (path) => {
      writeFileSync(join(dir, basename(path)), sampleFor(basename(path)));
      return basename(path);
    });
    const file = join(dir, 'isthmus.yaml');
    // Most examples show only some keys, and a file with no server gets a warning.
    writeFileSync(
      file,
      /^mcpServers:/m.test(text) ? local : `${local}mcpServers: { crm: { url: https://crm.example } }`,
    );
    const settings = loadSettings({ file, env });
    checkPolicies(settings);
    return [...settings.warnings, ...[...settings.servers.values()].flatMap(({ problem }) => problem ?? [])];
  }

  it.each(blocks.filter(({ language }) => language === 'yaml'))('load at $at', ({ text, title }) => {
    const isHelmValues = title?.endsWith('values.yaml');
    expect(problemsOf(isHelmValues ? stringify(parse(text).settings) : text)).toEqual([]);
  });
});

describe('the commands in the manual', () => {
  /** From `isthmus` to the end of its command: a pipe, a redirection or a comment. */
  const COMMAND = /^(?:\w+=\S+ |npx )*isthmus (.*?)(?: [|>#].*)?$/gm;
  const commands = blocks
    .filter(({ language }) => language === 'sh')
    .flatMap(({ text, at }) => [...text.replaceAll('\\\n', '').matchAll(COMMAND)].map(([, line]) => ({ line, at })));

  function doNothing(command) {
    command.configureOutput({ writeErr() {} });
    if (command.commands.length === 0) command.action(() => {});
    command.commands.forEach(doNothing);
  }

  it.each(commands)('have the right words and options at $at: $line', async ({ line }) => {
    const words = split(line);
    const program = await loadProgram(words[0]);
    doNothing(program);
    await expect(program.parseAsync(words, { from: 'user' })).resolves.toBe(program);
  });
});
