// Each fault is done, and whatever it killed is running again, when its promise resolves.
import { setTimeout as sleep } from 'node:timers/promises';

/** Long enough for the other replicas to take this one for dead. */
const FREEZE_MS = 14_000;

const restartGateway =
  (signal, expectedCode) =>
  async ({ site, dice, crashes }) => {
    const { code, log } = await dice.pick(site.gateways).restart(signal);
    if (code !== expectedCode) crashes.push(`exit code ${code}: ${log.slice(-1000)}`);
  };

export const FAULTS = {
  'gateway kills': restartGateway('SIGKILL', null),
  'gateway drains': restartGateway('SIGTERM', 0),

  /** Of whichever server has the next effect, so that it dies in the middle of a call. */
  async 'server kills'({ site, nextEffects }) {
    const { pid } = await nextEffects(1);
    const remote = site.remotes.find((slot) => slot.process.pid === pid);
    if (remote) await remote.restart('SIGKILL');
    else process.kill(pid, 'SIGKILL');
  },

  'PostgreSQL restarts': ({ site, dice }) => site.postgres.restart(() => sleep(dice.below(1500))),

  async 'gateway freezes'({ site, dice }) {
    const { pid } = dice.pick(site.gateways).process;
    process.kill(pid, 'SIGSTOP');
    await sleep(FREEZE_MS);
    process.kill(pid, 'SIGCONT');
  },

  async 'streams cut'({ site, dice, until }) {
    const relay = dice.pick([site.front, ...site.remotes.map((remote) => remote.relay)]);
    relay.cutsDue++;
    await until('a stream to cut', () => relay.cutsDue === 0);
  },

  /** The call makes 4 MiB of progress, of which its caller reads nothing for a while. */
  async 'readers stalled'({ site: { slowLane }, dice, slowCaller, until }) {
    slowLane.stallFor = 500 + dice.below(1500);
    await until('a reader to stall', async () => {
      await slowCaller.call({ noise: 64, plain: true });
      return slowLane.stallFor === 0;
    });
  },
};
