// Opens what the stages are built on, and runs its periodic tasks.
import { startPeriodicTask } from '../util/periodic.js';
import { Archiver } from './archiver.js';
import { Authorizations } from './authorizations/authorizations.js';
import { type Block, blockError, blockMessage, covers } from './blocks/block.js';
import { Blocks } from './blocks/blocks.js';
import { Classifiers } from './classifiers/classifiers.js';
import { deleteExpiredContent } from './content/storage.js';
import { Executions } from './executions.js';
import { type Activity, Interruptions } from './interruptions.js';
import { OpenCalls } from './open-calls.js';
import { Permits } from './permit.js';
import { MatchCounts } from './policy/match-counts.js';
import { Quotas } from './quotas.js';
import { RefusalSums } from './refusal-sums.js';
import { RejectedEdits } from './rejected-edits.js';
import { ReviewGate } from './reviews/gate.js';
import { ReviewRecords } from './reviews/records.js';
import { createReviewService, type ReviewService } from './reviews/service.js';
import { ReviewWaiters } from './reviews/waiters.js';
import type { GovernanceServices } from './services.js';
import type { StageServices } from './stages/stage.js';

export { checkPolicies } from './rulebook.js';

export interface Governance {
  services: Pick<StageServices, 'quotas' | 'refusalSums' | 'executions' | 'reviewGate' | 'permits' | 'classifiers'> & {
    authorizations: Authorizations;
    reviews: ReviewService;
    interruptions: Interruptions;
    blocks: Blocks;
    matchCounts: MatchCounts;
    rejectedEdits: RejectedEdits;
    archiver: Archiver;
  };
  /** Answers every call that waits for its review, and holds no more. The reviews stay open. */
  endHolds(): void;
  close(): Promise<void>;
}

export function openGovernance(base: GovernanceServices): Governance {
  const { settings, clock, store, ledger } = base;
  const { log, metrics } = base.telemetry;

  const interruptions = new Interruptions(log);
  const quotas = new Quotas(store.database, clock);
  const refusalSums = new RefusalSums(ledger, clock, log);
  const executions = new Executions(store, settings, clock);
  const authorizations = new Authorizations(base);
  const openCalls = new OpenCalls(store, ledger);
  const archiver = new Archiver(base, openCalls);
  const waiters = new ReviewWaiters(store.bus, clock, log);
  const records = new ReviewRecords(base, waiters);
  const matchCounts = new MatchCounts(store.database, clock);
  const rejectedEdits = new RejectedEdits(base);
  const blocks = new Blocks(base, endBlockedWork);
  const reviews = createReviewService(records, blocks, store.database, clock);

  function endBlockedWork(block: Block): Promise<void> {
    const isCovered = (activity: Activity): boolean => covers(block, activity, settings.current);
    interruptions.interrupt((activity) => (isCovered(activity) ? blockError(block) : undefined));
    return records.cancel(isCovered, { decider: block.operator, note: blockMessage(block), byBlock: true });
  }

  metrics.gauge('isthmus_pending_reviews', async () => [{ labels: {}, value: await reviews.countPending() }]);

  const periodicTasks = [
    startPeriodicTask('mark the oldest open call', clock, log, () => openCalls.mark()),
    startPeriodicTask('record interrupted calls', clock, log, () => openCalls.closeInterrupted()),
    startPeriodicTask('record the counts of refused calls', clock, log, () => refusalSums.retry()),
    startPeriodicTask('store the counts of rules', clock, log, () => matchCounts.flush()),
    startPeriodicTask('store that an edit was rejected', clock, log, () => rejectedEdits.flush()),
    startPeriodicTask('read the blocks', clock, log, () => blocks.sweep()),
    startPeriodicTask('clear what has expired', clock, log, async () => {
      await records.sweep();
      await executions.sweep();
      await authorizations.sweep();
      await quotas.sweep();
      await deleteExpiredContent(base);
    }),
  ];

  return {
    services: {
      quotas,
      refusalSums,
      executions,
      authorizations,
      reviews,
      interruptions,
      blocks,
      matchCounts,
      rejectedEdits,
      archiver,
      reviewGate: new ReviewGate(base, records, waiters),
      permits: new Permits(base, openCalls),
      classifiers: new Classifiers(base),
    },
    endHolds: () => waiters.close(),
    async close() {
      waiters.close();
      await Promise.all(periodicTasks.map((stop) => stop()));
      await archiver.close();
      await refusalSums.close();
      await rejectedEdits.set(undefined);
      await matchCounts.flush().catch((err) => log.warn({ err }, 'Could not store the counts of rules.'));
      await openCalls.close().catch((err) => log.warn({ err }, 'Could not remove the mark of open calls.'));
    },
  };
}
