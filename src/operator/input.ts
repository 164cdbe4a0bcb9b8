// Reads queries and bodies. An unknown member is refused, since a misspelt filter would otherwise match everything.

import { z } from 'zod';
import { duration } from '../config/units.js';
import { GatewayError } from '../protocol/errors.js';
import { DAY, HOUR, MINUTE } from '../util/clock.js';
import { printable } from '../util/printable.js';

const UNITS: Record<string, number> = { s: 1000, m: MINUTE, h: HOUR, d: DAY };
const DATE = z.iso.date();
const DATE_TIME = z.iso.datetime({ offset: true });

/** PostgreSQL takes no NUL in text. */
export const text = z.string().regex(/^[^\0]+$/, 'must not be empty or hold a NUL');
export const wholeNumber = z
  .string()
  .regex(/^\d{1,15}$/, 'must be a whole number')
  .transform(Number);
export const since = time(0);
export const until = time(DAY - 1);

/** A length of time, in milliseconds. */
export function span(mostDays: number): z.ZodType<number> {
  const message = `must be a span from 1s to ${mostDays}d, such as 30m, 1h30m or 7d`;
  return z
    .string(message)
    .regex(/^(\d{1,9}(\.\d+)? ?(ms|[smhdw]) ?)+$/, message)
    .transform(duration)
    .pipe(
      z
        .number()
        .min(1000, message)
        .max(mostDays * DAY, message),
    );
}

export function pageSize(most: number): z.ZodType<number> {
  return wholeNumber.pipe(z.number().min(1, 'must be 1 or more')).transform((size) => Math.min(size, most));
}

export function read<Shape extends z.ZodRawShape>(schema: z.ZodObject<Shape>, value: unknown): z.output<typeof schema> {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const [issue] = error.issues;
  const problem = printable([issue?.path.join('.'), issue?.message].filter(Boolean).join(': ').slice(0, 600));
  const hint = issue?.path.length ? '' : ` This route takes: ${Object.keys(schema.shape).join(', ')}.`;
  throw new GatewayError('invalid_request', `${problem}.${hint}`);
}

export function timeText(instant: number): string {
  return new Date(instant).toISOString();
}

/** `intoDay` is how far into its day a bare date stands. */
function time(intoDay: number): z.ZodType<number> {
  const message = 'must be a date (2026-07-28), a time with its zone (2026-07-28T09:00:00Z) or a span (15m, 2h, 7d)';
  return z
    .string()
    .transform((given) => instantOf(given, intoDay))
    .pipe(z.number(message));
}

function instantOf(given: string, intoDay: number): number {
  const [, count, unit = ''] = /^(\d{1,6})([smhd])$/.exec(given) ?? [];
  if (count) return Math.max(0, Date.now() - Number(count) * (UNITS[unit] as number));
  if (DATE.safeParse(given).success) return Date.parse(given) + intoDay;
  // The plus of an offset arrives as a space unless it was escaped.
  const restored = given.replace(/ (\d\d:\d\d)$/, '+$1');
  return DATE_TIME.safeParse(restored).success ? Date.parse(restored) : Number.NaN;
}
