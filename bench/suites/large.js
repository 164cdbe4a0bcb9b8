// Whether a result ten times as large takes about ten times as long.
import { withConnection } from '../harness/connection.js';
import { finish, startIsthmus } from '../harness/isthmus.js';
import { interleave } from '../harness/load.js';
import { median, target } from '../harness/report.js';
import { documentOf } from '../programs/answers.js';

export async function run(options) {
  const [small, calls] = options.quick ? [50_000, 2] : [1_000_000, 10];
  const gateway = await startIsthmus('large', options);
  const client = await gateway.connect('modern');
  const contestants = Object.fromEntries([small, 10 * small].map((bytes) => [`${bytes / 1e6} MB`, bytes]));

  const measure = (bytes) =>
    withConnection(gateway.port, async (connection) => {
      const args = JSON.stringify({ text: 'The minutes, please.', count: 1, bytes });
      const expected = documentOf(bytes);
      const times = [];
      while (times.length < calls) times.push(await client.call(connection, 'bench__echo', args, expected));
      return { ms: median(times) };
    });
  for (const bytes of Object.values(contestants)) await measure(bytes);
  const figures = await interleave(contestants, options.rounds, measure);
  await finish(gateway);

  const [smaller, larger] = Object.keys(figures);
  const method = `A text result of prose from a stdio server, one at a time and ${calls} a round, timed to its last byte.`;
  const linear = target(`ms for ${larger} against ${smaller}`, figures[larger].ms, figures[smaller].ms, '≤', 12);
  return { method, figures, targets: [linear] };
}
