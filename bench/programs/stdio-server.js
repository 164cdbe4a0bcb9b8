// The trivial server over stdio. It is a legacy server, which every contestant can front.
import { createInterface } from 'node:readline';
import { answer, toolNamed } from './answers.js';

const listTools = () => [toolNamed('echo')];
let unsent = '';

function flush() {
  process.stdout.write(unsent);
  unsent = '';
}

createInterface({ input: process.stdin }).on('line', (line) => {
  const message = JSON.parse(line);
  if (message.id === undefined) return;
  // Requests that came in one read are answered in one write.
  if (!unsent) queueMicrotask(flush);
  unsent += `${answer(message, 'legacy', listTools)}\n`;
});
