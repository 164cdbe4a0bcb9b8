import { isModern } from '../../protocol/revisions.js';
import { servedTo } from '../caller.js';
import type { CallContext } from '../context.js';
import type { StageServices, Step } from './stage.js';

/** Applies `minRevision`. Observe mode only records it. */
export function checkRevision({ caller, method }: CallContext, { usage }: StageServices): Step {
  const { agent, client } = caller;
  const { revision } = client;
  const { minRevision } = agent.terms;
  if (!minRevision || revision >= minRevision) return undefined;
  const change = isModern(minRevision)
    ? 'drop initialize, and send the revision in _meta and in'
    : 'name that revision in initialize and in';
  const assumed =
    client.revisionSource === 'none' ? `This request names no revision, so it counts as ${revision}. ` : '';
  const message = `${assumed}MCP ${revision} is retired for this agent. Move the client to ${minRevision} or later: ${change} the MCP-Protocol-Version header.`;
  const authorized = agent.workspace.mode === 'observe';
  usage.note(caller, { event: 'MCP_REVISION_RETIRED', feature: revision, method, authorized, reasoning: message });
  if (authorized) return undefined;
  const data = { requested: revision, supported: servedTo(agent) };
  return { verdict: 'invalid', code: 'revision_retired', message, data };
}
