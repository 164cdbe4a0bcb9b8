// Any number of trivial servers over HTTP: /ERA/NAME has `echo`, and /ERA/NAME/50 has `echo0` to `echo49`.
import { createServer } from 'node:http';
import { answer, toolNamed } from './answers.js';

function toolsOf(name, count) {
  if (!count) return [toolNamed('echo', name)];
  return Array.from({ length: Number(count) }, (_, index) => toolNamed(`echo${index}`, name));
}

const server = createServer({ keepAliveTimeout: 600_000 }, (request, response) => {
  if (request.method !== 'POST') return response.writeHead(405).end();
  const [, era, name, count] = request.url.split('/');
  let body = '';
  request.on('data', (chunk) => {
    body += chunk;
  });
  request.on('end', () => {
    const message = JSON.parse(body);
    if (message.id === undefined) return response.writeHead(202).end();
    const reply = answer(message, era, () => toolsOf(name, count));
    response.writeHead(200, { 'content-type': 'application/json', 'content-length': reply.length }).end(reply);
  });
});
server.listen(0, '127.0.0.1', () => console.log(`listening on http://127.0.0.1:${server.address().port}/`));
