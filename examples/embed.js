// A gateway inside your own program, in front of one stdio server: node embed.js COMMAND [ARG…]
import { once } from 'node:events';
import { createGateway } from 'isthmus-mcp';

const [command, ...args] = process.argv.slice(2);

// `config` is what a settings file would hold. ISTHMUS_PORT and the other variables still apply.
const gateway = await createGateway({
  config: {
    mcpServers: { tools: { command, args } },
    policy: { rules: [{ tool: 'tools__delete_*', action: 'deny', reason: 'Nothing may be deleted.' }] },
  },
});

console.log(`${await gateway.listen()}/mcp`);
await Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')]);
await gateway.close();
