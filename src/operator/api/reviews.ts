// Calls that wait for a reviewer.
import type { ReviewView } from '../../governance/reviews/review.js';
import type { ReviewState } from '../../governance/reviews/service.js';

export type { ReviewView };

export type ReviewList = ReviewView[];

/** One page of reviews. `total` counts all that have the status asked for. */
export type ReviewQueue = { total: number; reviews: ReviewSummary[] };

export type ReviewSummary = Omit<ReviewView, 'arguments'> &
  Pick<ReviewState, 'approval' | 'isDenialUnheard'> & {
    /** The arguments on one line, cut short. Null where the operator does not get them. */
    preview: string | null;
    /** The tool, or each of a batch. */
    uses: { tool: string; server: string | null }[];
    /** Whether the call is this operator's, who may therefore not decide it. */
    isOwn: boolean;
    /** The servers whose quarantine would refuse the call now, approved or not. */
    quarantined: string[];
  };

/** A review, with all that a reviewer needs to decide it. */
export type ReviewDetail = ReviewSummary &
  Pick<ReviewView, 'arguments'> & {
    /** The `outcome` of the call's latest round, once it has one. */
    outcome: string | null;
    /** Of this agent's calls with the same tool and arguments, the latest first. */
    earlierDenials: ReviewView[];
    /** The id of the waiting review that follows this one. The last leads to the first. */
    next: string | null;
  };

/** The body that decides a review. */
export type ReviewDecision = { decision: 'allow' | 'deny'; note?: string };
