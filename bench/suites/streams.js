// What an idle notification stream costs in memory.
import { setTimeout as sleep } from 'node:timers/promises';
import { ERAS } from '../harness/client.js';
import { Connection } from '../harness/connection.js';
import { startIsthmus } from '../harness/isthmus.js';
import { interleave } from '../harness/load.js';
import { residentMegabytes } from '../harness/processes.js';
import { number, target } from '../harness/report.js';

const AT_ONCE = 50;
const PATIENCE_MS = 300_000;
const BUDGET_KB = 50;

/** A legacy session has one stream, so each stream has a client of its own. */
async function openStream(gateway, era) {
  const client = await gateway.connect(era);
  const connection = await Connection.open(gateway.port, PATIENCE_MS);
  await client.listen(connection);
  return connection;
}

async function measure(gateway, era, count, idleMs) {
  const streams = [];
  const openUpTo = async (total) => {
    while (streams.length < total) {
      streams.push(...(await Promise.all(Array.from({ length: AT_ONCE }, () => openStream(gateway, era)))));
    }
    await sleep(idleMs);
    return residentMegabytes(gateway.pid);
  };
  // The first few pay for code that is loaded once.
  const before = await openUpTo(AT_ONCE);
  const rss = await openUpTo(AT_ONCE + count);
  const ended = streams.filter((stream) => !stream.isStreaming).length;
  if (ended > 0) throw new Error(`${ended} of the ${era} streams ended while idle.`);
  for (const stream of streams) stream.close();
  await gateway.stop();
  return { rss, perStream: (1000 * (rss - before)) / count };
}

export async function run(options) {
  // Long enough for every stream to be sent a keep-alive.
  const [count, idleMs] = options.quick ? [AT_ONCE, 50] : [5_000, 6_000];
  const contestants = Object.fromEntries(Object.keys(ERAS).map((era) => [`Streams of ${era} clients`, era]));
  const figures = await interleave(contestants, options.rounds, async (era, round) =>
    measure(await startIsthmus(`streams-${era}-${round + 1}`, options), era, count, idleMs),
  );
  const targets = Object.entries(figures).map(([name, { perStream }]) =>
    target(`${name}: kB each against the budget`, perStream, [BUDGET_KB], '<', 1),
  );
  const method =
    `The growth in RSS of a new gateway that takes ${number(count)} streams: a session's GET, or ` +
    "`subscriptions/listen`. It includes garbage not yet collected, but not the kernel's socket buffers.";
  return { method, figures, targets };
}
