import type { Action, WorkspaceSettings } from '../../config/settings.js';
import { RawJson } from '../../protocol/json.js';
import { andThen } from '../../util/and-then.js';
import { Job } from '../../workers/job.js';
import type { CallContext, Observed } from '../context.js';
import { type Judgement, type Match, SEVERITY } from '../policy/policy.js';
import type { Use } from '../policy/use.js';
import type { PolicyAgent } from '../policy/variables.js';
import type { Refusal } from '../refusal.js';
import { rulebookOf } from '../rulebook.js';
import { asReviewReason, requestReview, type StageServices, type Step, unlessObserving } from './stage.js';

type Terms = { agent: PolicyAgent; workspace: WorkspaceSettings; revision: string };

/** @worker imports this by its name. */
export const judgeUses = new Job({
  module: import.meta.url,
  name: 'judgeUses',
  run: (uses: Use[], { agent, workspace, revision }: Terms): Judgement[] =>
    uses.map((use) => rulebookOf(workspace).policy.judge(agent, use, revision)),
});

/** Applies the rules. They see the arguments as they came: redaction would hide from a rule what it looks for. */
export function applyPolicy(call: CallContext, { matchCounts }: StageServices): Step | Promise<Step> {
  // A completion has no arguments of the prompt for a rule to read, so it is judged as the prompt's listing is.
  if (call.kind === 'completion' && !isForbidden(call)) return undefined;
  const { id, groups, workspace } = call.caller.agent;
  const terms = { agent: { id, groups }, workspace, revision: call.caller.client.revision };
  // Large arguments go to a worker only if a rule reads them.
  const uses = call.uses.map((use) =>
    use.args instanceof RawJson && !rulebookOf(workspace).policy.readsArguments(terms.agent, use)
      ? { ...use, args: {} }
      : use,
  );
  return andThen(judgeUses.run(id, uses, terms), (judgements) => {
    const step = actOn(call, judgements);
    const names = call.attempt.facts.rules as string[] | undefined;
    if (names && call.isNew && call.isRecorded && call.shadowOf === undefined) matchCounts.add(workspace, names);
    return step;
  });
}

function actOn(call: CallContext, judgements: Judgement[]): Step {
  const { attempt, round } = call;
  const { agent } = call.caller;
  const matches =
    judgements.length === 1 ? (judgements[0] as Judgement).rules : judgements.flatMap(({ rules }) => rules);
  // The first round's approval covers the rest.
  const counted = (action: Action): Action => (round && action === 'review' ? 'allow' : action);
  const ruled = counted(strictest(judgements));

  const enforcing = agent.workspace.mode === 'enforce';
  const applied = SEVERITY[enforcing ? ruled : 'allow'];
  const unenforced = matches.filter(
    (match) => (!enforcing || match.mode === 'observe') && SEVERITY[counted(match.action)] > applied,
  );
  if (unenforced.length > 0) attempt.observed = strictest(unenforced, attempt.observed) as Observed;
  attempt.facts.rules = namesOf(matches);
  attempt.facts.failed_rules = namesOf(matches.filter((match) => match.error !== undefined));
  attempt.facts.observed_rules = namesOf(unenforced);

  if (ruled === 'deny') return unlessObserving(call, denied(call, judgements, matches));
  return ruled === 'review' ? requestReview(call, reasonsFor(call, 'review', judgements)) : undefined;
}

/** Whether policy denies the target whatever the arguments. Earlier stages then say nothing that would describe it. */
export function isForbidden({ caller: { agent }, uses }: CallContext): boolean {
  const { policy } = rulebookOf(agent.workspace);
  return uses.some(
    (use) => !policy.mayEverUse(agent, use) && !(use.alias && policy.mayEverUse(agent, { ...use, name: use.alias })),
  );
}

function strictest(items: { action: Action }[], least: Action = 'allow'): Action {
  let found = least;
  for (const { action } of items) if (SEVERITY[action] > SEVERITY[found]) found = action;
  return found;
}

function namesOf(matches: Match[]): string[] | undefined {
  return matches.length > 0 ? [...new Set(matches.map((match) => match.name))] : undefined;
}

function enforces(match: Match, action: Action): boolean {
  return match.mode === 'enforce' && match.action === action;
}

/** These reach the ledger, so they leave out the text of a condition's error. */
function reasonsFor({ callsTool }: CallContext, action: 'deny' | 'review', judgements: Judgement[]): string[] {
  const reasons = judgements.flatMap((judgement) => {
    const causes = judgement.rules.filter((match) => enforces(match, action));
    if (causes.length === 0 && judgement.action === action) {
      return callsTool
        ? `No rule allows this call, and the policy's default is ${action}.`
        : `No rule allows this read, and policy.reads is ${action}.`;
    }
    return causes.map(({ name, reason, error }) =>
      error === undefined ? reason : `${reason} (Rule ${name} applies because its condition fails on this call.)`,
    );
  });
  return [...new Set(reasons)];
}

function denied(call: CallContext, judgements: Judgement[], matches: Match[]): Refusal {
  const reasons = reasonsFor(call, 'deny', judgements);
  return {
    verdict: 'deny',
    code: 'policy_denied',
    message: reasons.join(' '),
    category: matches.find((match) => enforces(match, 'deny') && match.category)?.category ?? 'PolicyDeny',
    data: { reasons, review_reasons: reasonsFor(call, 'review', judgements).map(asReviewReason) },
  };
}
