import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Traffic } from '../../src/operator/api.js';
import { DAY, day, HOUR, MINUTE, minute, number } from '../lib/format.js';
import { axisTop, type Bar, barsOf, callsIn, NONE, revisionsIn, type Side } from '../lib/traffic.js';
import { ageOf, Revision } from './marks.js';

const HEIGHT = 170;
const MOST_TIME_LABELS = 5;
const LABEL_SPANS = [15 * MINUTE, 6 * HOUR, 2 * DAY, 7 * DAY];
const compact = new Intl.NumberFormat('en', { notation: 'compact' });

/** Stacked bars. The legend gives the figures: of the bar pointed at, or else of all. */
export function TrafficChart({ traffic, side, step }: { traffic: Traffic; side: Side; step: number }): VNode {
  const [pointed, setPointed] = useState<number>();
  const bars = barsOf(traffic, side, step);
  const revisions = revisionsIn(traffic.points, side);
  const top = axisTop(Math.max(...bars.map(({ total }) => total)));
  const bar = pointed === undefined ? undefined : bars[pointed];
  const callsOn = (revision: string): number =>
    bar ? (bar.calls.get(revision) ?? 0) : callsIn(traffic.points.filter((point) => point[side] === revision));

  const x = (position: number): string => `${(100 * position) / bars.length}%`;
  const y = (calls: number): number => HEIGHT * (1 - calls / top);
  const labelOf = ({ start }: Bar): string => (bars.length * step > 2 * DAY ? day : minute)(new Date(start));
  const labelSpan = LABEL_SPANS.find((span) => span * MOST_TIME_LABELS >= bars.length * step) ?? step;
  const isOnRoundTime = ({ start }: Bar): boolean =>
    (start - new Date(start).getTimezoneOffset() * MINUTE) % labelSpan < step;
  const move = ({ key }: KeyboardEvent): void => {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (by) setPointed(Math.min(Math.max((pointed ?? bars.length) + by, 0), bars.length - 1));
  };
  const leave = (): void => setPointed(undefined);

  return (
    <figure class="traffic stack">
      <svg
        class="chart"
        height={HEIGHT + 22}
        role="img"
        aria-label="Tool calls over time, by revision. The arrow keys read each bar."
        tabindex={0}
        onKeyDown={move}
        onBlur={leave}
        onPointerLeave={leave}
      >
        {bar && <rect class="pointed" x={x(pointed ?? 0)} width={x(1)} height={HEIGHT} />}
        {[0, top / 2, top].map((calls) => (
          <g key={calls}>
            <line x1="0" x2="100%" y1={y(calls)} y2={y(calls)} />
            <text x="-8" y={y(calls) + 4} text-anchor="end">
              {compact.format(calls)}
            </text>
          </g>
        ))}
        {bars.map((each, index) => {
          let reached = 0;
          return (
            <g key={each.start} onPointerEnter={() => setPointed(index)}>
              <rect x={x(index)} width={x(1)} height={HEIGHT} />
              {revisions.map((revision) => {
                const calls = each.calls.get(revision) ?? 0;
                reached += calls;
                const box = { x: x(index + 0.12), width: x(0.76), y: y(reached), height: (HEIGHT * calls) / top };
                return calls > 0 && <rect key={revision} class={ageOf(revision)} {...box} />;
              })}
              {isOnRoundTime(each) && (
                <text x={x(index + 0.5)} y={HEIGHT + 18} text-anchor="middle">
                  {labelOf(each)}
                </text>
              )}
            </g>
          );
        })}
      </svg>
      <figcaption class="legend" aria-live={bar ? 'polite' : 'off'}>
        {revisions.map((revision) => (
          <span key={revision}>
            <Revision value={revision} none={NONE[side]} /> <strong>{number(callsOn(revision))}</strong>
          </span>
        ))}
        <span class="muted moment">
          {bar ? `From ${day(new Date(bar.start))}, ${minute(new Date(bar.start))}` : 'Whole period'}
        </span>
      </figcaption>
    </figure>
  );
}
