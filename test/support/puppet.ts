// A server of both eras inside the test's process, which says whatever the test has it say.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, Server } from '@modelcontextprotocol/server';

/**
 * Every tool reports any `puppet.progress` and answers with `puppet.result`, and a read with the entry of
 * `puppet.contents` for its URI. The params of each call gather in `puppet.calls`.
 */
export async function startPuppet(tools, contents = {}) {
  const handler = createMcpHandler(() => {
    const server = new Server({ name: 'puppet', version: '1.0.0' }, { capabilities: { tools: {}, resources: {} } });
    server.setRequestHandler('tools/list', () => ({
      tools: puppet.tools.map((tool) => ({ inputSchema: { type: 'object' }, ...tool })),
    }));
    server.setRequestHandler('tools/call', async ({ params }, { mcpReq }) => {
      puppet.calls.push(params);
      const progressToken = params._meta?.progressToken;
      if (progressToken !== undefined && puppet.progress) {
        await mcpReq.notify({ method: 'notifications/progress', params: { progressToken, ...puppet.progress } });
      }
      return puppet.result;
    });
    server.setRequestHandler('resources/list', () => ({ resources: [] }));
    server.setRequestHandler('resources/read', ({ params: { uri } }) => ({ contents: [{ uri, ...contents[uri] }] }));
    return server;
  });
  const http = createServer(toNodeHandler(handler)).listen(0, '127.0.0.1');
  await once(http, 'listening');
  const puppet = {
    url: `http://127.0.0.1:${http.address().port}/mcp`,
    tools,
    contents,
    result: { content: [] },
    calls: [],
    async stop() {
      http.close().closeAllConnections();
      await once(http, 'close');
    },
  };
  return puppet;
}
