// The demo's legacy server. It is built on the SDK's 1.x line, so it needs `initialize`.
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { z } from 'zod';

const server = new McpServer({ name: 'bank', version: '1.0.0' });
let balance = 250_000;

server.registerTool(
  'balance',
  { description: 'Read the balance of the demo account.', annotations: { readOnlyHint: true } },
  () => ({ content: [{ type: 'text', text: `The balance is ${balance}.` }] }),
);

server.registerTool(
  'wire_transfer',
  {
    description: 'Send pretend money to an account.',
    inputSchema: { to: z.string(), amount: z.number().positive() },
    annotations: { destructiveHint: true },
  },
  ({ to, amount }) => {
    if (amount > balance)
      return { content: [{ type: 'text', text: `The balance is only ${balance}.` }], isError: true };
    balance -= amount;
    return { content: [{ type: 'text', text: `sent ${amount} to ${to}` }] };
  },
);

await server.connect(new StdioServerTransport());
