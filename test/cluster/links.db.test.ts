// Calls over a direct link, with a relay on the wire that records, cuts and tampers.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Links } from '../../src/cluster/links.js';
import { Remote } from '../../src/cluster/remote.js';
import { resolveSettings } from '../../src/config/index.js';
import { Cancellation } from '../../src/protocol/call.js';
import { Keyring } from '../../src/store/keys.js';
import { onBothDatabases } from '../store/backends.js';
import { testClock } from '../support/clock.js';
import { startWire } from '../support/wire.js';

const UNSENT = { code: 'replica_gone', unsent: true };
const UNCERTAIN = { code: 'replica_gone', unsent: false };
const untilCancelled = (_, { cancellation }) => new Promise((resolve) => cancellation.onCancel(resolve));

onBothDatabases((newSite) => {
  async function replica(site, serve = async (payload) => payload, { keys, advertises = true } = {}) {
    const store = await site.open();
    const server = createServer().listen(0, '127.0.0.1');
    await once(server, 'listening');
    const wire = Object.assign(await startWire(), { port: server.address().port });
    const [clock, log, ran, metrics] = [testClock(), { info() {}, warn: vi.fn() }, [], { gauge: vi.fn() }];
    const settings = { advertiseUrl: advertises ? wire.url : undefined };
    const links = new Links(settings, { bus: store.bus, keys: keys ?? store.keys }, { log, metrics }, clock);
    const remote = new Remote(store.bus, (...call) => ran.push(call[0]) && serve(...call), links);
    const heard = new Set();
    store.bus.subscribe('remote.address', (_, from) => heard.add(from));
    const send = vi.spyOn(store.bus, 'send');
    await links.advertise(server);
    onTestFinished(() => remote.close().then(() => [server.close(), wire.stop()]));
    return {
      ...{ store, remote, wire, ran, log, clock, heard, port: wire.port },
      byBus: () => send.mock.calls.filter(([, topic]) => topic === 'remote').length,
      failed: async () => (await metrics.gauge.mock.calls[0][1]()).at(-1).value,
      call: (to, payload, more) =>
        remote
          .call(to.store.bus.replica, payload, { cancellation: new Cancellation(), notify() {}, ...more })
          .catch(({ code, unsent }) => ({ code, unsent })),
    };
  }
  async function pair(serve, options = {}) {
    const site = await newSite();
    const there = await replica(site, serve, options);
    const here = await replica(site);
    if (options.advertises !== false) await expect.poll(() => here.heard.size, { interval: 5 }).toBe(1);
    return { site, here, there };
  }

  test('a call, its notifications, its cancellation and its ending share one link, and none is readable there', async () => {
    const { here, there } = await pair(async (payload, exchange) => {
      if (payload !== 'a-long-job') return payload;
      for (const method of ['first', 'second']) await exchange.notify({ method });
      return untilCancelled(payload, exchange);
    });
    const cancellation = new Cancellation();
    const notified = [];
    const notify = ({ method }) => void (notified.push(method) === 2 && cancellation.cancel('no longer wanted'));
    const large = 'é'.repeat(300_000);
    const answers = await Promise.all([
      here.call(there, 'a-long-job', { cancellation, notify }),
      here.call(there, large),
    ]);
    expect([answers[0], answers[1] === large, notified]).toEqual(['no longer wanted', true, ['first', 'second']]);
    expect([here.byBus(), there.byBus(), there.wire.connections]).toEqual([0, 0, 1]);
    expect(Buffer.concat(there.wire.sent).includes('a-long-job')).toBe(false);
  });

  test('a call whose link breaks is cancelled, may have run, and is not sent again', async () => {
    const endings = [];
    const { here, there } = await pair(async (payload, exchange) =>
      payload === 'cut' ? endings.push(await untilCancelled(payload, exchange)) : payload,
    );
    const cut = here.call(there, 'cut');
    await expect.poll(() => there.ran, { interval: 5 }).toEqual(['cut']);
    there.wire.cut();
    expect(await cut).toEqual(UNCERTAIN);
    expect(await here.call(there, 'next')).toBe('next');
    expect([there.ran, endings, here.byBus()]).toEqual([['cut', 'next'], ['The replicas lost contact.'], 0]);
  });

  test('a link that falls silent is given up', async () => {
    const { here, there } = await pair();
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
    onTestFinished(() => vi.useRealTimers());
    await here.call(there, 'first');
    there.wire.change = () => '';
    const lost = here.call(there, 'lost');
    await vi.advanceTimersByTimeAsync(1);
    vi.advanceTimersByTime(8000);
    expect([await lost, there.ran]).toEqual([UNCERTAIN, ['first']]);
  });

  test('a frame that is repeated or changed on the wire ends the link, and runs nothing', async () => {
    const { here, there } = await pair();
    for (const [payload, change] of [
      ['repeated', (chunk) => Buffer.concat([chunk, chunk])],
      ['changed', (chunk) => Buffer.concat([Buffer.from('AAAA'), chunk.subarray(4)])],
    ]) {
      there.wire.change = undefined;
      await here.call(there, 'ok');
      there.wire.change = change;
      expect(await here.call(there, payload)).toEqual(UNCERTAIN);
    }
    expect(there.ran).toEqual(['ok', 'repeated', 'ok']);
  });

  test('a recorded link, an endless line and a request for a tunnel are turned away', async () => {
    const { here, there } = await pair();
    await here.call(there, 'once');
    const [request, ...frames] = there.wire.sent;
    for (const [opening, rest] of [
      [request, Buffer.concat(frames)],
      [request, 'x'.repeat(2000)],
      [`CONNECT 127.0.0.1:${here.port} HTTP/1.1\r\nhost: 127.0.0.1\r\n\r\n`, ''],
    ]) {
      const socket = connect(there.port, '127.0.0.1');
      let answer = '';
      socket.once('data', () => socket.write(rest)).on('data', (chunk) => (answer += chunk));
      socket.write(opening);
      await once(socket, 'close');
      expect(answer).toMatch(rest ? /^HTTP\/1.1 200 OK\r\n[^\r]+\r\n\r\n$/ : /^$/);
    }
    expect(there.ran).toEqual(['once']);
  });

  test.each([
    ['has no advertiseUrl', { advertises: false }, 0],
    ['answers with another secret', { keys: new Keyring('another secret', []) }, 1],
  ])('calls go over the bus to a replica that %s', async (_, options, warnings) => {
    const { here, there } = await pair(undefined, options);
    expect([await here.call(there, 'one'), await here.call(there, 'two')]).toEqual(['one', 'two']);
    expect([there.ran, here.byBus(), here.log.warn.mock.calls.length]).toEqual([['one', 'two'], 2, warnings]);
  });

  test('an address that leads to another replica is not used until it is right', async () => {
    const { site, here, there } = await pair();
    const third = await replica(site);
    there.wire.port = third.port;
    expect([await here.call(there, 'one'), third.ran, await here.failed()]).toEqual(['one', [], 1]);
    expect(here.log.warn.mock.calls[0][0].cause).toBe('another replica is at that address');

    there.wire.port = there.port;
    await here.clock.advance(10_000);
    await here.call(there, 'two');
    await expect.poll(here.failed, { interval: 5 }).toBe(0);
    expect([await here.call(there, 'three'), here.byBus(), there.ran]).toEqual(['three', 2, ['one', 'two', 'three']]);
  });

  test('a replica that may have seemed dead takes a call only from the bus', async () => {
    const { here, there } = await pair();
    there.store.bus.mayHaveSeemedDead = () => true;
    expect([await here.call(there, 'one'), there.ran, here.byBus()]).toEqual(['one', ['one'], 1]);
  });

  test('of the calls on a link whose replica leaves, only one that it never took is said not to have run', async () => {
    const { here, there } = await pair((payload, exchange) =>
      payload === 'ends' ? untilCancelled(payload, exchange) : new Promise(() => {}),
    );
    const taken = [here.call(there, 'ends'), here.call(there, 'hangs')];
    await expect.poll(() => there.ran, { interval: 5 }).toHaveLength(2);
    const closed = there.remote.close();
    const crossing = here.call(there, 'crossing');
    expect(await Promise.all([...taken, crossing])).toEqual(['The replicas lost contact.', UNCERTAIN, UNSENT]);
    await closed;
    expect([await here.call(there, 'late'), there.ran, here.byBus()]).toEqual([UNSENT, ['ends', 'hangs'], 0]);
  });
});

test('advertiseUrl is an address of one replica, and no part of the settings that replicas share', () => {
  const read = (ISTHMUS_ADVERTISE_URL) => resolveSettings({}, { env: { ISTHMUS_ADVERTISE_URL } });
  expect(read('http://replica-1:8088/')).toMatchObject({
    advertiseUrl: 'http://replica-1:8088',
    digest: read().digest,
  });
  for (const url of ['replica-1', 'http://replica-1/mcp', 'http://me:pw@replica-1', 'http://0.0.0.0:8088'])
    expect(() => read(url)).toThrow(/advertiseUrl|ADVERTISE_URL/);
});
