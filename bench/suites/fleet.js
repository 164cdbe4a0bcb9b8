// Ten times the servers and tools: the cost of a call, and of a warm tools/list.
import { withConnection } from '../harness/connection.js';
import { finish, startIsthmus } from '../harness/isthmus.js';
import { compareCalls, IN_FLIGHT } from '../harness/load.js';
import { fromRoot, startServer } from '../harness/processes.js';
import { median, number, target } from '../harness/report.js';

const range = (length) => Array.from({ length }, (_, index) => index);

function timeLists(client, lists) {
  return withConnection(client.port, async (connection) => {
    const times = [];
    while (times.length < 2 * lists) {
      const { result, ms } = await client.request(connection, 'tools/list', '');
      if (result.tools.length !== client.tools.length) {
        throw new Error(`tools/list has ${result.tools.length} tools, not ${client.tools.length}.`);
      }
      times.push(ms);
    }
    // The first half is the warm-up.
    return median(times.slice(lists));
  });
}

export async function run(options) {
  const [fewest, toolsEach, lists] = options.quick ? [1, 5, 2] : [10, 50, 20];
  const { port } = await startServer([fromRoot('bench/programs/http-server.js')]);
  const contestants = {};
  const gateways = [];
  for (const count of [fewest, 10 * fewest]) {
    const ids = range(count).map((index) => `server${index}`);
    const servers = ids.map((id) => [id, { url: `http://127.0.0.1:${port}/legacy/${id}/${toolsEach}` }]);
    const tools = range(toolsEach).flatMap((index) => ids.map((id) => `${id}__echo${index}`));
    const gateway = await startIsthmus(`fleet-${count}`, options, { mcpServers: Object.fromEntries(servers) });
    contestants[`${count} servers, ${number(tools.length)} tools`] = [await gateway.connect('modern', tools)];
    gateways.push(gateway);
  }

  const listTime = async ([client]) => ({ list: await timeLists(client, lists) });
  const figures = await compareCalls(contestants, options, { seconds: 5 }, listTime);
  for (const gateway of gateways) await finish(gateway);

  const [small, large] = Object.values(figures);
  const targets = [
    target('CPU µs/call, the large fleet against the small', large.cpu, small.cpu, '≤', 1.1),
    target('Warm tools/list ms, the large fleet against the small', large.list, small.list, '≤', 12),
  ];
  const method =
    `Legacy HTTP servers, all in one process. A modern client calls every tool in turn, ${IN_FLIGHT} in flight. ` +
    'Linear means at most 12 times the time for 10 times the tools.';
  return { method, figures, targets };
}
