import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { loadSettings, resolveSettings } from '../../src/config/index.js';
import { nameSlugs, uriSlugs } from '../../src/config/slugs.js';
import { folderWith, load, refusal } from './files.js';

describe("desktop clients' files", () => {
  it('reads Claude Desktop, with a BOM, CRLF, comments and trailing commas', () => {
    const text =
      '\uFEFF// mine\r\n{"globalShortcut":"","preferences":{},\r\n"mcpServers":{"My Files":{"command":"npx","args":["a",9007199254740997,],},},}';
    const { servers, warnings } = load('claude_desktop_config.json', text);
    expect(warnings).toEqual([]);
    expect(servers.get('My Files')).toMatchObject({
      slug: 'My-Files',
      uriSlug: 'my-files',
      transport: { args: ['a', '9007199254740997'] },
    });
  });

  it("reads ~/.claude.json: the user's servers and this project's", () => {
    const { servers, warnings } = load('.claude.json', {
      numStartups: 3,
      oauthAccount: {},
      mcpServers: {
        a: { type: 'stdio', command: 'user' },
        b: { type: 'http', url: '${BASE:-https://b.example}/mcp', oauth: { callbackPort: 8123 } },
      },
      projects: {
        [process.cwd()]: { mcpServers: { a: { command: 'project' } } },
        '/other': { mcpServers: { c: { command: 'c' } } },
      },
    });
    expect([...servers.values()].map((server) => server.transport)).toMatchObject([
      { command: 'project' },
      {
        type: 'streamable-http',
        url: 'https://b.example/mcp',
        oauth: { grant: 'authorization_code', redirectPort: 8123 },
      },
    ]);
    expect(warnings).toEqual([expect.stringContaining('projects["/other"] has servers that are left out')]);
  });

  it('reads VS Code: inputs, envFile and the workspace folder', () => {
    const folder = folderWith({
      '.env': '# note\r\nA=from file\r\nexport B="two"\r\nC=file\r\n',
      '.vscode/mcp.json': {
        inputs: [
          { id: 'api-key', password: true },
          { id: 'region', default: 'eu' },
        ],
        servers: {
          s: {
            command: 'node',
            args: ['${workspaceFolder}${/}s.js', '${input:region}'],
            envFile: '${workspaceFolder}/.env',
            env: { C: '${input:api-key}', D: 5, E: null },
            dev: {},
          },
        },
      },
    });
    const file = join(folder, '.vscode/mcp.json');
    const { servers, warnings } = loadSettings({ file, env: { ISTHMUS_INPUT_API_KEY: 'k' } });
    expect(warnings).toEqual([]);
    expect(servers.get('s')?.transport).toEqual({
      type: 'stdio',
      command: 'node',
      args: [join(folder, 's.js'), 'eu'],
      env: { A: 'from file', B: 'two', C: 'k', D: '5' },
      cwd: folder,
    });
    expect(refusal(() => loadSettings({ file, env: {} }))).toMatch(
      /servers\.s\.env\.C needs the input api-key.*Set ISTHMUS_INPUT_API_KEY/,
    );
  });

  it.each([{ mcp: { servers: { s: { command: 'x' } } } }, { 'mcp.servers': { s: { command: 'x' } } }])(
    'reads VS Code settings.json',
    (part) => {
      const { servers, warnings } = load('settings.json', { 'editor.fontSize': 13, ...part });
      expect([[...servers.keys()], warnings]).toEqual([['s'], []]);
    },
  );

  it('reads Cursor', () => {
    const server = {
      url: 'https://s.example/mcp',
      headers: { 'X-Key': '${env:KEY}' },
      auth: { CLIENT_ID: 'id', scopes: ['read'] },
    };
    const { servers } = load(
      '.cursor/mcp.json',
      { mcpServers: { server, off: { command: '${UNSET}', disabled: true } } },
      { KEY: 'k' },
    );
    expect([...servers.values()]).toMatchObject([
      { transport: { type: 'detect', headers: { 'X-Key': 'k' }, oauth: { clientId: 'id', scopes: ['read'] } } },
    ]);
  });

  it('reads Gemini CLI, whose own keys overlap ours', () => {
    const { servers, warnings, agents } = load(
      '.gemini/settings.json',
      {
        model: { name: 'm' },
        tools: { sandbox: true },
        extensions: { disabled: [] },
        agents: { overrides: {} },
        mcp: { excluded: ['gone'] },
        mcpServers: {
          web: {
            httpUrl: 'https://w.example/mcp?k=$KEY',
            headers: { Authorization: 'Bearer $KEY' },
            timeout: 30000,
            trust: true,
            includeTools: ['a'],
            excludeTools: ['b'],
          },
          gone: { command: 'x' },
        },
      },
      { KEY: 'k' },
    );
    expect([warnings, agents.size]).toEqual([[], 0]);
    expect([...servers.values()]).toMatchObject([
      {
        timeout: 30_000,
        tools: { include: ['a'], exclude: ['b'] },
        transport: {
          type: 'streamable-http',
          url: 'https://w.example/mcp?k=k',
          headers: { Authorization: 'Bearer k' },
        },
      },
    ]);
  });

  it.each(['http', 'streamable-http', 'streamableHttp', 'streamable_http'])('takes the type %s', (type) => {
    const { servers } = resolveSettings({ mcpServers: { s: { type, url: 'https://s.example' } } }, { env: {} });
    expect(servers.get('s')?.transport.type).toBe('streamable-http');
  });

  it('reads a small bare timeout as seconds, and says so', () => {
    const { servers, warnings } = load('a.json', { mcpServers: { s: { command: 'x', timeout: 60 } } });
    expect([servers.get('s')?.timeout, warnings]).toEqual([60_000, [expect.stringContaining('read as 60s')]]);
  });
});

