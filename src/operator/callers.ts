// Names the agents that a diff's breaking changes would affect.

import { z } from 'zod';
import type { PinChange, ServerDiff } from '../catalog/catalog.js';
import { canonicalName } from '../catalog/views/names.js';
import type { Services } from '../gateway/services.js';
import type { Operator } from '../governance/identity/identity.js';
import { DAY } from '../util/clock.js';
import { workspacesOf } from './access.js';
import { read, since, timeText } from './input.js';

/** Not strict, since this route has always ignored its query. */
export const QUERY = z.object({ since, callers: z.stringbool() }).partial();
const CALLABLE = /^(tool|prompt) (.*)$/s;

export async function withCallers(
  diff: ServerDiff,
  query: unknown,
  operator: Operator,
  { ledger, settings, telemetry }: Services,
): Promise<ServerDiff> {
  const { since = Date.now() - 7 * DAY, callers = true } = read(QUERY, query);
  const server = settings.current.servers.get(diff.server);
  if (!callers || !server) return diff;
  const targets = new Map<PinChange, { kind?: string; name: string }>();
  for (const change of diff.settled ?? diff.changes) {
    const [, kind, name] = CALLABLE.exec(change.subject) ?? [];
    if (name === undefined || change.class !== 'breaking' || change.withdrawn) continue;
    targets.set(change, { kind, name: canonicalName(server, name) });
  }
  if (targets.size === 0) return diff;

  const names = [...targets.values()].map(({ name }) => name);
  const filter = { server: server.id, since, workspaces: workspacesOf(operator, undefined) };
  // A quarantine must stay reviewable while the ledger is too busy to be searched.
  const tallies = await ledger.callers(names, filter).catch((err) => {
    telemetry.log.warn({ server: server.id, err }, 'The callers of changed tools could not be read.');
  });
  if (!tallies) return { ...diff, notes: [...diff.notes, 'The ledger could not be searched for callers. Try again.'] };
  tallies.sort((one, other) => other.calls - one.calls);
  const named = (change: PinChange): PinChange => {
    const target = targets.get(change);
    if (!target) return change;
    const own = tallies.filter(({ kind, name }) => kind === target.kind && name === target.name);
    return { ...change, callers: own.map(({ kind: _kind, name: _name, ...caller }) => caller) };
  };
  return {
    ...diff,
    changes: diff.changes.map(named),
    settled: diff.settled?.map(named),
    callersSince: timeText(since),
  };
}
