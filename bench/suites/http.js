// Each era of client before each era of HTTP server, against the bare forwarder.
import { Client, ERAS } from '../harness/client.js';
import { finish, startIsthmus } from '../harness/isthmus.js';
import { compareCalls, IN_FLIGHT } from '../harness/load.js';
import { fromRoot, startServer } from '../harness/processes.js';
import { target } from '../harness/report.js';

const FLOOR = 'Bare forwarder';

export async function run(options) {
  const { port } = await startServer([fromRoot('bench/programs/http-server.js')]);
  const urlOf = (era) => `http://127.0.0.1:${port}/${era}/bench`;
  const forwarder = await startServer([fromRoot('bench/programs/forwarder.js'), urlOf('legacy')]);
  const contestants = { [FLOOR]: [await Client.connect(forwarder, 'legacy')] };
  const gateways = {};
  for (const client of Object.keys(ERAS)) {
    for (const server of Object.keys(ERAS)) {
      const name = `Isthmus, ${client} client, ${server} server`;
      const mcpServers = { bench: { url: urlOf(server) } };
      gateways[name] = await startIsthmus(`http-${client}-${server}`, options, { mcpServers });
      contestants[name] = [await gateways[name].connect(client)];
    }
  }

  const figures = await compareCalls(contestants, options, { seconds: 3 });
  for (const gateway of Object.values(gateways)) await finish(gateway);
  const targets = Object.keys(gateways).map((name) =>
    target(`${name}: CPU µs/call against the forwarder`, figures[name].cpu, figures[FLOOR].cpu, '≤', 2.5),
  );
  return { method: `One HTTP server that answers in JSON, and ${IN_FLIGHT} calls in flight.`, figures, targets };
}
