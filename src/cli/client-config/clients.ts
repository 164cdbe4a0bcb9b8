// The entry that each client needs to reach the gateway, and where that client keeps it.
import { stringify as toToml } from 'smol-toml';

interface Target {
  /** The server's name in the client. */
  name: string;
  url: string;
  /** The variable that holds the agent's key. Absent: the client sends none. */
  variable?: string;
}

interface Client {
  /** Other spellings, in lower case and without punctuation. */
  aliases: string[];
  file: string;
  entry(target: Target): string;
  /** How the key reaches the client, where exporting the variable will not do. */
  keyAdvice?(variable: string): string;
}

const VSCODE_INPUT = 'isthmus-key';

export const CLIENTS: Record<string, Client> = {
  'claude-code': {
    aliases: ['claude', 'claudecli', 'claudecodecli'],
    file: ".mcp.json in the project, or ~/.claude.json for all of the user's projects",
    entry: ({ name, url, variable }) =>
      toJson({ mcpServers: { [name]: { type: 'http', url, headers: variable && bearer(`\${${variable}}`) } } }),
  },
  'claude-desktop': {
    aliases: ['desktop', 'claudeapp', 'claudefordesktop'],
    file: 'claude_desktop_config.json, which Settings > Developer > Edit Config opens',
    entry: (target) => toJson({ mcpServers: { [target.name]: bridged(target) } }),
    keyAdvice: (variable) =>
      `Claude Desktop passes on no variables from your shell, so add "env": { "${variable}": "…" } to the entry.`,
  },
  cursor: {
    aliases: ['cursorcli', 'cursoragent', 'cursoride'],
    file: '.cursor/mcp.json in the project, or ~/.cursor/mcp.json',
    entry: ({ name, url, variable }) =>
      toJson({ mcpServers: { [name]: { url, headers: variable && bearer(`\${env:${variable}}`) } } }),
  },
  vscode: {
    aliases: ['code', 'vsc', 'visualstudiocode', 'vscodeinsiders'],
    file: '.vscode/mcp.json in the project, or the file that "MCP: Open User Configuration" opens',
    entry: ({ name, url, variable }) =>
      toJson({
        inputs: variable && [{ type: 'promptString', id: VSCODE_INPUT, description: 'Isthmus key', password: true }],
        servers: { [name]: { type: 'http', url, headers: variable && bearer(`\${input:${VSCODE_INPUT}}`) } },
      }),
    keyAdvice: () => 'VS Code asks for the key once, and stores it.',
  },
  codex: {
    aliases: ['codexcli', 'openaicodex'],
    file: '~/.codex/config.toml',
    entry: ({ name, url, variable }) =>
      toToml({ mcp_servers: { [name]: { url, bearer_token_env_var: variable } } }).trimEnd(),
  },
  gemini: {
    aliases: ['geminicli', 'googlegemini'],
    file: '.gemini/settings.json in the project, or ~/.gemini/settings.json',
    entry: ({ name, url, variable }) =>
      toJson({ mcpServers: { [name]: { httpUrl: url, headers: variable && bearer(`\${${variable}}`) } } }),
  },
  opencode: {
    aliases: ['opencodeai'],
    file: 'opencode.json in the project, or ~/.config/opencode/opencode.json',
    entry: ({ name, url, variable }) =>
      toJson({
        // Otherwise opencode answers a refused key by starting a login.
        mcp: {
          [name]: { type: 'remote', url, ...(variable && { oauth: false, headers: bearer(`{env:${variable}}`) }) },
        },
      }),
  },
  zed: {
    aliases: ['zededitor'],
    file: '~/.config/zed/settings.json',
    entry: (target) =>
      toJson({ context_servers: { [target.name]: target.variable ? bridged(target) : { url: target.url } } }),
  },
};

/** Claude Desktop's file takes no URL, and Zed's no variable. mcp-remote takes both, and keeps the key out of `ps`. */
function bridged({ url, variable }: Target): object {
  const args = ['-y', 'mcp-remote@0.15.1', url];
  if (url.startsWith('http:')) args.push('--allow-http');
  if (variable) args.push('--header', `Authorization:Bearer \${${variable}}`);
  return { command: 'npx', args };
}

function bearer(reference: string): object {
  return { Authorization: `Bearer ${reference}` };
}

function toJson(value: object): string {
  return JSON.stringify(value, undefined, 2);
}