describe('variables', () => {
  it.each([
    ['${A}-${env:A}', 'a-a'],
    ['${EMPTY:-x}${UNSET:-}', 'x'],
    ['$A', 'a'],
    ['pa$$word$A', 'pa$$word$A'],
    ['echo $A', 'echo $A'],
    ['$${A}', '${A}'],
    ['${NESTED}', '${A}'],
    ['Authorization:${OWN}', 'Authorization:${OWN}'],
  ])('%s is %s', (typed, value) => {
    const { servers } = resolveSettings(
      { mcpServers: { s: { command: 'x', args: [typed], env: { OWN: 'o' } } } },
      { env: { A: 'a', EMPTY: '', NESTED: '${A}' } },
    );
    expect(servers.get('s')?.transport).toMatchObject({ args: [value] });
  });
});

describe('slugs', () => {
  it('lets a valid id keep its name against a look-alike', () => {
    expect([...nameSlugs(['a b', 'a-b', 'x__y_', 'Zürich']).values()]).toEqual([
      expect.stringMatching(/^a-b-[0-9a-f]{8}$/),
      'a-b',
      'x_y',
      'Zurich',
    ]);
  });

  it('are valid, unique and the same in any order', () => {
    const id = fc.string({ unit: fc.constantFrom(...'aA1_-. +é日'), minLength: 1, maxLength: 4 });
    fc.assert(
      fc.property(fc.uniqueArray(id, { maxLength: 12 }), (ids) => {
        for (const [slugsOf, valid] of [
          [nameSlugs, /^(?!.*__)[\w-]*[^_]$/],
          [uriSlugs, /^[a-z][a-z0-9.-]*$/],
        ] as const) {
          const slugs = slugsOf(ids);
          expect(new Set(slugs.values()).size).toBe(ids.length);
          for (const slug of slugs.values()) expect(slug).toMatch(valid);
          expect(slugsOf(ids.toReversed())).toEqual(slugs);
        }
      }),
      { seed: 1, numRuns: 300 },
    );
  });
});
