// The "client" of the suite's OAuth scenarios. It does as an operator would: runs `isthmus servers login`, follows the
// URL as a browser, calls a tool through the gateway, and logs in again if that fails.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';

const CLI = fileURLToPath(new URL('../bin/isthmus.js', import.meta.url));
const MAX_LOGINS = 3;
/** The client id that the suite expects where metadata documents are supported. Nothing fetches it. */
const CLIENT_METADATA_URL = 'https://conformance-test.local/client-metadata.json';

const { MCP_CONFORMANCE_SCENARIO: scenario, MCP_CONFORMANCE_CONTEXT: contextText = '{}' } = process.env;
const context = JSON.parse(contextText);
const folder = mkdtempSync(join(tmpdir(), 'isthmus-conformance-'));
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
process.on('SIGTERM', () => process.exit(1));

function save(name, text) {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

const oauth = {
  grant: scenario.includes('client-credentials') ? 'client_credentials' : 'authorization_code',
  clientId: context.client_id,
  clientSecret: context.client_secret,
  clientMetadataUrl: CLIENT_METADATA_URL,
  privateKey: context.private_key_pem && save('key.pem', context.private_key_pem),
  algorithm: context.signing_algorithm,
};
const config = save('config.json', JSON.stringify({ mcpServers: { upstream: { url: process.argv.at(-1), oauth } } }));
const flags = ['--config', config, '--data-dir', join(folder, 'data')];

async function logIn() {
  const command = spawn(process.execPath, [CLI, 'servers', 'login', 'upstream', ...flags], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  process.once('exit', () => command.kill());
  const closed = once(command, 'close');
  for await (const line of createInterface(command.stdout)) {
    if (URL.canParse(line.trim())) await (await fetch(line.trim())).text();
  }
  const [code] = await closed;
  if (code !== 0) throw new Error('The login failed.');
}

async function callThroughGateway() {
  const client = new Client({ name: 'oauth-driver', version: '1.0.0' });
  await client.connect(new StdioClientTransport({ command: process.execPath, args: [CLI, 'stdio', ...flags] }));
  try {
    const [tool] = (await client.listTools()).tools;
    if (!tool) throw new Error('The gateway lists no tool.');
    const result = await client.callTool({ name: tool.name, arguments: {} });
    if (result.isError) throw new Error(JSON.stringify(result));
  } finally {
    await client.close();
  }
}

for (let logins = 1; ; logins++) {
  if (oauth.grant === 'authorization_code') await logIn();
  try {
    await callThroughGateway();
    break;
  } catch (error) {
    if (logins === MAX_LOGINS) throw error;
    console.error(error.message);
  }
}
