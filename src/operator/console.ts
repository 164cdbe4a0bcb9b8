// The console's built files. They hold no data, so they are open; the API that they call is not.
import { readFile } from 'node:fs/promises';
import type { FastifyInstance, FastifyReply } from 'fastify';
import { GatewayError } from '../protocol/errors.js';

const FOLDER = new URL('../../dist/console/', import.meta.url);
const ASSET = /^\w[\w.-]*\.(js|css|svg)$/;
const TYPES: Record<string, string> = {
  html: 'text/html; charset=utf-8',
  js: 'text/javascript; charset=utf-8',
  css: 'text/css; charset=utf-8',
  svg: 'image/svg+xml',
};
const HEADERS = {
  'content-security-policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join('; '),
  'cross-origin-opener-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
};

export function registerConsole(app: FastifyInstance): void {
  // Redirects and the page's own links are relative, so that they hold under an ingress's path prefix.
  app.get('/', (_, reply) => reply.redirect('console/'));
  app.get('/console', async ({ url }, reply) => {
    if (!url.startsWith('/console/')) return reply.redirect('console/');
    return serve(reply, 'index.html', 'html', 'The console is not built. Run "npm run build".');
  });

  app.get<{ Params: { name: string } }>('/console/assets/:name', async ({ params: { name } }, reply) => {
    const missing = 'The console has no such file. Load the page again.';
    const extension = ASSET.exec(name)?.[1];
    if (!extension) throw new GatewayError('not_found', missing);
    return serve(reply, `assets/${name}`, extension, missing);
  });
}

async function serve(reply: FastifyReply, path: string, extension: string, missing: string): Promise<Buffer> {
  const content = await readFile(new URL(path, FOLDER)).catch((cause: unknown) => {
    throw new GatewayError('not_found', missing, { cause });
  });
  // An asset's name holds the hash of its content.
  if (extension !== 'html') reply.header('cache-control', 'public, max-age=31536000, immutable');
  reply.headers({ ...HEADERS, 'content-type': TYPES[extension] });
  return content;
}
