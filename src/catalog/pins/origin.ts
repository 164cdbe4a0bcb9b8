// What the pins say of a server's origin: the program that it runs as, or its TLS key.
import { asString } from '../../protocol/json.js';
import type { Origin, ProgramPins } from '../../upstream/upstream.js';
import type { PinRecord } from './record.js';
import { REQUESTED } from './subjects.js';

export function programPinsOf({ established, approved }: PinRecord): ProgramPins {
  const [requested, image] = [asString(approved[REQUESTED]), asString(approved.image)];
  return { established, requested, image, package: asString(approved.package) };
}

/**
 * A stored pin may hold an option's value in place of the package, image or script. That is no change of command, so the
 * right value is pinned under a name of its own.
 */
export function withoutMisreadPin(origin: Origin, { approved }: PinRecord): Origin {
  const { values, misreadings = [] } = origin;
  if (values.package || values.image) return origin;
  const entries = Object.entries(values).map(([subject, value]) => {
    const pin = approved[subject];
    return [pin !== value && misreadings.some((other) => other === pin) ? `${subject} (corrected)` : subject, value];
  });
  return { ...origin, values: Object.fromEntries(entries) };
}
