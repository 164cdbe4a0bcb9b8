// The index that lets a search read only the rows that match, at no cost to the calls that write them.
//
// A segment is a fixed run of rows. For each column (see columns.ts), its index lists the distinct values, and which of
// them each row has. So a test runs once for each value, and most segments are passed over unread. An index is made in
// the reading thread, from rows that verify, and is signed. A segment whose index is missing or altered is simply read.
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { GatewayError } from '../protocol/errors.js';
import type { Database } from '../store/store.js';
import { COLUMNS, type Column, type Columns } from './columns.js';
import type { Order, Range } from './ledger.js';
import { factsOf, type Row } from './row.js';
import { statusOf } from './status.js';
import { type Step, supersededInLedger } from './superseded.js';
import { SEGMENT, type Source, type Span, storedSpan } from './table.js';
import { checkedRows } from './verify.js';

const PURPOSE = 'ledger-segment';
/** Callers choose the names that they call. A column whose values have more text than this is not indexed. */
const MAX_TEXT = 128 * 1024;
const SEGMENTS_AT_ONCE = 32;

/** `codes` has a place in `values` for each row. */
type Encoded<Value> = { values: Value[]; codes(): Uint16Array };
export type SegmentIndex = { [Name in Column]: Encoded<Columns[Name]> };
/** `index` has the columns that were asked for. It is absent if the rows of `span` must be read. */
export type Segment = { first: number; span: Span; index?: SegmentIndex; isWithinRange: boolean };
export type StoredPart = { segment: number; part: Column | 'time'; content: string; mac: string };

type Times = { earliest: number; latest: number };

/** The segments of `span` whose times may lie in `range`, in the order to read them. */
export async function* segmentsOf(
  source: Source,
  span: Span,
  order: Order,
  columns: Column[],
  { since = -Infinity, until = Infinity }: Range,
): AsyncGenerator<Segment> {
  if (span.from > span.to) return;
  const lowest = segmentOf(span.from);
  const segments = Array.from({ length: segmentOf(span.to) - lowest + 1 }, (_, n) => lowest + n);
  if (order === 'newest') segments.reverse();
  for (let at = 0; at < segments.length; at += SEGMENTS_AT_ONCE) {
    const some = segments.slice(at, at + SEGMENTS_AT_ONCE);
    const contentOf = await readParts(source, some, ['time', ...columns]);
    for (const segment of some) {
      const { earliest = -Infinity, latest = Infinity } = JSON.parse(contentOf(segment, 'time') ?? '{}') as Times;
      if (latest < since || earliest > until) continue;
      const first = segment * SEGMENT + 1;
      const parts = columns.map((column) => [column, decode(contentOf(segment, column))]);
      yield {
        first,
        span: { from: Math.max(span.from, first), to: Math.min(span.to, first + SEGMENT - 1) },
        index: parts.every(([, encoded]) => encoded) ? Object.fromEntries(parts) : undefined,
        isWithinRange: since <= earliest && latest <= until,
      };
    }
  }
}

/** The whole segments after the last one that has an index. */
export async function unindexed({ database }: Source): Promise<Span> {
  const [known] = await database.all<{ segment: number | null }>(
    `SELECT max(segment) AS segment FROM ledger_segments WHERE part = 'time'`,
  );
  const stored = await storedSpan(database);
  return {
    from: Math.max((known?.segment ?? -1) + 1, segmentOf(stored.from)),
    to: Math.floor(stored.to / SEGMENT) - 1,
  };
}

/** Yields the index of each segment that lacks one, for `storeIndex`. */
export async function* indexSegments(source: Source): AsyncGenerator<StoredPart[]> {
  const { from, to } = await unindexed(source);
  for (let segment = from; segment <= to; segment++) {
    const contents = await contentsOf(source, segment).catch((error) => {
      // It says nothing of a segment that was tampered with, and lets the later ones be indexed.
      if (error instanceof GatewayError && error.code === 'ledger_invalid') return [['time', '{}'] as const];
      throw error;
    });
    yield contents.map(([part, content]) => ({
      segment,
      part,
      content,
      mac: source.keys.mac(PURPOSE, `${segment}|${part}|${content}`),
    }));
  }
}

export async function storeIndex(database: Database, parts: StoredPart[]): Promise<void> {
  await database.run(
    `INSERT INTO ledger_segments VALUES ${parts.map(() => '(?, ?, ?, ?)')} ON CONFLICT DO NOTHING`,
    parts.flatMap(({ segment, part, content, mac }) => [part, segment, content, mac]),
  );
}

async function contentsOf(source: Source, segment: number): Promise<[StoredPart['part'], string][]> {
  const first = segment * SEGMENT + 1;
  const times: Times = { earliest: Infinity, latest: -Infinity };
  const encoders = (Object.keys(COLUMNS) as Column[]).map((column) => ({
    column,
    places: new Map<string, number>(),
    codes: new Uint16Array(SEGMENT),
  }));
  const encode = ({ places, codes }: (typeof encoders)[number], seq: number, value: unknown): void => {
    const text = JSON.stringify(value);
    if (!places.has(text)) places.set(text, places.size);
    codes[seq - first] = places.get(text) as number;
  };
  const steps: Step[] = [];
  const add = (row: Row): void => {
    times.earliest = Math.min(times.earliest, row.written_at);
    times.latest = Math.max(times.latest, row.written_at);
    const facts = factsOf(row);
    steps.push({ seq: row.seq, correlation_id: row.correlation_id, status: statusOf(facts) });
    for (const encoder of encoders) encode(encoder, row.seq, COLUMNS[encoder.column](facts, row));
  };
  // Its first rows may have been archived.
  const from = Math.max(first, (await storedSpan(source.database)).from);
  for await (const rows of checkedRows(source, from, first + SEGMENT - 1)) rows.forEach(add);
  const superseded = encoders.find(({ column }) => column === 'superseded') as (typeof encoders)[number];
  for (const seq of await supersededInLedger(source, steps)) encode(superseded, seq, true);

  const contents: [StoredPart['part'], string][] = [['time', JSON.stringify(times)]];
  for (const { column, places, codes } of encoders) {
    const values = `[${[...places.keys()]}]`;
    if (values.length <= MAX_TEXT) contents.push([column, `[${values},"${deflateRawSync(codes).toString('base64')}"]`]);
  }
  return contents;
}

function decode(content: string | undefined): Encoded<unknown> | undefined {
  if (content === undefined) return undefined;
  const [values, packed] = JSON.parse(content);
  // Copied, since a Buffer need not begin at an even address.
  return { values, codes: () => new Uint16Array(new Uint8Array(inflateRawSync(Buffer.from(packed, 'base64'))).buffer) };
}

async function readParts(
  { database, keys }: Source,
  segments: number[],
  parts: StoredPart['part'][],
): Promise<(segment: number, part: StoredPart['part']) => string | undefined> {
  const stored = await database.all<StoredPart>(
    `SELECT * FROM ledger_segments WHERE part IN (${parts.map(() => '?')}) AND segment BETWEEN ? AND ?`,
    [...parts, Math.min(...segments), Math.max(...segments)],
  );
  const byName = new Map(stored.map((each) => [`${each.segment}|${each.part}`, each]));
  return (segment, part) => {
    const { content = '', mac = '' } = byName.get(`${segment}|${part}`) ?? {};
    return keys.verifyMac(PURPOSE, `${segment}|${part}|${content}`, mac) ? content : undefined;
  };
}

function segmentOf(seq: number): number {
  return Math.floor((seq - 1) / SEGMENT);
}
