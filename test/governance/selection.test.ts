import { describe, expect, it } from 'vitest';
import { isCanonicalUuid, readBatch, readSelection } from '../../src/governance/selection.js';

const ID = '8f1d3a40-7c0e-4d2b-9c9a-3b1d0e6a2c5a';
const D = { 'x-clavenar-decision-contract': 'clavenar.decision/v1' };
const S = { 'x-clavenar-server-execution-contract': 'clavenar.server-execution/v1' };
const L = { 'x-clavenar-execution-contract': 'clavenar.execution/v1' };
const I = { 'x-clavenar-idempotency-id': ID };

describe('readSelection', () => {
  it('reads each contract', () => {
    expect(readSelection({})).toEqual({ contract: 'unselected' });
    expect(readSelection({ ...D, ...I })).toEqual({ contract: 'decision', idempotencyId: ID });
    expect(readSelection({ ...S, ...I })).toEqual({ contract: 'server_execution', idempotencyId: ID });
  });

  it.each([
    [{ ...S, ...D, ...I }, 'server_execution_selector_conflict'],
    [{ ...S, ...L }, 'server_execution_selector_conflict'],
    [{ ...S, ...D, ...L }, 'server_execution_selector_conflict'],
    [S, 'server_execution_selector_invalid'],
    [{ 'x-clavenar-server-execution-contract': '', ...I }, 'server_execution_selector_invalid'],
    [{ ...S, 'x-clavenar-idempotency-id': [ID, ID] }, 'server_execution_selector_invalid'],
    [{ ...D, ...L }, 'decision_selector_conflict'],
    [D, 'decision_selector_invalid'],
    [{ 'x-clavenar-decision-contract': 'clavenar.decision/v2', ...I }, 'decision_selector_invalid'],
    [L, 'decision_selector_invalid'],
    [I, 'decision_selector_invalid'],
  ])('refuses %j with %s', (headers, code) => {
    expect(() => readSelection(headers)).toThrow(expect.objectContaining({ code }));
  });

  it.each([ID.toUpperCase(), `{${ID}}`, `urn:uuid:${ID}`, ID.replaceAll('-', ''), `${ID}\n`, 7])(
    'does not take %j for a canonical UUID',
    (text) => expect(isCanonicalUuid(text)).toBe(false),
  );
});

describe('readBatch', () => {
  const batch = (calls, contract = 'clavenar.atomic-tool-call-batch/v1') => ({
    name: 'clavenar.atomic-batch',
    arguments: { contract, calls },
  });
  const many = (length) => Array.from({ length }, (_, n) => ({ id: `${n}`, name: 'a' }));

  it('opens a batch, and nothing else', () => {
    const calls = [
      { id: '1', name: 'a', arguments: { x: 1 } },
      { id: '2', name: 'b' },
    ];
    expect(readBatch(batch(calls))).toEqual([
      { id: '1', name: 'a', args: { x: 1 } },
      { id: '2', name: 'b', args: {} },
    ]);
    expect(readBatch(batch(many(128)))).toHaveLength(128);
    expect(readBatch({ name: 'a', arguments: { calls } })).toBeUndefined();
  });

  it.each([
    ['another contract', batch(many(1), 'v2')],
    ['no calls', batch([])],
    ['too many calls', batch(many(129))],
    ['a repeated id', batch([...many(1), ...many(1)])],
    ['an empty id', batch([{ id: '', name: 'a' }])],
    ['no name', batch([{ id: '1' }])],
    ['a list as arguments', batch([{ id: '1', name: 'a', arguments: [] }])],
    ['a batch inside', batch([{ id: '1', ...batch(many(1)) }])],
  ])('refuses %s', (_name, params) => {
    expect(() => readBatch(params)).toThrow(expect.objectContaining({ code: 'decision_batch_invalid' }));
  });
});
