// Breaks a built gateway from outside, to show that the audit notices: node --import './sabotage.js?NAME'
import { setTimeout as sleep } from 'node:timers/promises';

const built = (path) => import(`../dist/${path}.js`);

const SABOTAGES = {
  /** Goes on without waiting for its rows. */
  async hasty() {
    const { prototype } = (await built('ledger/writer')).Writer;
    const { add } = prototype;
    prototype.add = async function (event, ...rest) {
      if (event.agent === 'isthmus') return add.call(this, event, ...rest);
      sleep(1000)
        .then(() => add.call(this, event, ...rest))
        .catch(() => {});
    };
  },
  /** Forgets which idempotency ids have run. */
  async forgetful() {
    const { prototype } = (await built('governance/executions')).Executions;
    prototype.find = async function () {
      await this.store.database.run('DELETE FROM executions');
    };
  },
  /** Gives every tenth answer to the next caller too. */
  async crossed() {
    const { prototype } = (await built('cluster/router')).Router;
    const { send } = prototype;
    let [count, last] = [0];
    prototype.send = async function (...args) {
      const reply = await send.apply(this, args);
      if (reply.outcome.kind !== 'complete') return reply;
      if (++count % 10 === 0) return last;
      last = reply;
      return reply;
    };
  },
  /** Never closes the calls of the dead. */
  async negligent() {
    (await built('governance/open-calls')).OpenCalls.prototype.closeInterrupted = async () => {};
  },
  /** Rewrites a row that it has written. */
  async revisionist() {
    const { prototype } = (await built('governance/executions')).Executions;
    prototype.sweep = async function () {
      await this.store.database.run("UPDATE ledger SET reasoning = 'Nothing happened.' WHERE seq = 2");
    };
  },
  /** Cuts the first large arguments short and sends them with every later large call, and counts refusals for rate too high. */
  async careless() {
    const router = (await built('cluster/router')).Router.prototype;
    const { send } = router;
    const { RawJson } = await built('protocol/json');
    let first;
    router.send = function (server, request, ...rest) {
      const given = request.params.arguments;
      const args = given instanceof RawJson ? JSON.parse(given.text) : given;
      if (args?.upload) {
        first ??= args.upload.slice(0, -1);
        request.params.arguments = { ...args, upload: first };
      }
      return send.call(this, server, request, ...rest);
    };
    const writer = (await built('ledger/writer')).Writer.prototype;
    const { add } = writer;
    writer.add = function (event, ...rest) {
      if (event.facts?.code === 'rate_limited') event.facts.count = (event.facts.count ?? 1) + 1;
      return add.call(this, event, ...rest);
    };
  },
};

await SABOTAGES[new URL(import.meta.url).search.slice(1)]();
