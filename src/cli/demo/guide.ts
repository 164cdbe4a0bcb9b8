// What the demo prints. Each command is one line, so that it works as pasted.
import { MODERN, NEWEST_LEGACY } from '../../protocol/revisions.js';
import { heading, line } from '../print.js';
import { modernMeta } from './client.js';
import { AGENT_TOKEN, OPERATOR_TOKEN } from './settings.js';

export function printGuide(url: string): void {
  const curl = (method: string, params: object, ...headers: string[]): string => {
    const all = [`Authorization: Bearer ${AGENT_TOKEN}`, 'Content-Type: application/json', ...headers];
    const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method, params });
    return `  curl -sS -w '\\n' ${url}/mcp ${all.map((header) => `-H '${header}'`).join(' ')} -d '${body}'`;
  };
  line(`Behind it are "bank", which speaks only ${NEWEST_LEGACY} and older, and "rates", which speaks only ${MODERN}.`);
  line(`The agent's key is ${AGENT_TOKEN}, and the operator's is ${OPERATOR_TOKEN}.`);

  heading(`A ${MODERN} client calls the legacy server:`);
  const balance = { name: 'balance', arguments: {}, _meta: modernMeta('curl') };
  line(curl('tools/call', balance, `MCP-Protocol-Version: ${MODERN}`, 'Mcp-Method: tools/call', 'Mcp-Name: balance'));

  heading(`A ${NEWEST_LEGACY} client calls the modern server:`);
  const convert = { name: 'rates__convert', arguments: { amount: 100, from: 'USD', to: 'EUR' } };
  line(curl('tools/call', convert, `MCP-Protocol-Version: ${NEWEST_LEGACY}`));

  heading('A transfer waits for review. Approve it in the console, then send it again:');
  line(
    "  (An MCP client would wait for the ruling. With the method call_tool, of Clavenar's API, curl need not.)",
    'dim',
  );
  line(curl('call_tool', { name: 'wire_transfer', arguments: { to: 'acct-1', amount: 100 } }));

  heading('Operator commands work too, such as:');
  line(`  ${ownCommand()} pending list --url ${url} --token ${OPERATOR_TOKEN}`);

  heading('The console, signed in:');
  line(`  ${url}/console/#token=${OPERATOR_TOKEN}`);
  line();
}

/** Under `npm start` the command is not on the PATH of the terminal. */
function ownCommand(): string {
  return process.env.npm_lifecycle_event === 'start' ? 'node bin/isthmus.js' : 'isthmus';
}
