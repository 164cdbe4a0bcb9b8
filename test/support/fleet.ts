// The fixture server of each era on each transport, for tests that must hold for every pair.
import { openFixture, stdioFixture } from './in-process.js';

const SERVERS = ['legacy-stdio', 'legacy-http', 'legacy-sse', 'modern-stdio', 'modern-http'];
export const PAIRS = ['legacy', 'modern'].flatMap((era) => SERVERS.map((server) => [era, server]));

const BRISK = ['--pause', '2'];

export async function startFleet() {
  const running = [];
  const entryOf = async (id) => {
    const [era, transport] = id.split('-');
    if (transport === 'stdio') return [id, stdioFixture(era, {}, ...BRISK)];
    const server = await openFixture('--era', era, '--transport', transport, ...BRISK);
    running.push(server);
    return [id, { url: server.url }];
  };
  const mcpServers = Object.fromEntries(await Promise.all(SERVERS.map(entryOf)));
  return { mcpServers, sseSunset: '2999-01-01', stop: () => Promise.all(running.map((server) => server.stop())) };
}
