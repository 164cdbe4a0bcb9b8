import { CallToolResultSchema, ElicitRequestSchema, ListToolsResultSchema } from '@modelcontextprotocol/sdk/types.js';
import { Ajv } from 'ajv';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { downgradeResult } from '../../src/protocol/downgrade.js';
import { legacyQuestion, modernQuestion } from '../../src/protocol/questions.js';
import { TRAITS } from '../../src/protocol/revisions.js';

const seeded = { seed: 1330, numRuns: 300 };
const onWire = (value) => JSON.parse(JSON.stringify(value));
const listed = (tool) => onWire(downgradeResult('tools/list', { tools: [tool] }, TRAITS['2025-11-25']));
const called = (result, revision = '2025-11-25', tool = {}) =>
  onWire(downgradeResult('tools/call', result, TRAITS[revision], tool));
const form = (properties, required) => ({
  method: 'elicitation/create',
  params: { mode: 'form', message: 'Choose', requestedSchema: { type: 'object', properties, required } },
});

describe('results', () => {
  const link = { type: 'resource_link', uri: 'a://b', name: 'b' };
  const audio = { type: 'audio', data: 'AAAA', mimeType: 'audio/wav' };

  test.each([
    ['2025-06-18', ['resource_link', 'audio', 'text']],
    ['2025-03-26', ['text', 'audio', 'text']],
    ['2024-11-05', ['text', 'resource', 'text']],
  ])('content for %s', (revision, types) => {
    const { content } = called({ content: [link, audio, { type: 'hologram', depth: 3 }] }, revision);
    expect(content.map(({ type }) => type)).toEqual(types);
    expect(JSON.parse(content[2].text)).toEqual({ type: 'hologram', depth: 3 });
  });

  test('the 1.x client accepts any structured content, and none is lost', () => {
    fc.assert(
      fc.property(fc.jsonValue(), (structuredContent) => {
        const result = called({ structuredContent });
        CallToolResultSchema.parse(result);
        const isObject = Object.prototype.toString.call(structuredContent) === '[object Object]';
        expect(isObject ? result.structuredContent : result.structuredContent.result).toEqual(
          onWire(structuredContent),
        );
      }),
      seeded,
    );
  });

  test.each([
    [{ type: 'array', items: { $ref: '#/$defs/n' }, $defs: { n: { type: 'number' } } }, [1], ['a']],
    [{ type: 'array', items: { anyOf: [{ type: 'null' }, { $ref: '#' }] } }, [[null]], [[1]]],
    [{ type: 'array', items: { const: { $ref: '#/a' } } }, [{ $ref: '#/a' }], [1]],
    [
      { type: 'array', items: { type: 'object', properties: { const: { $ref: '#' } } } },
      [{ const: [] }],
      [{ const: 1 }],
    ],
    [{ anyOf: [{ type: 'object' }, { type: 'string' }] }, { a: 1 }, 3],
    [{ type: 'object', properties: { a: true, b: false } }, { a: 1 }, { b: 1 }],
  ])('the listed form of %j judges results as the original does', (outputSchema, good, bad) => {
    const tool = { name: 't', inputSchema: {}, outputSchema };
    const validate = new Ajv().compile(ListToolsResultSchema.parse(listed(tool)).tools[0].outputSchema);
    expect(validate(called({ structuredContent: good }, undefined, tool).structuredContent)).toBe(true);
    expect(validate(called({ structuredContent: bad }, undefined, tool).structuredContent)).toBe(false);
  });

  test('an output schema that a draft-07 reader would misjudge is left out', () => {
    const outputSchema = { type: 'array', prefixItems: [{ type: 'string' }], items: false };
    expect(listed({ name: 't', inputSchema: {}, outputSchema }).tools[0]).not.toHaveProperty('outputSchema');
  });
});

describe('questions', () => {
  const basic = TRAITS['2025-06-18'];

  test('a multiple choice becomes booleans, and its answer a list again', () => {
    const options = fc.uniqueArray(fc.string(), { minLength: 1, maxLength: 6 });
    fc.assert(
      fc.property(
        options.chain((all) => fc.tuple(fc.constant(all), fc.subarray(all))),
        ([all, chosen]) => {
          const question = form({ pick: { type: 'array', items: { type: 'string', enum: all } } }, ['pick']);
          const { params, restore } = legacyQuestion(question, basic, 'id');
          ElicitRequestSchema.parse(onWire({ method: question.method, params }));
          const fields = Object.keys(params.requestedSchema.properties);
          const content = Object.fromEntries(fields.map((field, index) => [field, chosen.includes(all[index])]));
          expect(restore({ action: 'accept', content })).toEqual({ action: 'accept', content: { pick: chosen } });
        },
      ),
      seeded,
    );
  });

  test('titled choices become enum and enumNames', () => {
    const { params } = legacyQuestion(
      form({ size: { type: 'string', oneOf: [{ const: 's', title: 'Small' }] } }),
      basic,
    );
    expect(params.requestedSchema.properties.size).toEqual({ type: 'string', enum: ['s'], enumNames: ['Small'] });
    expect(params).not.toHaveProperty('mode');
  });

  test('a URL question gains and loses its elicitationId', () => {
    const question = { method: 'elicitation/create', params: { mode: 'url', url: 'https://a.example', message: 'Go' } };
    const { params } = legacyQuestion(question, TRAITS['2025-11-25'], 'minted');
    expect(params.elicitationId).toBe('minted');
    expect(modernQuestion({ ...question, params })).toEqual(question);
  });

  test('a sampling message of several blocks becomes several messages', () => {
    const blocks = ['a', 'b'].map((text) => ({ type: 'text', text }));
    const question = { method: 'sampling/createMessage', params: { messages: [{ role: 'user', content: blocks }] } };
    expect(legacyQuestion(question, basic).params.messages).toEqual(
      blocks.map((content) => ({ role: 'user', content })),
    );
  });
});

test('no result or question, however malformed, makes a converter throw', () => {
  const key = fc.constantFrom(
    ...'content structuredContent tools messages type inputSchema outputSchema properties requestedSchema'.split(' '),
    ...'required items enum oneOf const title default $ref toString'.split(' '),
  );
  const object = fc.object({ key, maxDepth: 4, values: [fc.constantFrom('array', 'audio', null, true, 1, '#')] });
  const method = fc.constantFrom('tools/list', 'prompts/get', 'elicitation/create', 'sampling/createMessage');
  fc.assert(
    fc.property(object, object, method, fc.constantFrom(...Object.values(TRAITS)), (value, other, method, traits) => {
      const fields = form({ a: { ...value, type: 'array' }, b: other });
      expect(downgradeResult(method, value, traits)).toBeTypeOf('object');
      expect(downgradeResult('tools/call', value, traits, other).content).toBeInstanceOf(Array);
      for (const question of [{ method, params: value }, fields])
        expect(legacyQuestion(question, traits, 'id').restore(other)).toBeTypeOf('object');
    }),
    { ...seeded, numRuns: 3000 },
  );
});
