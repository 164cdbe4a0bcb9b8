// How often each rule has matched. Counts gather in memory, off the store's path, and are kept by the hour.
import type { RuleSettings, WorkspaceSettings } from '../../config/settings.js';
import { digestOfText } from '../../protocol/digest.js';
import type { Database } from '../../store/store.js';
import { type Clock, HOUR } from '../../util/clock.js';

export type MatchCount = { matches: number; lastMatchedAt: number };

const KEPT = 90 * 24 * HOUR;
const ADD = `INSERT INTO rule_matches (workspace, rule, hour, matches, last_at) VALUES (?, ?, ?, ?, ?)
  ON CONFLICT (workspace, rule, hour) DO UPDATE SET matches = rule_matches.matches + excluded.matches,
  last_at = CASE WHEN excluded.last_at > rule_matches.last_at THEN excluded.last_at ELSE rule_matches.last_at END`;
const SUM = `SELECT rule, CAST(sum(matches) AS BIGINT) AS matches, max(last_at) AS "lastMatchedAt" FROM rule_matches
  WHERE workspace = ? AND hour >= ? GROUP BY rule`;
/** The name that a rule gets from its place in the file. */
const PLACE = /rules\[\d+\]$/i;

export class MatchCounts {
  /** By rule name, so the settings bound it. */
  private tallies = new Map<WorkspaceSettings, Map<string, MatchCount>>();
  private prunedAt = 0;
  private writing: Promise<void> = Promise.resolve();

  constructor(
    private readonly database: Database,
    private readonly clock: Clock,
  ) {}

  add(workspace: WorkspaceSettings, names: string[]): void {
    const tally = this.tallies.get(workspace) ?? new Map<string, MatchCount>();
    this.tallies.set(workspace, tally);
    const lastMatchedAt = Math.floor(this.clock.now());
    for (const name of names) tally.set(name, { matches: (tally.get(name)?.matches ?? 0) + 1, lastMatchedAt });
  }

  /** The counts of this workspace's rules, in their order, from the start of the hour that `since` is in. */
  async read({ name, policy }: WorkspaceSettings, since: number): Promise<(MatchCount | undefined)[]> {
    await this.flush();
    const sums = await this.database.all<MatchCount & { rule: string }>(SUM, [name, hourOf(since)]);
    const byKey = new Map(sums.map(({ rule, ...count }) => [rule, count]));
    return policy.rules.map((rule) => byKey.get(keyOf(rule)));
  }

  /** Resolves once the store has every count so far. Those that it fails to take are lost. */
  flush(): Promise<void> {
    const write = (): Promise<void> => this.write();
    this.writing = this.writing.then(write, write);
    return this.writing;
  }

  private async write(): Promise<void> {
    const { tallies } = this;
    if (tallies.size === 0) return;
    this.tallies = new Map();
    for (const [{ name: workspace, policy }, tally] of tallies) {
      for (const [name, { matches, lastMatchedAt }] of tally) {
        const rule = policy.rules.find((each) => each.name === name) as RuleSettings;
        await this.database.run(ADD, [workspace, keyOf(rule), hourOf(lastMatchedAt), matches, lastMatchedAt]);
      }
    }
    if (this.clock.now() - this.prunedAt < HOUR) return;
    this.prunedAt = Math.floor(this.clock.now());
    await this.database.run('DELETE FROM rule_matches WHERE hour < ?', [this.prunedAt - KEPT]);
  }
}

export function hourOf(instant: number): number {
  return instant - (instant % HOUR);
}

/** A rule with no name is known by what it says, so that its count stays with it when another is put before it. */
function keyOf({ name, ...terms }: RuleSettings): string {
  return digestOfText(JSON.stringify(PLACE.test(name) ? terms : name));
}
