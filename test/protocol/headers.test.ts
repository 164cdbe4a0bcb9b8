import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  checkParamHeaders,
  checkStandardHeaders,
  decodeHeaderValue,
  encodeHeaderValue,
  findHeaderParams,
  mirroredHeaders,
} from '../../src/protocol/headers.js';

const seeded = { seed: 2243, numRuns: 500 };
const anyText = fc.oneof(
  fc.string({ unit: 'binary' }),
  fc.string(),
  fc.string().map((text) => `=?base64?${text}?=`),
);
const marking = (name, type = 'string') => ({ type, 'x-mcp-header': name });

test('any text survives a header, as visible ASCII', () => {
  fc.assert(
    fc.property(anyText, (text) => {
      const value = encodeHeaderValue(text);
      expect(value).toMatch(/^[\t -~]*$/);
      expect(value).toBe(value.trim());
      expect(decodeHeaderValue(value)).toBe(text);
    }),
    seeded,
  );
});

test.each(['=?base64?SGVsbG8?=', '=?base64?SGVs!!bG8=?=', '=?base64?/w==?=', 'Zürich'])('%s is malformed', (value) => {
  expect(decodeHeaderValue(value)).toBeUndefined();
});

test('the headers built for a body pass its check, and fail that of another', () => {
  const { marked } = findHeaderParams({ properties: { place: { properties: { region: marking('Region') } } } });
  fc.assert(
    fc.property(anyText, fc.oneof(anyText, fc.integer(), fc.boolean()), (name, region) => {
      const params = { name, arguments: { place: { region } } };
      const headers = mirroredHeaders('tools/call', params, marked);
      checkStandardHeaders(headers, 'tools/call', params, true);
      checkParamHeaders(headers, params.arguments, marked, true);
      expect(() => checkStandardHeaders(headers, 'tools/call', { name: `${name}x` }, false)).toThrow('mcp-name');
      expect(() => checkParamHeaders(headers, { place: { region: `${region}x` } }, marked, false)).toThrow('region');
    }),
    seeded,
  );
});

test.each([
  [{ properties: { a: marking('Two words') } }, 'not a valid header name'],
  [{ properties: { a: marking('') } }, 'not a valid header name'],
  [{ properties: { a: marking('A', 'number') } }, 'not a string, an integer or a boolean'],
  [{ properties: { a: marking('A'), b: marking('a') } }, 'used twice'],
  [{ properties: { a: { items: marking('A') } } }, '"properties" alone'],
  [{ $defs: { a: marking('A') } }, '"properties" alone'],
])('markings that break the rules: %j', (schema, problem) => {
  expect(findHeaderParams(schema).problem).toContain(problem);
});

test('a property or a default that is named like the marking is not one', () => {
  const schema = { properties: { 'x-mcp-header': { type: 'object', default: { 'x-mcp-header': 1 } } } };
  expect(findHeaderParams(schema)).toEqual({ marked: [] });
});
