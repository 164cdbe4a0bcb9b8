import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ROOT } from '../../support/gateway.js';
import { conforming, matches, SCHEMAS } from './wire.js';

const FOLDER = join(ROOT, 'fixtures/wire');
const example = (name) => JSON.parse(readFileSync(join(FOLDER, name), 'utf8'));

describe.each(SCHEMAS)('%s', (schema) => {
  test('takes its own examples, and refuses each without its first member', () => {
    const examples = readdirSync(FOLDER).filter((file) => file.startsWith(`${schema}.`));
    expect(examples).not.toEqual([]);
    for (const value of examples.map(example)) {
      conforming(schema, value);
      expect(matches(schema, Object.fromEntries(Object.entries(value).slice(1)))).toBe(false);
    }
  });
});

test.each([
  ['wire-verdict.allowed.json', { correlation_id: '8f1d3a40-7c0e-4d2b-9c9a-3b1d0e6a2c5a' }],
  ['wire-verdict.executed.json', { error: { code: 1, message: 'Both.' } }],
  ['wire-verdict.limited.json', { retry_after_secs: 0.5 }],
  ['proxy-mcp-request.batch.json', { params: { name: 'clavenar.atomic-batch', arguments: {} } }],
  ['ledger-verify.valid.json', { valid: false }],
  ['pending-view.json', { decided_at: undefined }],
])('%s no longer matches with %j', (file, change) => {
  expect(matches(file.split('.')[0], { ...example(file), ...change })).toBe(false);
});

test("the ledger's manual names every event", () => {
  const sources = readdirSync(join(ROOT, 'src'), { recursive: true }).filter((path) => path.endsWith('.ts'));
  const namesIn = (path) => readFileSync(join(ROOT, path), 'utf8').match(/(?<=['`])MCP_[A-Z_]+(?=['`])/g) ?? [];
  const errors = readFileSync(join(ROOT, 'src/protocol/errors.ts'), 'utf8');
  const events = sources.flatMap((path) => namesIn(join('src', path))).filter((name) => !errors.includes(name));
  expect(new Set(namesIn('docs/reference/ledger.md'))).toEqual(new Set(events));
});
