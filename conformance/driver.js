// The "client" of the suite's client mode: a gateway whose only server is the scenario's mock, and calls made through it.
import { clientCalls, connect } from './client-calls.js';
import { startGateway } from './gateway.js';

const { MCP_CONFORMANCE_SCENARIO: scenario, MCP_CONFORMANCE_CONTEXT: context = '{}' } = process.env;
if (!Object.hasOwn(clientCalls, scenario)) throw new Error(`Add the scenario ${scenario} to client-calls.js.`);

// Exiting, unlike dying of the signal, also ends the gateway.
process.on('SIGTERM', () => process.exit(1));

const gateway = await startGateway({ url: process.argv.at(-1) });
let client;
try {
  client = await connect(gateway.url);
  await clientCalls[scenario](client, JSON.parse(context));
} finally {
  await client?.close();
  await gateway.stop();
  console.error(gateway.log());
}
