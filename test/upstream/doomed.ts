// Starts a server that will not stop, prints its pids, and waits to be killed.
import { startProcess } from '../../src/upstream/transports/processes.js';

const args = ['fixtures/faulty/stdio.js', '--stubborn'];
const server = startProcess({ type: 'stdio', command: process.execPath, args, env: {} });
server.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'state' } })}\n`);
server.stdout.once('data', (line) => {
  const { pid, grandchild } = JSON.parse(line).result;
  console.log(JSON.stringify([pid, grandchild]));
});
