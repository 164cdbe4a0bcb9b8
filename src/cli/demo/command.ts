import { once } from 'node:events';
import { Command, Option } from 'commander';
import { messageOf } from '../../protocol/errors.js';
import { listen, runGateway } from '../lifetime.js';
import { examples } from '../options.js';
import { line } from '../print.js';
import { scratchFolder } from '../scratch.js';
import { printGuide } from './guide.js';
import { demoSettings } from './settings.js';
import { sendTraffic } from './traffic.js';

type Flags = { port?: string; dataDir?: string; logLevel: string; slackWebhookUrl?: string; traffic?: boolean };

const NOTES = `
It prints curl commands that work as pasted, and a link that signs you in to
the console. The agent's key is "agent-token" and the operator's is
"op-token", so it listens on loopback only. Of the gateway's variables, it
reads only ISTHMUS_PORT.

Press Enter, or pass --traffic, for 15 minutes of sample calls from four
clients. That also leaves two reviews open, and adds a third server that gets
quarantined. The data is deleted at the end, unless you pass --data-dir.`;

export function demoCommand(): Command {
  const slack = new Option('--slack-webhook-url <url>', 'where reviews are announced');
  return new Command('demo')
    .description('run the gateway in front of two bundled servers, one legacy and one modern')
    .option('--traffic', 'send sample traffic, so that the console has something to show')
    .addOption(new Option('--port <number>', 'the port; 0 picks a free one (default: 8088)').env('ISTHMUS_PORT'))
    .option('--data-dir <dir>', 'a data folder to keep (default: a temporary one)')
    .option('--log-level <level>', 'trace, debug, info, warn, error or silent', 'warn')
    .addOption(slack)
    .addHelpText('after', NOTES)
    .addHelpText('after', examples('demo', 'demo --traffic --port 9000'))
    .action(demo);
}

async function demo({ traffic, dataDir = scratchFolder(), ...flags }: Flags): Promise<void> {
  const config = demoSettings();
  // No variables, so that the demo cannot write to a real gateway's database or alert its reviewers.
  await runGateway({ ...flags, config, dataDir, env: {} }, async (gateway, stopped) => {
    const url = await listen(gateway);
    printGuide(url);
    const ending = new AbortController();
    const { signal } = ending;
    (traffic ? Promise.resolve() : askedForTraffic(signal))
      .then(() => sendTraffic({ gateway, url, config, signal }))
      .catch((error: unknown) => signal.aborted || console.error(`The sample traffic stopped: ${messageOf(error)}`));
    await stopped;
    ending.abort();
  });
}

async function askedForTraffic(signal: AbortSignal): Promise<unknown> {
  if (!process.stdin.isTTY) {
    line('For sample traffic, start it with --traffic. Ctrl-C stops the demo.');
    return new Promise(() => {});
  }
  line('Press Enter for sample traffic, or Ctrl-C to stop.');
  return once(process.stdin.resume(), 'data', { signal }).finally(() => process.stdin.destroy());
}
