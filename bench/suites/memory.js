// Whether memory stays flat over a million calls.
import { finish, startIsthmus } from '../harness/isthmus.js';
import { IN_FLIGHT, throughput } from '../harness/load.js';
import { residentMegabytes } from '../harness/processes.js';
import { number, progress, target } from '../harness/report.js';

const PARTS = 10;
const READINGS = 5;

export async function run(options) {
  const total = options.quick ? 2_000 : 1_000_000;
  const gateway = await startIsthmus('memory', options);
  const clients = [await gateway.connect('legacy'), await gateway.connect('modern')];
  const figures = {};
  for (let part = 0; part < PARTS; part++) {
    const rss = [];
    for (let reading = 0; reading < READINGS; reading++) {
      await throughput(clients, { calls: total / PARTS / READINGS });
      rss.push(residentMegabytes(gateway.pid));
    }
    figures[`Up to ${number(gateway.calls())} calls`] = { rss };
    progress(`${number(gateway.calls())} calls`);
  }
  await finish(gateway);

  const parts = Object.values(figures);
  const method =
    `One run, with both eras of client and ${IN_FLIGHT} calls in flight. Each row is ${READINGS} readings. ` +
    'The first tenth is the warm-up, and flat means within 10%.';
  const flat = target('RSS MB in the last tenth against the second', parts.at(-1).rss, parts[1].rss, '≤', 1.1);
  return { method, figures, targets: [flat] };
}
