import fc from 'fast-check';
import { expect, test } from 'vitest';
import { canonicalFacts, entryHash, hashableText, timestampOf } from '../../src/ledger/chain.js';
import { parseJson } from '../../src/protocol/json.js';

test.each([
  [
    '{"id":"00000000-0000-4000-8000-000000000001","timestamp":"2026-05-12T10:14:03Z","agent_id":"bearer-agent","method":"tools/call","intent_category":"Routine","authorized":true,"reasoning":"ok","policy_decision":{"allow":true,"reasons":["passed"],"review_reasons":[]},"seq":1,"prev_hash":"0000000000000000000000000000000000000000000000000000000000000000"}',
    352,
    '3de5f5cd99873a6f679c20670e1513431efd41123f13f09ad5f46477c3b1100b',
  ],
  [
    '{"id":"00000000-0000-4000-8000-000000000002","timestamp":"2026-05-12T10:14:04.120Z","agent_id":"bearer-agent","method":"tools/call","intent_category":"PendingReview","authorized":false,"reasoning":"held","policy_decision":{"allow":true,"extra":{"10":7,"9":null,"Z":2,"a":1},"reasons":[],"review_reasons":["needs a human"]},"seq":2,"prev_hash":"3de5f5cd99873a6f679c20670e1513431efd41123f13f09ad5f46477c3b1100b"}',
    410,
    '1523ca44a53bcc73997e1704c57ebd68aaf4e99c277c07406eddfb5ddd1f7a26',
  ],
  [
    String.raw`{"id":"00000000-0000-4000-8000-000000000003","timestamp":"2026-05-12T10:14:05.123456789Z","agent_id":"bearer-agent","method":"tools/call","intent_category":"PendingApproved","authorized":true,"reasoning":"note: \"ok\" a/b \\ \n\t\u001f é € <&>","policy_decision":null,"seq":3,"prev_hash":"1523ca44a53bcc73997e1704c57ebd68aaf4e99c277c07406eddfb5ddd1f7a26"}`,
    358,
    'abaff4d7bac68b9d4721f19c8f75b55f251ab53b55e4e9ffc7f184643896d3f7',
  ],
])('vector %# matches byte for byte', (text, bytes, hash) => {
  const parsed = JSON.parse(text);
  const entry = { ...parsed, policy_decision: canonicalFacts(parsed.policy_decision) };
  expect(hashableText(entry)).toBe(text);
  expect(Buffer.byteLength(hashableText(entry))).toBe(bytes);
  expect(entryHash(entry)).toBe(hash);
});

test('a timestamp drops a fraction of zero, and no other', () => {
  expect([0, 120].map(timestampOf)).toEqual(['1970-01-01T00:00:00Z', '1970-01-01T00:00:00.120Z']);
});

test('keys sort by their UTF-8 bytes, and a lone surrogate becomes U+FFFD', () => {
  expect(canonicalFacts({ '😀': 1, '\uff5e': 2, '\ud800': '\udc00\0' })).toBe(
    '{"\uff5e":2,"\ufffd":"\ufffd\\u0000","😀":1}',
  );
});

test('only safe integers are hashed as numbers', () => {
  expect(canonicalFacts(parseJson('[7,1.5,9007199254740997]'))).toBe('[7,"1.5","9007199254740997"]');
});

test('any text is escaped as JSON escapes it, and any facts read back to the same bytes', () => {
  const text = fc.string({ unit: fc.nat(0xffff).map((unit) => String.fromCharCode(unit % 3 ? unit % 128 : unit)) });
  const property = fc.property(text, fc.dictionary(text, fc.jsonValue({ stringUnit: text })), (string, facts) => {
    expect(canonicalFacts(string)).toBe(JSON.stringify(string.toWellFormed()));
    const canonical = canonicalFacts(facts);
    expect(canonicalFacts(parseJson(Buffer.from(canonical).toString()))).toBe(canonical);
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});
