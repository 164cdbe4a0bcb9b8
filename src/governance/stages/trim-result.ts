import { settingFor } from '../../catalog/views/names.js';
import { trimResult as keepPaths } from '../../catalog/views/trim.js';
import { andThen } from '../../util/and-then.js';
import { Job } from '../../workers/job.js';
import { shallow } from '../../workers/shrink.js';
import type { CallContext } from '../context.js';
import type { StageServices, Step } from './stage.js';

/** @worker imports this by its name. */
export const trim = new Job({
  module: import.meta.url,
  name: 'trim',
  run: keepPaths,
  shrink: (body, asBytes) => shallow(body, asBytes),
  consumes: true,
});

/** Applies the server's `tools.trim` setting. */
export function trimResult(
  { kind, target, answer, caller }: CallContext,
  { settings }: StageServices,
): Step | Promise<Step> {
  if (kind !== 'tool' || answer.kind !== 'complete' || !target) return undefined;
  const running = settings.current.servers.get(target.server);
  const byTool = (running?.next?.release.key === target.release ? running.next : running)?.tools.trim;
  const paths = byTool && settingFor(byTool, target.name);
  if (!paths) return undefined;
  return andThen(trim.run(caller.agent.id, answer.body, paths), (trimmed) => {
    answer.body = trimmed;
    return undefined;
  });
}
