// The tools of both Node servers. Each start is noted in the file JOURNAL, which outlives a crash.
import { appendFileSync } from 'node:fs';
import { z } from 'zod';

export const QUESTION = {
  message: 'Which colour?',
  requestedSchema: { type: 'object', properties: { colour: { type: 'string' } }, required: ['colour'] },
};

const says = (text) => ({ content: [{ type: 'text', text }] });

/** `ask` is the era's way to put QUESTION, and `grow` its way to offer `addExtra`'s tool from now on. */
export function addTools(server, { ask, grow }) {
  const add = (name, description, shape, run) =>
    server.registerTool(name, { description, inputSchema: z.object(shape) }, (args, context) => {
      if (!context.mcpReq?.inputResponses) appendFileSync(process.env.JOURNAL, `${name}\n`);
      return run(args, context);
    });
  add('echo', 'Returns the text.', { text: z.string() }, ({ text }) => says(`Echo: ${text}`));
  add('pay', 'Pays an amount.', { amount: z.number() }, ({ amount }) => says(`Paid ${amount}.`));
  add('ask', 'Asks the user for a colour.', { topic: z.string() }, (_args, context) => ask(context));
  add('hang', 'Never answers.', {}, () => new Promise(() => {}));
  add('crash', 'Ends the server.', {}, () => process.exit(1));
  add('grow', 'Adds a tool.', {}, () => {
    grow();
    return says('Grown.');
  });
}

export function addExtra(server) {
  server.registerTool('extra', { description: 'Came later.', inputSchema: z.object({}) }, () => says('Extra ran.'));
}

export function reportAnswer({ action, content }) {
  return says(action === 'accept' ? `The colour is ${content.colour}.` : `No colour: ${action}.`);
}
