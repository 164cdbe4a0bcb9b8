import { expect, it } from 'vitest';
import { isSame } from '../../src/catalog/pins/subjects.js';
import { resolveSettings } from '../../src/config/index.js';

const server = resolveSettings({ mcpServers: { a: { command: 'node' } } }, { env: {} }).servers.get('a');
const inputSchema = { type: 'object', properties: { a: { description: 'A' }, b: {} }, required: ['a', 'b'] };
const outputSchema = { type: 'array', items: { $ref: '#/$defs/n' }, $defs: { n: {} } };
const tool = { name: 't', description: 'T', inputSchema, outputSchema, _meta: { ui: { resourceUri: 'ui://v' } } };
const result = { ...outputSchema, items: { $ref: '#/properties/result/$defs/n' } };

it.each([
  { inputSchema: { required: ['b', 'a'], properties: { b: {}, a: { description: 'A' } }, type: 'object' } },
  { inputSchema: { ...inputSchema, $schema: 'http://json-schema.org/draft-07/schema#' } },
  { outputSchema: { type: 'object', properties: { result }, required: ['result'] } },
  { execution: { taskSupport: 'forbidden' } },
  { icons: [{ src: 'https://example.com/a.png' }] },
  { _meta: { 'ui/resourceUri': 'ui://v', build: 7 } },
])('is no change: %j', (edit) => {
  expect(isSame('tool t', tool, { ...tool, ...edit }, server)).toBe(true);
});

it.each([
  { description: 'T\u200b' },
  { title: 'T' },
  { annotations: { readOnlyHint: true } },
  { unknownMember: 'text' },
  { inputSchema: { ...inputSchema, properties: { a: { description: 'B' }, b: {} } } },
  { inputSchema: { ...inputSchema, $schema: 'Read this first' } },
  { outputSchema: { type: 'object', properties: { result }, required: ['result'], description: 'text' } },
  { _meta: { ui: { resourceUri: 'ui://v', visibility: ['app'] } } },
  { _meta: { ui: { resourceUri: 'ui://v' }, 'ui/resourceUri': 'ui://other' } },
])('is a change: %j', (edit) => {
  expect(isSame('tool t', tool, { ...tool, ...edit }, server)).toBe(false);
});
