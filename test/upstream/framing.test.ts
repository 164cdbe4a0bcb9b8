import fc from 'fast-check';
import { expect, test } from 'vitest';
import { LineSplitter } from '../../src/protocol/lines.js';
import { answeredId, EDGE } from '../../src/upstream/transports/decode.js';

const SEEDED = { seed: 7, numRuns: 300 };

test('lines come out the same however the bytes are cut, and those over the limit never do', () => {
  const line = fc.string({ unit: 'binary', maxLength: 40 }).filter((text) => !text.includes('\n'));
  const property = fc.property(fc.array(line), fc.integer({ min: 1, max: 200 }), fc.nat(60), (lines, size, limit) => {
    const got = [];
    const splitter = new LineSplitter(() => limit, {
      line: (text) => got.push(text),
      oversized: (bytes, _head, tail) => tail !== undefined && got.push(bytes),
    });
    const bytes = Buffer.from(lines.map((text) => `${text}\n`).join(''));
    for (let at = 0; at < bytes.length; at += size) splitter.feed(bytes.subarray(at, at + size));
    expect(got).toEqual(lines.map((text) => (Buffer.byteLength(text) > limit ? Buffer.byteLength(text) : text)));
  });
  fc.assert(property, SEEDED);
});

test("the ends of an answer give its own id in any key order, and a request's give none", () => {
  const order = fc.shuffledSubarray(['jsonrpc', 'id', 'body'], { minLength: 3 });
  const property = fc.property(order, fc.nat(), fc.jsonValue(), fc.boolean(), (keys, id, value, answer) => {
    const body = answer ? ['result', { value, padding: 'x'.repeat(EDGE), id: id + 1 }] : ['method', 'ping'];
    const members = { jsonrpc: ['jsonrpc', '2.0'], id: ['id', id], body };
    const text = JSON.stringify(Object.fromEntries(keys.map((key) => members[key])));
    expect(answeredId(text.slice(0, EDGE), text.slice(-EDGE))).toBe(answer ? id : undefined);
  });
  fc.assert(property, SEEDED);
});
