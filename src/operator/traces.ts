// A call's trace: its rows, why it failed, and what is kept of its content.

import { LRUCache } from 'lru-cache';
import { seesContent } from '../config/roles.js';
import type { Services } from '../gateway/services.js';
import { type RowContent, readContent } from '../governance/content/storage.js';
import type { Operator } from '../governance/identity/identity.js';
import { summaryOf } from '../ledger/calls.js';
import type { Entry } from '../ledger/ledger.js';
import { STATUSES, statusOf } from '../ledger/status.js';
import { GatewayError } from '../protocol/errors.js';
import { asString } from '../protocol/json.js';
import { MINUTE } from '../util/clock.js';
import { workspacesOf } from './access.js';
import type { CallTrace, Cause, TraceStep } from './api.js';

const ROWS_AT_EACH_END = 250;
/** An open trace is read again every few seconds. */
const RECORD_AGAIN_AFTER = 10 * MINUTE;

export class Traces {
  /** When each operator's reading of each content was last recorded. */
  private readonly recordedAt = new LRUCache<string, number>({ max: 10_000 });

  constructor(private readonly services: Services) {}

  async read(correlationId: string, operator: Operator): Promise<CallTrace> {
    const rows = await this.rowsOf(correlationId, operator);
    if (rows.length === 0) throw new GatewayError('not_found', 'No row that you may see has this correlation id.');
    const contentWithheld = !seesContent(operator);
    const contents = contentWithheld ? [] : await readContent(this.services, rows);
    await this.record(operator, rows, contents);
    const steps = rows.map((row, at): TraceStep => {
      const { error, ...content } = contents[at] ?? {};
      return { ...row, ...content, cause: causeOf(row, error) };
    });
    return { call: summaryOf(rows) ?? null, steps, contentWithheld };
  }

  private async rowsOf(correlationId: string, operator: Operator): Promise<Entry[]> {
    const { ledger } = this.services;
    const filter = { correlationId, workspaces: workspacesOf(operator, undefined), limit: ROWS_AT_EACH_END };
    const first = await ledger.query({ ...filter, order: 'oldest' });
    if (first.length < ROWS_AT_EACH_END) return first;
    return [...first, ...(await ledger.query({ ...filter, order: 'newest', after: first.at(-1)?.seq })).reverse()];
  }

  /** Content is shown only once this row is durable. It has no correlation id, since it is no step of the call. */
  private async record(operator: Operator, rows: Entry[], contents: RowContent[]): Promise<void> {
    const { ledger, clock } = this.services;
    const kinds = [...new Set(contents.flatMap(Object.keys))].sort();
    const [{ correlation_id: call, policy_decision: facts }] = rows as [Entry];
    const key = JSON.stringify([operator.id, call, kinds]);
    if (kinds.length === 0 || clock.now() - (this.recordedAt.get(key) ?? -Infinity) < RECORD_AGAIN_AFTER) return;
    await ledger.append({
      event: 'MCP_CONTENT_READ',
      agent: 'isthmus',
      workspace: asString(facts.workspace),
      method: 'audit/read',
      authorized: true,
      reasoning: `${operator.id} read what is kept of call ${call}: ${kinds.join(', ')}.`,
      facts: { operator: operator.id, call, content: kinds },
    });
    this.recordedAt.set(key, clock.now());
  }
}

function causeOf({ policy_decision: facts, reasoning }: Entry, heard: RowContent['error']): Cause | undefined {
  const status = statusOf(facts);
  if (!status || (STATUSES[status] !== 'failed' && STATUSES[status] !== 'refused')) return undefined;
  const { http_status: httpStatus, rpc_code: rpcCode } = facts;
  return {
    message: heard ? `${heard.text}${heard.length > heard.text.length ? '…' : ''}` : reasoning,
    isKeptText: heard !== undefined,
    code: asString(facts.code),
    httpStatus: typeof httpStatus === 'number' ? httpStatus : undefined,
    rpcCode: typeof rpcCode === 'number' ? rpcCode : undefined,
  };
}
