// What the call's server, the scans and policy say about a call, and what observe mode makes of that. No I/O.
import type { Action } from '../config/settings.js';
import type { GatewayError } from '../protocol/errors.js';
import type { JsonObject } from '../protocol/json.js';
import type { Docket, Refusal } from './docket.js';
import type { Judgement, Observed, ToolUse } from './governor.js';
import { type Match, SEVERITY } from './policy/policy.js';
import { rulebookOf } from './rulebook.js';
import { CATEGORY_OF_SCAN, type Finding } from './scans/scanner.js';

export interface Assessment {
  refusal?: Refusal;
  /** Present if the call needs an approval. */
  reviewReasons?: string[];
  observed?: Observed;
  /** What may go upstream. */
  args: JsonObject;
  inputResponses?: JsonObject;
}

/** `uses` is what policy judges: a tool call, the calls of a batch, or nothing for a read. */
export function assess(docket: Docket, uses: ToolUse[]): Assessment {
  const { call, workspace } = docket;
  const { policy, strictScanner } = rulebookOf(workspace);
  const enforcing = workspace.mode === 'enforce';

  // A tool that the agent can never call is denied below, so that no objection tells it about that tool.
  const objection = call.objection();
  if (objection && uses.every((use) => policy.mayEverCall(call.agent, use))) {
    return { refusal: objected(objection), args: call.args };
  }

  const args = strictScanner.input(call.args);
  const answers = call.inputResponses && strictScanner.input(call.inputResponses);
  const findings = answers ? [...args.findings, ...answers.findings] : args.findings;
  const deniedBy = args.deniedBy ?? answers?.deniedBy;

  // Policy sees the arguments as they came: redaction would hide from a rule what it looks for.
  const judgements = uses.map((use) => policy.judge(call.agent, use, call.revision));
  const matches =
    judgements.length === 1 ? (judgements[0] as Judgement).rules : judgements.flatMap(({ rules }) => rules);
  // The first round's approval covers the rest.
  const counted = (action: Action): Action => (call.round && action === 'review' ? 'allow' : action);
  const ruled = counted(strictest(judgements));
  const enforced = deniedBy ? 'deny' : ruled;
  const action = enforcing ? enforced : 'allow';

  const unenforced = matches.filter(
    (match) => (!enforcing || match.mode === 'observe') && SEVERITY[counted(match.action)] > SEVERITY[action],
  );
  const would = strictest(unenforced, enforced);
  const observed = would === action ? undefined : (would as Observed);

  docket.assessed = {
    tools: uses.length > 1 ? uses.map((use) => use.tool) : undefined,
    rules: namesOf(matches),
    failed_rules: namesOf(matches.filter((match) => match.error !== undefined)),
    findings: findings.length > 0 ? findings : undefined,
    would: observed,
    observed_rules: namesOf(unenforced),
  };

  if (!enforcing) return { observed, args: call.args, inputResponses: call.inputResponses };
  const assessment: Assessment = { observed, args: args.value, inputResponses: answers?.value };
  if (ruled === 'deny') assessment.refusal = denied(judgements, matches);
  else if (deniedBy) assessment.refusal = contentDenied(deniedBy, findings);
  else if (ruled === 'review') assessment.reviewReasons = reasonsFor('review', judgements);
  return assessment;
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
function reasonsFor(action: 'deny' | 'review', judgements: Judgement[]): string[] {
  const reasons = judgements.flatMap((judgement) => {
    const causes = judgement.rules.filter((match) => enforces(match, action));
    if (causes.length === 0 && judgement.action === action) {
      return `No rule allows this call, and the policy's default is ${action}.`;
    }
    return causes.map(({ name, reason, error }) =>
      error === undefined ? reason : `${reason} (Rule ${name} applies because its condition fails on this call.)`,
    );
  });
  return [...new Set(reasons)];
}

function denied(judgements: Judgement[], matches: Match[]): Refusal {
  const reasons = reasonsFor('deny', judgements);
  return {
    verdict: 'deny',
    code: 'policy_denied',
    message: reasons.join(' '),
    category: matches.find((match) => enforces(match, 'deny') && match.category)?.category ?? 'PolicyDeny',
    data: { reasons, review_reasons: reasonsFor('review', judgements) },
  };
}

function contentDenied(scan: Finding['scan'], findings: Finding[]): Refusal {
  const kinds = new Set(findings.filter((finding) => finding.scan === scan).map((finding) => finding.kind));
  const what = scan === 'pii' ? 'sensitive data' : 'text that reads as a prompt injection';
  const message = `The call holds ${what} (${[...kinds].join(', ')}), which scans.${scan} refuses. Send it without.`;
  return {
    verdict: 'deny',
    code: 'content_denied',
    message,
    category: CATEGORY_OF_SCAN[scan],
    data: { reasons: [message], review_reasons: [] },
  };
}

function objected({ code, message, data, headers, entry }: GatewayError): Refusal {
  const refusal = { code, message, data, headers, reasoning: `The call cannot go to its server: ${code}.` };
  if (entry.kind !== 'verdict') return { ...refusal, verdict: 'invalid' };
  const body = { reasons: [message], review_reasons: [], ...data };
  return { ...refusal, verdict: 'deny', category: 'SupplyChain', data: body };
}
