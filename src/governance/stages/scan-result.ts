import type { WorkspaceSettings } from '../../config/settings.js';
import type { JsonObject } from '../../protocol/json.js';
import { andThen } from '../../util/and-then.js';
import { Job } from '../../workers/job.js';
import { shallow } from '../../workers/shrink.js';
import type { CallContext } from '../context.js';
import { rulebookOf } from '../rulebook.js';
import { OutputScanner, WITHHELD } from '../scans/output-scanner.js';
import { isScanning } from '../scans/scanner.js';
import type { Step } from './stage.js';

/** @worker imports this by its name. */
export const scanOutput = new Job({
  module: import.meta.url,
  name: 'scanOutput',
  run: (body: JsonObject, workspace: WorkspaceSettings) => rulebookOf(workspace).scanner.output(body),
  shrink: (scanned, asBytes) => ({ ...scanned, value: shallow(scanned.value, asBytes) }),
  consumes: true,
});

/** Scans the answer, and redacts or withholds it. */
export function scanResult({ caller, findings, answer }: CallContext): Step | Promise<Step> {
  const { id, workspace } = caller.agent;
  if (!isScanning(workspace.scans)) return undefined;
  return andThen(scanOutput.run(id, answer.body, workspace), (scanned) => {
    answer.body = new OutputScanner(caller, findings).accept(scanned, WITHHELD);
    return undefined;
  });
}
