import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vite';

export default defineConfig({
  // Relative, so that the console also works under an ingress's path prefix.
  base: './',
  resolve: { alias: { 'node:crypto': fileURLToPath(new URL('lib/random.ts', import.meta.url)) } },
  build: {
    outDir: '../dist/console',
    emptyOutDir: true,
    // The first versions with light-dark().
    target: ['chrome123', 'firefox120', 'safari17.5'],
    // The content security policy allows no data: URLs.
    assetsInlineLimit: 0,
    modulePreload: false,
  },
});
