// Two replicas behind round-robin nginx, configured as docs/reference/replicas.md says.
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { freePort } from '../../fixtures/free-port.js';
import { connect, MODERN, rawClient, textOf } from '../support/clients.js';
import { ACCEPT, startGate } from '../support/gate.js';
import { stdioFixture } from '../support/in-process.js';
import { startIssuer } from '../support/issuer.js';
import { nginxAvailable, nginxTitle, startNginx } from '../support/nginx.js';
import { withReplicas } from '../support/replicas.js';

const key = 'key-ann';

withReplicas((site) =>
  describe.skipIf(!nginxAvailable)(`behind ${nginxTitle}`, () => {
    let gate;
    let issuer;
    let nginx;
    let replicas;

    beforeAll(async () => {
      [gate, issuer] = await Promise.all([startGate(), startIssuer()]);
      const port = await freePort();
      replicas = await site.open(2, {
        mcpServers: { gate: { url: gate.url }, old: stdioFixture('legacy'), new: stdioFixture('modern') },
        publicUrl: `http://127.0.0.1:${port}`,
        oauth: { issuer: issuer.url },
        agents: { ann: { key } },
      });
      nginx = await startNginx(
        replicas.map(({ url }) => url),
        { port },
      );
    });
    afterAll(() => Promise.all([nginx?.stop(), gate?.stop(), issuer?.close()]));

    test('the probes answer, and the metrics are not open', async () => {
      const statusOf = async (path) => (await fetch(nginx.url + path)).status;
      expect(await Promise.all(['/health', '/readyz', '/metrics'].map(statusOf))).toEqual([200, 200, 401]);
    });

    test('a challenge leads to metadata that names the public URL, whose tokens every replica takes', async () => {
      const { status, headers } = await rawClient(nginx.mcp, { revision: MODERN }).send('tools/list');
      const [, address] = /resource_metadata="(.*?)"/.exec(headers.get('www-authenticate'));
      expect([status, new URL(address).origin]).toEqual([401, nginx.url]);
      expect(await (await fetch(address)).json()).toMatchObject({
        resource: nginx.mcp,
        authorization_servers: [issuer.url],
      });
      const client = rawClient(nginx.mcp, { revision: MODERN, key: await issuer.sign({ aud: nginx.mcp }) });
      for (const _ of replicas) expect((await client.call('gate__act')).result.effects).toBeGreaterThan(0);
    });

    test.each(['modern', 'legacy'])('the official %s client answers servers of both eras', async (era) => {
      const handlers = { 'elicitation/create': () => ACCEPT };
      const client = await connect(era, nginx.mcp, { key, capabilities: { elicitation: {} }, handlers });
      onTestFinished(() => client.close());
      for (const name of ['old__ask', 'new__ask']) {
        const { structuredContent } = await client.callTool({ name, arguments: { rounds: 3 } });
        expect(structuredContent.answers).toEqual([ACCEPT, ACCEPT, ACCEPT]);
      }
      const { body } = await replicas[0].api('/admin/audit?agent=ann&limit=16');
      if (era === 'modern') expect(new Set(body.flatMap((row) => row.policy_decision.replica ?? [])).size).toBe(2);
    });

    test('progress is not held back until the answer', async () => {
      const params = { name: 'gate__wait', arguments: {}, _meta: { progressToken: 1 } };
      const started = rawClient(nginx.mcp, { revision: MODERN, key }).start('tools/call', params);
      const call = await gate.next();
      const progress = { progressToken: call.params._meta.progressToken, progress: 1 };
      call
        .stream()
        .write(`data: ${JSON.stringify({ jsonrpc: '2.0', method: 'notifications/progress', params: progress })}\n\n`);
      const { messages, finished } = await started;
      await expect.poll(() => messages).toHaveLength(1);
      call.response.end(`data: ${JSON.stringify(call.answer())}\n\n`);
      expect(textOf((await finished).result)).toBe('done');
    });

    test("a modern client's disconnect cancels its call", async () => {
      const leaving = new AbortController();
      rawClient(nginx.mcp, { revision: MODERN, key })
        .call('gate__wait', {}, { signal: leaving.signal })
        .catch(() => {});
      const { response } = await gate.next();
      leaving.abort();
      await expect.poll(() => response.closed).toBe(true);
    });

    test('the longest session id and a large request pass', async () => {
      const declaring = (characters) => {
        const capabilities = { experimental: { padding: { text: '語'.repeat(characters) } } };
        return rawClient(nginx.mcp, { revision: '2025-11-25', key, capabilities, name: '語'.repeat(1000) });
      };
      expect((await declaring(2000).initialize()).error.message).toContain('at most 2048 bytes');
      const client = declaring(665);
      await client.initialize();
      const answer = await client.call('gate__act', { text: 'x '.repeat(1_000_000) });
      expect([client.session.length > 2000, answer.status]).toEqual([true, 200]);
    });

    test('calls go on when a replica has stopped', async () => {
      await replicas[0].close();
      const client = rawClient(nginx.mcp, { revision: MODERN, key });
      for (let n = 0; n < 4; n++) expect(textOf((await client.call('old__echo', { message: 'hi' })).result)).toBe('hi');
    });
  }),
);
