// The ledger over HTTP: search, verification and export.
import { Readable } from 'node:stream';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { z } from 'zod';
import type { Services } from '../gateway/services.js';
import type { Operator } from '../governance/identity/identity.js';
import type { AuditFilter, Ledger } from '../ledger/ledger.js';
import { GatewayError, RETRY_SOON } from '../protocol/errors.js';
import { type Asker, askerOf, operatorOf, workspacesOf } from './access.js';
import { withAgentId } from './agents/people.js';
import type { AuditCount, LedgerArchived, LedgerHead, LedgerVerification } from './api.js';
import { CSV_TYPE, csvOfRows } from './csv.js';
import { criteriaOf, DEFAULT_PAGE, FILTERS, FORMAT, MAX_PAGE } from './filters.js';
import { read, since, text, until, wholeNumber } from './input.js';
import { type ById, jsonOf, whileConnected } from './routes.js';

/** Well under what the ledger takes at once, so that one agent cannot shut the operators out. */
const MAX_SEARCHES_PER_AGENT = 16;

export const RANGE = z
  .strictObject({ since, until })
  .partial()
  .refine(({ since = 0, until = since }) => since <= until, { path: ['until'], message: 'must not come before since' });
export const ARCHIVE = z.strictObject({ before: since });
export const SEARCH = z
  .strictObject({
    ...FILTERS,
    event: text,
    authorized: z.stringbool(),
    order: z.enum(['oldest', 'newest']),
    offset: wholeNumber,
    format: FORMAT,
  })
  .partial();
const KEPT_HEAD = z
  .string()
  .regex(/^\d{1,15}:[0-9a-f]{64}$/i, 'must be SEQ:HASH, the seq and hash of an earlier head')
  .transform((head) => ({ seq: Number.parseInt(head, 10), hash: head.slice(-64).toLowerCase() }));
// Clavenar's clients may send `full`. Every verification here is one.
export const VERIFY = z.strictObject({ head: KEPT_HEAD, full: z.string() }).partial();

type Search = z.output<typeof SEARCH>;
type Answer = (filter: AuditFilter, reply: FastifyReply, format?: Search['format']) => Promise<unknown>;

export function registerAudit(app: FastifyInstance, services: Services): void {
  const { ledger } = services;
  const searching = new Map<string, number>();
  const asAgent = async (id: string, answer: () => Promise<unknown>): Promise<unknown> => {
    const own = searching.get(id) ?? 0;
    if (own >= MAX_SEARCHES_PER_AGENT) {
      const message = `This agent has ${own} searches of the ledger under way. Try again when one has ended.`;
      throw new GatewayError('overloaded', message, { headers: RETRY_SOON });
    }
    searching.set(id, own + 1);
    return answer().finally(() => {
      const left = (searching.get(id) ?? 1) - 1;
      if (left > 0) searching.set(id, left);
      else searching.delete(id);
    });
  };
  /** Clavenar's routes, which agents may use too. */
  const clavenar =
    (key: keyof Search, answer: Answer) => async (request: FastifyRequest<ById>, reply: FastifyReply) => {
      const asker = await askerOf(services, request);
      const search = read(SEARCH, { ...(request.query as object), [key]: request.params.id });
      const isPaged = key === 'agent' && search.after === undefined && (search.limit ?? search.offset) !== undefined;
      const filter = filterOf(asker, search, { order: isPaged ? 'newest' : 'oldest', limit: MAX_PAGE });
      const isLookUp = filter.correlationId !== undefined;
      return 'agent' in asker && !isLookUp
        ? asAgent(asker.agent.id, () => answer(filter, reply, search.format))
        : answer(filter, reply, search.format);
    };
  const admin = (answer: Answer) => async (request: FastifyRequest, reply: FastifyReply) => {
    const operator = await operatorOf(services, request);
    const search = await withAgentId(services, operator, read(SEARCH, request.query));
    const order = search.after === undefined ? 'newest' : 'oldest';
    return answer(filterOf({ operator }, search, { order, limit: DEFAULT_PAGE }), reply, search.format);
  };
  const page: Answer = async (filter, reply, format) => {
    const json = await ledger.search(filter, whileConnected(reply));
    reply.type(format === 'csv' ? CSV_TYPE : 'application/json; charset=utf-8');
    return format === 'csv' ? csvOfRows(JSON.parse(new TextDecoder().decode(json))) : json;
  };
  const count: Answer = async (filter, reply): Promise<AuditCount> => ({
    count: await ledger.count(filter, whileConnected(reply)),
  });

  app.get<ById>('/audit/correlation/:id', clavenar('correlation_id', page));
  app.get<ById>('/audit/:id', clavenar('agent', page));
  app.get<ById>('/audit/:id/count', clavenar('agent', count));
  app.get('/admin/audit', admin(page));
  app.get('/admin/audit/count', admin(count));

  app.get('/verify', (request, reply) => askerOf(services, request).then(() => verify(ledger, reply)));
  app.get('/admin/ledger/verify', (request, reply) => operatorOf(services, request).then(() => verify(ledger, reply)));
  app.get('/admin/ledger/head', (request): Promise<LedgerHead> => operatorOf(services, request).then(ledger.head));

  app.get('/admin/ledger/export', async (request, reply) => {
    await operatorOverAll(services, request);
    const lines = Readable.from(ledger.export(read(RANGE, request.query), whileConnected(reply)), {
      objectMode: false,
    });
    return reply.type('application/x-ndjson').send(lines);
  });

  app.post('/admin/ledger/archive', async (request): Promise<LedgerArchived> => {
    const { id } = await operatorOverAll(services, request);
    return services.archiver.archive(read(ARCHIVE, jsonOf(request.body, services)).before, id);
  });
}

async function operatorOverAll(services: Services, request: FastifyRequest): Promise<Operator> {
  const operator = await operatorOf(services, request);
  const { workspaces } = operator;
  if (workspaces && ![...services.settings.current.workspaces.keys()].every((name) => workspaces.includes(name))) {
    const message = 'An export holds the rows of every workspace, so it takes an operator over all of them.';
    throw new GatewayError('forbidden', message);
  }
  return operator;
}

function filterOf(asker: Asker, search: Search, defaults: Pick<AuditFilter, 'order' | 'limit'>): AuditFilter {
  const { workspace, format: _, ...rest } = search;
  const filter: AuditFilter = { ...defaults, ...criteriaOf(rest) };
  if ('operator' in asker) return { ...filter, workspaces: workspacesOf(asker.operator, workspace) };
  const { id, workspace: own } = asker.agent;
  if ((filter.agent ?? id) !== id || (workspace ?? own.name) !== own.name) {
    throw new GatewayError('forbidden', "An agent sees only its own rows. Use an operator's key for those of others.");
  }
  return { ...filter, agent: id, workspaces: [own.name] };
}

async function verify(ledger: Ledger, reply: FastifyReply): Promise<LedgerVerification> {
  const kept = read(VERIFY, reply.request.query).head;
  const { valid, rowsChecked, firstInvalidSeq, problem, head, checkpoint } = await ledger.verify(
    kept,
    whileConnected(reply),
  );
  return {
    valid,
    rows_checked: rowsChecked,
    entries_checked: rowsChecked,
    first_invalid_seq: firstInvalidSeq,
    problem,
    head,
    checkpoint,
    public_key: (await ledger.head()).public_key,
    commitment: valid
      ? { contract: 'clavenar.verified-chain/v1', head_hash: head.hash, length: head.seq, tail_chain_version: 1 }
      : undefined,
  };
}
