// Blocks on tools, agents and servers.
import type { BlockKey } from '../../governance/blocks/block.js';

/** A block in force. `mayLift` says whether the operator who asks may lift it. */
export type BlockView = BlockKey & {
  reason: string | null;
  operator: string;
  createdAt: string;
  endsAt: string | null;
  mayLift: boolean;
};

/** The body that makes a block or, without `for`, lifts one. `for` is a span such as `1h`. */
export type BlockRequest = Omit<BlockKey, 'workspace'> & { workspace?: string | null; reason?: string; for?: string };

/** A block that has just been made. `matches` are the names known today that it covers. */
export type NewBlock = BlockView & { matches: string[] };
