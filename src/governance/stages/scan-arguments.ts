import type { WorkspaceSettings } from '../../config/settings.js';
import type { JsonObject } from '../../protocol/json.js';
import { andThen } from '../../util/and-then.js';
import { Job } from '../../workers/job.js';
import { mapMembers, shallow } from '../../workers/shrink.js';
import type { CallContext } from '../context.js';
import { rulebookOf } from '../rulebook.js';
import { isScanning } from '../scans/scanner.js';
import type { Step } from './stage.js';

type Input = { args: JsonObject; answers?: JsonObject };

/** @worker imports this by its name. */
export const scanInput = new Job({
  module: import.meta.url,
  name: 'scanInput',
  /** `args` and `answers` come back only if they were redacted. */
  run(input: Input, workspace: WorkspaceSettings) {
    const { strictScanner } = rulebookOf(workspace);
    const args = strictScanner.input(input.args);
    const answers = input.answers && strictScanner.input(input.answers);
    return {
      findings: answers ? [...args.findings, ...answers.findings] : args.findings,
      deniedBy: args.deniedBy ?? answers?.deniedBy,
      args: args.value === input.args ? undefined : args.value,
      answers: answers?.value === input.answers ? undefined : answers?.value,
    };
  },
  shrink: ({ args, answers, ...found }, asBytes) => ({
    ...found,
    args: args && asBytes(args),
    answers: answers && mapMembers(answers, (answer) => shallow(answer, asBytes)),
  }),
});

/**
 * Scans the arguments and a user's answers, and redacts them. `enforceScans` refuses only after policy has spoken,
 * so that the row of a call which policy denies has the findings too.
 */
export function scanArguments({ attempt, caller }: CallContext): Step | Promise<Step> {
  const { id, workspace } = caller.agent;
  if (!isScanning(workspace.scans)) return undefined;
  return andThen(scanInput.run(id, { args: attempt.args, answers: attempt.inputResponses }, workspace), (scanned) => {
    attempt.findings.push(...scanned.findings);
    attempt.deniedBy = scanned.deniedBy;
    if (workspace.mode === 'observe') return undefined;
    attempt.args = scanned.args ?? attempt.args;
    attempt.inputResponses = scanned.answers ?? attempt.inputResponses;
    return undefined;
  });
}
