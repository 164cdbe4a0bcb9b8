const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export function number(value: number): string {
  return value.toLocaleString('en');
}

export function plural(count: number, noun: string): string {
  return `${number(count)} ${noun}${count === 1 ? '' : 's'}`;
}

export function duration(ms: number): string {
  if (ms < 1) return '<1 ms';
  if (ms < SECOND) return `${Math.round(ms)} ms`;
  return ms < MINUTE ? `${(ms / SECOND).toFixed(1)} s` : roughly(ms);
}

function roughly(ms: number): string {
  if (ms < MINUTE) return `${Math.floor(ms / SECOND)} s`;
  if (ms < HOUR) return `${Math.floor(ms / MINUTE)} min`;
  return ms < 2 * DAY ? `${Math.floor(ms / HOUR)} h` : `${Math.floor(ms / DAY)} days`;
}

/** `3 min ago` or `in 12 min`. */
/** Null where there was no call to time. */
export function latency(ms: number | null): string {
  return ms === null ? '–' : duration(ms);
}

export function relative(time: Date): string {
  const ahead = time.getTime() - Date.now();
  if (Math.abs(ahead) < 5 * SECOND) return ahead > SECOND ? 'in a moment' : 'just now';
  return ahead > 0 ? `in ${roughly(ahead)}` : `${roughly(-ahead)} ago`;
}

export function day(time: Date): string {
  return time.toLocaleDateString('en', { month: 'short', day: 'numeric' });
}

export function minute(time: Date): string {
  return time.toLocaleTimeString('en', { hour: '2-digit', minute: '2-digit', hourCycle: 'h23' });
}

/** The local time of day, with the date unless it is today's. */
export function clock(time: Date): string {
  const text = time.toLocaleTimeString('en', { hourCycle: 'h23' });
  return time.toDateString() === new Date().toDateString() ? text : `${day(time)}, ${text}`;
}
