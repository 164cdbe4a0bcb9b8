import type { VNode } from 'preact';
import type { ReviewList, ReviewView } from '../../src/operator/api.js';
import { type Loading, useLoad } from '../lib/load.js';
import { linkTo } from '../lib/route.js';
import { Card, type Column, Listing, Page } from '../parts/layout.js';
import { Ago, Badge, Opener, type Status } from '../parts/marks.js';
import { Empty, Loaded } from '../parts/states.js';
import { Name, Text } from '../parts/text.js';

export const REVIEWS_SHOWN = 100;
export const REVIEW_STATUS: Record<ReviewView['status'], Status> = {
  pending: ['Awaiting review', 'warn'],
  approved: ['Approved', 'good'],
  denied: ['Denied', 'bad'],
  expired: ['Expired', 'neutral'],
};

const TOOL: Column<ReviewView> = {
  title: 'Tool',
  cell: (review) => <Opener href={linkTo('reviews', review.correlation_id)} name={review.tool_type} />,
};
const AGENT: Column<ReviewView> = { title: 'Agent', class: 'wide', cell: (review) => <Name value={review.agent_id} /> };
const WAITING: Column<ReviewView>[] = [
  TOOL,
  AGENT,
  { title: 'Why', class: 'prose wide', cell: (review) => <Text value={review.review_reasons.join(' ')} /> },
  { title: 'Asked', class: 'muted wider', cell: (review) => <Ago time={review.requested_at} /> },
  { title: 'Expires', class: 'number', cell: (review) => <Ago time={review.expires_at} /> },
];
const DECIDED: Column<ReviewView>[] = [
  TOOL,
  AGENT,
  { title: 'Decision', cell: (review) => <Badge status={REVIEW_STATUS[review.status]} /> },
  { title: 'By', class: 'wide', cell: (review) => <Name value={review.decider ?? '–'} /> },
  { title: 'Note', class: 'muted wider', cell: (review) => <Name value={review.decider_note ?? ''} /> },
  {
    title: 'When',
    class: 'number muted wide',
    cell: (review) => <Ago time={review.decided_at ?? review.expires_at} />,
  },
];

export function ReviewsPage({ pending }: { pending: Loading<ReviewList> }): VNode {
  const decided = useLoad<ReviewList>('pending?status=decided&sort=newest&limit=25', 4000);
  const keyOf = (review: ReviewView): string => review.correlation_id;
  return (
    <Page title="Reviews" about="Calls that policy holds until an operator decides.">
      <Loaded from={pending}>
        {(reviews) => (
          <Card
            title="Waiting"
            aside={reviews.length === REVIEWS_SHOWN && <span class="muted small">The oldest {REVIEWS_SHOWN}</span>}
          >
            {reviews.length > 0 ? (
              <Listing rows={reviews} columns={WAITING} keyOf={keyOf} />
            ) : (
              <Empty icon="check" title="Nothing is waiting">
                A call comes here when a rule with <code>action: review</code> matches it.
              </Empty>
            )}
          </Card>
        )}
      </Loaded>
      {!pending.error && (
        <Loaded from={decided}>
          {(reviews) =>
            reviews.length > 0 && (
              <Card title="Recently decided">
                <Listing rows={reviews} columns={DECIDED} keyOf={keyOf} />
              </Card>
            )
          }
        </Loaded>
      )}
    </Page>
  );
}
