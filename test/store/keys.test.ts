import { createHmac } from 'node:crypto';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseJson, stringifyJson } from '../../src/protocol/json.js';
import { hmacWith } from '../../src/store/hmac.js';
import { Keyring } from '../../src/store/keys.js';

const keys = new Keyring('one', []);

test('any value comes back from its URL-safe token', () => {
  const property = fc.property(fc.json(), fc.string(), (text, boundTo) => {
    const token = keys.seal('state', parseJson(text), boundTo);
    expect(token).toMatch(/^[\w-]+$/);
    expect(stringifyJson(keys.open('state', token, boundTo))).toBe(stringifyJson(parseJson(text)));
  });
  fc.assert(property, { seed: 1 });
  const large = keys.seal('state', parseJson('[9007199254740997]'), '');
  expect(stringifyJson(keys.open('state', large, ''))).toBe('[9007199254740997]');
});

test('a token opens only as it was spelled, for its purpose, holder and secret', () => {
  const token = keys.seal('state', { a: 1 }, 'ci');
  expect(keys.open('session', token, 'ci')).toBeUndefined();
  expect(keys.open('state', token, 'other')).toBeUndefined();
  expect(new Keyring('two', []).open('state', token, 'ci')).toBeUndefined();
  const edits = [...token].map((char, at) => token.slice(0, at) + (char === 'A' ? 'B' : 'A') + token.slice(at + 1));
  for (const other of ['', 'x', `${token}=`, ` ${token}`, token.slice(0, -1), ...edits]) {
    expect(keys.open('state', other, 'ci')).toBeUndefined();
  }
});

test('a MAC holds only for its purpose and text', () => {
  const mac = keys.mac('pin', 'text');
  expect(keys.verifyMac('pin', 'text', mac)).toBe(true);
  expect(keys.verifyMac('pin', 'texts', mac)).toBe(false);
  expect(keys.verifyMac('ledger', 'text', mac)).toBe(false);
  for (const other of ['', mac.slice(1), 'é'.repeat(22)]) expect(keys.verifyMac('pin', 'text', other)).toBe(false);
});

test('a previous secret opens and verifies, but signs nothing', () => {
  const rotated = new Keyring('two', ['one']);
  expect(rotated.open('state', keys.seal('state', 7, ''), '')).toBe(7);
  expect(rotated.verifyMac('pin', 'text', keys.mac('pin', 'text'))).toBe(true);
  expect(keys.verifyMac('pin', 'text', rotated.mac('pin', 'text'))).toBe(false);
});

test("the HMAC is OpenSSL's, for any key and text", () => {
  const text = fc.string({ unit: 'binary', size: 'medium' });
  const property = fc.property(fc.uint8Array({ minLength: 32, maxLength: 32 }), fc.array(text), (bytes, texts) => {
    const key = Buffer.from(bytes);
    const expected = texts.map((each) => createHmac('sha256', key.toString('hex')).update(each).digest('base64url'));
    expect(texts.map(hmacWith(key))).toEqual(expected);
  });
  fc.assert(property, { seed: 1 });
});
