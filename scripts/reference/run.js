// Writes the generated parts of docs/reference. test/docs/reference.test.ts fails while one is stale.
//   npm run docs
import { writeFileSync } from 'node:fs';
import { FILES, generate, pathOf } from './pages.js';

for (const file of FILES) writeFileSync(pathOf(file), await generate(file));
