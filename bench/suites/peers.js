// The governed path against a bare forwarder and two proxies that govern nothing, before one stdio server.
import { readFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { Client, ERAS } from '../harness/client.js';
import { finish, STDIO_SERVER, startIsthmus } from '../harness/isthmus.js';
import { compareCalls, IN_FLIGHT, latency } from '../harness/load.js';
import { fromRoot, residentMegabytes, startServer } from '../harness/processes.js';
import { median, target } from '../harness/report.js';

const SERVER = [STDIO_SERVER.command, ...STDIO_SERVER.args];
const FLAGS = {
  'mcp-proxy': ['--host', '127.0.0.1', '--', ...SERVER],
  // By default it logs every message, and starts a process for every request.
  supergateway: [
    ...['--logLevel', 'none', '--stateful', '--outputTransport', 'streamableHttp'],
    ...['--stdio', SERVER.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(' ')],
  ],
};
/** supergateway cannot put a modern client before a legacy server. */
const PEERS = [
  ['mcp-proxy', 'legacy'],
  ['mcp-proxy', 'modern'],
  ['supergateway', 'legacy'],
];

async function startPeer(name) {
  const { bin, version } = JSON.parse(readFileSync(fromRoot(`node_modules/${name}/package.json`), 'utf8'));
  const preload = pathToFileURL(fromRoot('bench/programs/loopback.js')).href;
  const server = await startServer([
    '--import',
    preload,
    fromRoot(`node_modules/${name}/${bin[name]}`),
    ...FLAGS[name],
  ]);
  return { ...server, version };
}

export async function run(options) {
  const contestants = {};
  const gateways = {};
  for (const era of Object.keys(ERAS)) {
    const name = `Isthmus, ${era} client`;
    gateways[name] = await startIsthmus(`peers-${era}`, options);
    contestants[name] = [await gateways[name].connect(era)];
  }
  const forwarder = await startServer([fromRoot('bench/programs/forwarder.js'), ...SERVER]);
  contestants['Bare forwarder'] = [await Client.connect(forwarder, 'legacy')];
  for (const [name, era] of PEERS) {
    const peer = await startPeer(name);
    contestants[`${name} ${peer.version}, ${era} client`] = [await Client.connect(peer, era)];
  }

  const figures = await compareCalls(contestants, options, { seconds: 4 }, async (clients) => ({
    rss: residentMegabytes(clients[0].pid),
    latency: await latency(clients, options.quick ? { calls: 20 } : { seconds: 2 }),
  }));
  for (const [name, gateway] of Object.entries(gateways)) figures[name].bytes = [await finish(gateway)];

  /** The samples of a metric for each of the named peers, from the lowest median to the highest. */
  const ranked = (metric, peers = Object.keys(FLAGS)) =>
    Object.keys(figures)
      .filter((name) => peers.some((peer) => name.startsWith(peer)))
      .map((name) => figures[name][metric])
      .sort((a, b) => median(a) - median(b));
  const targets = Object.keys(gateways).flatMap((name) => [
    target(`${name}: calls/s against the fastest peer`, figures[name].perSecond, ranked('perSecond').at(-1), '≥', 3),
    target(`${name}: CPU µs/call against the leanest peer`, figures[name].cpu, ranked('cpu')[0], '≤', 1 / 3),
    target(`${name}: ms against mcp-proxy's best`, figures[name].latency, ranked('latency', ['mcp-proxy'])[0], '≤', 1),
    target(`${name}: RSS MB against the smallest peer`, figures[name].rss, ranked('rss')[0], '<', 1),
  ]);
  const method =
    `One legacy stdio server, ${IN_FLIGHT} calls in flight, and a process for each row. ` +
    'CPU and RSS are of that process, without the server. supergateway runs with `--stateful --logLevel none`.';
  return { method, figures, targets };
}
