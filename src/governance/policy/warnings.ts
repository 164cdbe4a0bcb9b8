// Rules that load, but cannot mean what their author meant.

import type { Catalog, Tool } from '../../catalog/catalog.js';
import type { RuleSettings, ServerSettings, Settings, WorkspaceSettings } from '../../config/settings.js';
import { asObject } from '../../protocol/json.js';
import { globMatcher } from '../../util/glob.js';
import { groupBy } from '../../util/group-by.js';
import { coverageOf, mayStartWith, withServerFirst } from './coverage.js';
import { nonBooleanType, soleArgument } from './result-type.js';

/** The servers that a rule can reach, and their tools where those are known. */
type Reach = { servers: ServerSettings[]; tools?: Pick<Tool, 'canonical' | 'definition'>[] };

/** With the catalog, also what only the servers' lists can show. */
export function ruleWarnings(settings: Settings, catalog?: Catalog): string[] {
  const workspaces = [...settings.workspaces.values()];
  const reaches = new Map(workspaces.map((workspace) => [workspace, reachOf(workspace, settings, catalog)]));
  // A rule that several workspaces inherit is of use if it matches in any of them.
  const held = workspaces.flatMap((workspace) => workspace.policy.rules.map((rule) => ({ rule, workspace })));
  const warnings = [...groupBy(held, ({ rule }) => JSON.stringify(rule)).values()].flatMap((holders) => {
    const [{ rule, workspace }] = holders as [(typeof held)[number]];
    const own = holders.flatMap((holder) => reaches.get(holder.workspace) ?? []);
    const reach = {
      servers: own.flatMap(({ servers }) => servers),
      tools: catalog && own.flatMap(({ tools = [] }) => tools),
    };
    const isOfOne = holders.length === 1 && workspaces.length > 1;
    return [...warningsOf(rule, reach, isOfOne ? ` in the workspace ${workspace.name}` : '')];
  });
  return [...new Set(warnings)];
}

function reachOf({ name: workspace, servers }: WorkspaceSettings, settings: Settings, catalog?: Catalog): Reach {
  const tools =
    catalog &&
    servers.flatMap((only) =>
      catalog.report(only).tools.map(({ name, canonical }) => {
        const definition = catalog.peekTool(name, { agent: '', workspace, only, apps: true })?.definition ?? {};
        return { canonical, definition };
      }),
    );
  return { servers: servers.flatMap((id) => settings.servers.get(id) ?? []), tools };
}

function* warningsOf(rule: RuleSettings, { servers, tools }: Reach, where: string): Generator<string> {
  const { name, when, action, resource, prompt, except = [] } = rule;
  const covers = coverageOf(rule).tool;
  const covered = tools?.filter(({ canonical }) => covers(canonical));

  const type = when && (nonBooleanType(when) ?? declaredType(soleArgument(when), covered));
  if (type) {
    const effect = action === 'allow' ? 'never applies' : 'applies to every call that it covers';
    yield `The "when" of rule ${name} is not boolean: it gives ${type}, so the rule ${effect}. Compare it with something.`;
  }
  // A rule that matches nothing is usually a typing mistake, and protects nothing.
  if (rule.tool.length > 0 && covered?.length === 0) {
    yield `Rule ${name} matches no listed tool${where}. Rules name tools as serverId__name.`;
  }
  // On an allow rule, an exception that matches nothing lets through what it was meant to hold back.
  for (const glob of tools && !resource && !prompt ? except : []) {
    if (!tools?.some(({ canonical }) => globMatcher([glob])(canonical))) {
      yield `Rule ${name} has the exception ${JSON.stringify(glob)}, which matches no listed tool${where}. Name tools as serverId__name.`;
    }
  }
  if (prompt && !prompt.some((glob) => servers.some(({ slug }) => mayStartWith(glob, `${slug}__`)))) {
    yield `Rule ${name} matches no server's prompts${where}. Rules name prompts as serverId__name.`;
  }
  const globs = resource?.map(withServerFirst);
  if (globs && !globs.some((glob) => servers.some(({ uriSlug }) => mayStartWith(glob, `${uriSlug}+`)))) {
    yield `Rule ${name} matches no server's resources${where}. Rules name them as serverId+URI, such as files+file:///etc/*.`;
  }
}

/** The type that one of these tools declares for the argument, if that cannot be boolean. */
function declaredType(argument: string | undefined, tools: Reach['tools'] = []): string | undefined {
  if (argument === undefined) return undefined;
  for (const { definition } of tools) {
    const { type } = asObject(asObject(asObject(definition.inputSchema).properties)[argument]);
    if (['string', 'number', 'integer', 'array', 'object'].includes(type as string))
      return `an argument of type ${type}`;
  }
  return undefined;
}
