// The floor: fastify passes each message on and checks nothing. Takes a URL, or a command and its arguments.
import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import Fastify from 'fastify';
import { Pool } from 'undici';

function overHttp({ origin, pathname: path }) {
  const pool = new Pool(origin);
  const headers = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };
  return async (message) => {
    const { body } = await pool.request({ path, method: 'POST', headers, body: JSON.stringify(message) });
    return message.id === undefined ? body.dump() : body.json();
  };
}

function overStdio(command, args) {
  const child = spawn(command, args, { stdio: ['pipe', 'pipe', 'inherit'] });
  const waiting = new Map();
  let lastId = 0;
  createInterface({ input: child.stdout }).on('line', (line) => {
    const reply = JSON.parse(line);
    waiting.get(reply.id)(reply);
    waiting.delete(reply.id);
  });
  return (message) => {
    const id = message.id === undefined ? undefined : ++lastId;
    child.stdin.write(`${JSON.stringify({ ...message, id })}\n`);
    return id && new Promise((resolve) => waiting.set(id, (reply) => resolve({ ...reply, id: message.id })));
  };
}

const [upstream, ...args] = process.argv.slice(2);
const forward = upstream.startsWith('http://') ? overHttp(new URL(upstream)) : overStdio(upstream, args);
const app = Fastify();
app.post('/mcp', async ({ body }, reply) => {
  const answer = await forward(body);
  return body.id === undefined ? reply.code(202).send() : answer;
});
console.log(`listening on ${await app.listen({ host: '127.0.0.1', port: 0 })}/mcp`);
