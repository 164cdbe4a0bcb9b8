import { describe, expect, it } from 'vitest';
import { argumentCheck, schemaProblem } from '../../src/catalog/arguments/check.js';
import { parseJson, stringifyJson } from '../../src/protocol/json.js';

const object = (properties, rest = {}) => ({ type: 'object', properties, ...rest });
const verdict = (schema, args) => argumentCheck('t', schema)(args)?.code ?? 'ok';
const field = (schema, value, rest = {}) => verdict(object({ x: schema }, rest), { x: value });
const DRAFT = (name) => ({ $schema: `http://json-schema.org/draft-${name}/schema#` });

describe('dialects', () => {
  const tuple = { items: [{ type: 'string' }] };
  it.each([
    ['none', {}, { prefixItems: [{ type: 'string' }] }, ['a'], [1]],
    ['2019-09', { $schema: 'https://json-schema.org/draft/2019-09/schema' }, tuple, ['a'], [1]],
    ['07', DRAFT('07'), tuple, ['a'], [1]],
    ['07 over https', { $schema: 'https://json-schema.org/draft-07/schema' }, tuple, ['a'], [1]],
    ['06', DRAFT('06'), { exclusiveMinimum: 1 }, 2, 1],
    ['04', DRAFT('04'), { minimum: 1, exclusiveMinimum: true }, 2, 1],
    ['vendor keywords', {}, { type: 'integer', format: 'uint16', 'x-mcp-header': 'N' }, 2, 'a'],
    ['$async', { $async: true }, { type: 'string' }, 'a', 1],
    ['decimal multiples', {}, { multipleOf: 0.01 }, 19.99, 19.995],
    ['formats', {}, { format: 'date-time' }, '2026-07-28T00:00:00Z', 'today'],
    ['format patterns', {}, { format: 'email' }, 'a@example.com', 'a'],
  ])('%s', (_name, root, schema, good, bad) => {
    expect([field(schema, good, root), field(schema, bad, root)]).toEqual(['ok', 'invalid_arguments']);
  });

  it('keeps apart two schemas with one $id', () => {
    expect(field({ type: 'string' }, 'a', { $id: 'args' })).toBe('ok');
    expect(field({ type: 'number' }, 'a', { $id: 'args' })).toBe('invalid_arguments');
  });

  it.each([
    object({ x: { $ref: '#/$defs/Gone' } }),
    object({ x: { $ref: 'https://schemas.invalid/x.json' } }),
    object({ x: { required: true } }),
    object({ x: { pattern: '(' } }),
    object({}, { $schema: 'https://schemas.invalid/dialect' }),
  ])('refuses calls for a schema that will not compile: %j', (schema) => {
    expect(verdict(schema, {})).toBe('tool_schema_invalid');
    expect(schemaProblem(schema)).toContain('tools.unchecked');
  });
});

describe('patterns', () => {
  it.each([
    [String.raw`^\d+\-\d+$`, '1-2', '1_2'],
    ['(?P<n>a)', 'a', 'b'],
    ['(?i)abc', 'ABC', 'abd'],
    [String.raw`^\p{L}+$`, 'Zürich', '1'],
    [String.raw`^[\w\s]+$`, 'a\u00a0b', 'a-b'],
    [String.raw`^\S+$`, 'ab', 'a\u2003b'],
    [String.raw`^\u00e9$`, 'é', 'e'],
    ['^(?!no).+$', 'yes', 'not'],
    [String.raw`^(a|b)\1$`, 'aa', 'ab'],
    ['^[^]$', '\n', 'ab'],
    ['^a+$', 'aa', 'aa\n'],
  ])('%s', (pattern, good, bad) => {
    expect([field({ pattern }, good), field({ pattern }, bad)]).toEqual(['ok', 'invalid_arguments']);
  });

  it('tells two patterns of one schema apart', () => {
    expect(verdict(object({ a: { pattern: '^a$' }, b: { pattern: '^b$' } }), { a: 'a', b: 'b' })).toBe('ok');
  });

  it('answers, or gives up, where backtracking would never end', () => {
    const check = (pattern) => argumentCheck('t', object({ x: { pattern } }))({ x: `${'a'.repeat(80)}!` })?.message;
    expect(check('^(a+)+$')).toContain('must match pattern');
    expect(check('^(?=a)(a+)+$')).toContain('took more than');
  });
});

describe('values', () => {
  it('checks exact numbers without changing them', () => {
    const text = '{"n":9007199254740997,"f":2.0,"ids":[9007199254740992,9007199254740993]}';
    const args = parseJson(text);
    const schema = object({ n: { type: 'integer' }, f: { const: 2 }, ids: { uniqueItems: true }, d: { default: 1 } });
    expect(verdict(schema, args)).toBe('ok');
    expect(stringifyJson(args)).toBe(text);
  });

  it('finds duplicates among 200,000 items', () => {
    const items = Array.from({ length: 200_000 }, (_, n) => ({ n, m: 0 }));
    expect(field({ uniqueItems: true }, items)).toBe('ok');
    expect(field({ uniqueItems: true }, [...items, { m: 0, n: 7 }])).toBe('invalid_arguments');
    expect(field({ uniqueItems: true }, parseJson('[2,2.0]'))).toBe('invalid_arguments');
    expect(field({ uniqueItems: true }, ['1.0]', '1]'])).toBe('ok');
  });

  it('takes no inherited member for a required one', () => {
    expect(verdict(object({}, { required: ['constructor'] }), {})).toBe('invalid_arguments');
  });

  it('says what to change, without the value', () => {
    const check = argumentCheck('t', object({ x: { enum: ['a', 'b'] } }, { additionalProperties: false }));
    expect(check({ x: 'secret' })?.message).toBe(
      'Invalid arguments for tool "t": arguments/x must be equal to one of the allowed values: ["a","b"].',
    );
    expect(check({ y: 1 })?.message).toContain('must not have the property "y"');
  });
});

describe('keys that differ only in case', () => {
  const tree = { $ref: '#/$defs/node' };
  const schema = object({ tree }, { $defs: { node: { anyOf: [object({ sum: {}, kids: { items: tree } })] } } });

  it.each([{ Tree: 1 }, { tree: { sum: 1, SUM: 2 } }, { tree: { kids: [{ kids: [{ ſum: 1 }] }] } }])('%j', (args) => {
    expect(argumentCheck('t', schema)(args)?.message).toContain('differs only in case');
  });

  it('lets through what is declared, and what is unrelated', () => {
    expect(verdict(object({ x: {}, X: {} }), { x: 1, X: 2 })).toBe('ok');
    expect(verdict(schema, { other: { Tree: 1 } })).toBe('ok');
  });
});
