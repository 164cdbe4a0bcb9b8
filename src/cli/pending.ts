import { Command, Option } from 'commander';
import type { ReviewDetail, ReviewList, ReviewView } from '../operator/api.js';
import { stringifyJson } from '../protocol/json.js';
import { withApi } from './access/api.js';
import { CommandError } from './exit.js';
import { examples, type OperatorFlags, operatorCommand } from './options.js';
import { namesFor } from './people.js';
import { fields, heading, line, show, table, time } from './print.js';

type ListFlags = OperatorFlags & { status: string; limit: string; sort?: string };
type DecideFlags = OperatorFlags & { allow?: boolean; deny?: boolean; note?: string };

const ID = '8f1d3a40-7c0e-4d2b-9c9a-3b1d0e6a2c5a';

export function pendingCommand(): Command {
  return new Command('pending')
    .description('see and decide the calls that wait for review')
    .addHelpText('after', examples('pending list', `pending decide ${ID} --allow`))
    .addCommand(
      operatorCommand('list')
        .description('list reviews')
        .addOption(
          new Option('--status <status>', 'which reviews; a parked one waits for a decision')
            .choices(['parked', 'decided', 'all'])
            .default('parked'),
        )
        .option('--limit <number>', 'how many, up to 500', '50')
        .addOption(new Option('--sort <order>', 'which come first').choices(['oldest', 'newest']))
        .addHelpText('after', examples('pending list --status all --json'))
        .action(list),
    )
    .addCommand(
      operatorCommand('get')
        .description('show one review, with its arguments')
        .argument('<id>', 'its correlation id')
        .addHelpText('after', examples(`pending get ${ID}`))
        .action(get),
    )
    .addCommand(
      operatorCommand('decide')
        .description('allow or deny one call')
        .argument('<id>', 'its correlation id')
        .addOption(new Option('--allow', 'release one execution of exactly this call').conflicts('deny'))
        .option('--deny', 'refuse it')
        .option('--note <text>', 'why; the caller sees it too')
        .addHelpText('after', examples(`pending decide ${ID} --deny --note "customer limit exceeded"`))
        .action(decide),
    );
}

async function list(flags: ListFlags): Promise<void> {
  const { status, limit, sort } = flags;
  const { reviews, nameOf } = await withApi(flags, {}, async (api) => {
    const reviews = await api.get<ReviewList>('/pending', { status, limit, sort });
    return {
      reviews,
      nameOf: await namesFor(
        api,
        reviews.map((review) => review.agent_id),
      ),
    };
  });
  show(flags, reviews, () => {
    if (reviews.length === 0) return line(status === 'parked' ? 'No call waits for review.' : 'There are no reviews.');
    table(
      ['ID', 'STATUS', 'REQUESTED', 'AGENT', 'TOOL', 'REASONS'],
      reviews.map((review) => [
        review.correlation_id,
        review.status,
        time(review.requested_at),
        nameOf(review.agent_id),
        review.tool_type,
        review.review_reasons.join(' '),
      ]),
    );
    if (reviews.length >= Math.min(Number(limit), 500)) line('There may be more. See --limit and --sort.');
  });
}

async function get(id: string, flags: OperatorFlags): Promise<void> {
  // JSON keeps to Clavenar's view of a review.
  const path = pathOf(id, flags.json ? '/pending' : '/admin/pending');
  const { review, nameOf } = await withApi(flags, {}, async (api) => {
    const review = await api.get<ReviewDetail>(path);
    return { review, nameOf: await namesFor(api, flags.json ? [] : [review.agent_id, review.decider]) };
  });
  show(flags, review, () => {
    fields({
      Review: review.correlation_id,
      Status: review.status,
      Tool: review.tool_type,
      Agent: nameOf(review.agent_id),
      Workspace: review.tenant,
      Requested: time(review.requested_at),
      Expires: time(review.expires_at),
      Decided: review.decided_at && time(review.decided_at),
      By: review.decider && nameOf(review.decider),
      Approval: review.approval === 'decision' ? undefined : review.approval,
      Outcome: review.outcome,
      Quarantined: review.quarantined.join(', '),
    });
    if (review.decider_note) heading('Note');
    printNote(review);
    for (const denial of review.earlierDenials) {
      heading(`The same call was denied by ${denial.decider} at ${time(denial.decided_at as string)}`);
      printNote(denial);
    }
    heading('Reasons');
    for (const reason of review.review_reasons) line(`  ${reason}`);
    heading('Arguments');
    if (!review.arguments)
      line(review.arguments === null ? '  They are no longer kept.' : '  Only a reviewer or an admin sees them.');
    for (const [name, value] of Object.entries(review.arguments ?? {})) {
      line(`  ${JSON.stringify(name)}: ${stringifyJson(value)}`);
    }
  });
}

function printNote({ decider_note: note }: ReviewView): void {
  for (const text of note?.split('\n') ?? []) line(`  ${text}`);
}

async function decide(id: string, flags: DecideFlags): Promise<void> {
  if (!flags.allow && !flags.deny) throw new CommandError('misuse', 'Pass --allow or --deny.');
  const body = { decision: flags.allow ? 'allow' : 'deny', note: flags.note };
  const review = await withApi(flags, {}, (api) => api.post<ReviewView>(`${pathOf(id)}/decide`, body));
  show(flags, review, () => line(`ok: pending ${review.correlation_id} decided ${review.decision}`));
}

function pathOf(typed: string, route = '/pending'): string {
  const id = typed.trim().toLowerCase();
  if (/^[0-9a-f-]{36}$/.test(id)) return `${route}/${id}`;
  throw new CommandError('misuse', 'A review\'s id is a whole UUID. "isthmus pending list" shows them.');
}
