// The blocks in force. The store holds them, and each process keeps a copy, so that judging a call asks nobody.
//
// A change commits with its ledger row, and is then announced to the other processes, which read the table again.
// They also read it every second, which makes up for an announcement that was lost.
import type { LedgerEvent } from '../../ledger/ledger.js';
import { GatewayError } from '../../protocol/errors.js';
import type { Activity } from '../interruptions.js';
import type { GovernanceServices } from '../services.js';
import { type Block, type BlockKey, covers, titleOf } from './block.js';

const TOPIC = 'blocks-changed';
/** In each workspace, and again over all, so that no limited operator can use up another's. */
const MAX_BLOCKS = 500;
const SELECT = `SELECT kind, name, nullif(workspace, '') AS workspace, reason, operator,
  created_at AS "createdAt", ends_at AS "endsAt" FROM blocks ORDER BY created_at, kind, name, workspace`;
const UPSERT_UNLESS_FULL = `INSERT INTO blocks (kind, name, workspace, reason, operator, created_at, ends_at)
  SELECT ?, ?, ?, ?, ?, ?, ? WHERE (SELECT count(*) FROM blocks WHERE workspace = ? AND name <> ?) < ${MAX_BLOCKS}
  ON CONFLICT (kind, name, workspace) DO UPDATE SET
  reason = excluded.reason, operator = excluded.operator, created_at = excluded.created_at, ends_at = excluded.ends_at`;
const DELETE = 'DELETE FROM blocks WHERE kind = ? AND name = ? AND workspace = ? AND created_at = ?';

export class Blocks {
  private stored: Block[] = [];
  private reading: Promise<void> = Promise.resolve();

  /** `enforce` ends what a block finds under way. It runs when this process first learns of that block. */
  constructor(
    private readonly services: GovernanceServices,
    private readonly enforce: (block: Block) => Promise<void>,
  ) {
    const { store, telemetry } = services;
    store.bus.subscribe(TOPIC, () => this.refresh());
    store.bus.onGap(() => this.refresh());
    telemetry.metrics.gauge('isthmus_blocks', () => [{ labels: {}, value: this.inForce().length }]);
  }

  get isEmpty(): boolean {
    return this.stored.length === 0;
  }

  /** Oldest first. */
  inForce(): Block[] {
    return this.stored.filter((block) => !this.hasEnded(block));
  }

  /** Of the blocks that cover this, the one that lasts longest. */
  find(activity: Activity): Block | undefined {
    const covering = this.inForce().filter((block) => covers(block, activity, this.services.settings.current));
    return covering.sort((one, other) => endOf(other) - endOf(one))[0];
  }

  /** Replaces a block with the same key. */
  async add(block: Block): Promise<void> {
    const { reason, operator, createdAt, endsAt } = block;
    const params = [...keyParams(block), reason, operator, createdAt, endsAt, block.workspace ?? '', block.name];
    const reasoning = `${operator} blocked the ${titleOf(block)}${reason === null ? '.' : `: ${reason}`}`;
    const row = rowOf('MCP_BLOCK_ADDED', block, reasoning, operator);
    if (await this.services.ledger.appendIf([{ sql: UPSERT_UNLESS_FULL, params }], row)) {
      const message = `There are ${MAX_BLOCKS} blocks already. Lift some, or cover them with one glob.`;
      throw new GatewayError('invalid_request', message);
    }
    await this.announce();
  }

  async lift(block: Block, operator: string, reason?: string): Promise<void> {
    const reasoning = `${operator} lifted the block on the ${titleOf(block)}${reason ? `: ${reason}` : '.'}`;
    await this.remove(block, rowOf('MCP_BLOCK_LIFTED', block, reasoning, operator));
    await this.announce();
  }

  /** Reads the table, and records the end of each block whose time is up. */
  async sweep(): Promise<void> {
    await this.refresh();
    for (const block of this.stored.filter((each) => this.hasEnded(each))) {
      await this.remove(block, rowOf('MCP_BLOCK_EXPIRED', block, `The block on the ${titleOf(block)} has ended.`));
    }
  }

  /** One read at a time, or an older answer could win. */
  refresh(): Promise<void> {
    const read = (): Promise<void> => this.read();
    this.reading = this.reading.then(read, read);
    return this.reading;
  }

  private async read(): Promise<void> {
    const known = new Set(this.stored.map((block) => JSON.stringify(block)));
    this.stored = await this.services.store.database.all<Block>(SELECT);
    const added = this.inForce().filter((block) => !known.has(JSON.stringify(block)));
    await Promise.all(added.map(this.enforce));
  }

  private async announce(): Promise<void> {
    const { store, telemetry } = this.services;
    const failed = (err: unknown): void => telemetry.log.warn({ err }, 'Could not announce a change of the blocks.');
    await Promise.all([store.bus.publish(TOPIC, null).catch(failed), this.refresh()]);
  }

  /** Writes nothing if another process has removed or replaced it first. */
  private async remove(block: Block, row: LedgerEvent): Promise<void> {
    await this.services.ledger.appendIf([{ sql: DELETE, params: [...keyParams(block), block.createdAt] }], row);
  }

  private hasEnded(block: Block): boolean {
    return endOf(block) <= this.services.clock.now();
  }
}

function endOf({ endsAt }: Block): number {
  return endsAt ?? Number.MAX_SAFE_INTEGER;
}

function keyParams({ kind, name, workspace }: BlockKey): string[] {
  return [kind, name, workspace ?? ''];
}

function rowOf(event: string, block: Block, reasoning: string, operator?: string): LedgerEvent {
  const { kind, name, workspace, reason, endsAt } = block;
  return {
    event,
    agent: 'isthmus',
    workspace: workspace ?? undefined,
    method: 'blocks',
    authorized: true,
    reasoning,
    facts: {
      block: titleOf(block),
      kind,
      name,
      operator,
      reason: reason ?? undefined,
      ends_at: endsAt === null ? undefined : new Date(endsAt).toISOString(),
    },
  };
}
