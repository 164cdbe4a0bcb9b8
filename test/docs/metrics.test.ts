import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { MODERN, rawClient } from '../support/clients.js';
import { openFixture, openGateway } from '../support/in-process.js';

test('the page has exactly the metrics that a gateway serves, with their types and labels', async () => {
  const server = await openFixture();
  onTestFinished(server.stop);
  // With `advertiseUrl`, for the one metric that needs it. A lone replica dials nobody.
  const gateway = await openGateway({ mcpServers: { a: { url: server.url } }, advertiseUrl: 'http://replica-1:8088' });
  onTestFinished(gateway.stop);
  await rawClient(gateway.mcp, { revision: MODERN }).call('a__echo', { message: 'hi' });
  const { text } = await gateway.api('/metrics');

  const page = readFileSync(new URL('../../docs/reference/metrics.md', import.meta.url), 'utf8');
  const rows = [...page.matchAll(/^\| `(\w+)` \| (counter|gauge|histogram) \| (.*?) \|/gm)];
  const served = [...text.matchAll(/^# TYPE (?!process_|nodejs_)(\w+) (\w+)/gm)];
  const namesAndTypes = (matches) => matches.map(([, name, type]) => `${name} ${type}`).sort();
  expect(namesAndTypes(rows)).toEqual(namesAndTypes(served));

  const sampled = rows.flatMap(([, name, , listed]) => {
    const [, labels] = new RegExp(`^${name}(?:_count)?\\{(.*)\\}`, 'm').exec(text) ?? [];
    return labels ? [{ name, listed: listed.match(/\w+/g), served: labels.match(/\w+(?==")/g) }] : [];
  });
  expect(sampled.map(({ name }) => name)).toContain('isthmus_release_calls_total');
  for (const { name, listed, served } of sampled) expect(served.sort(), name).toEqual(listed.sort());
});
