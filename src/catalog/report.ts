// One server's state, for an operator.
import type { ServerSettings, Settings } from '../config/settings.js';
import type { GatewayError } from '../protocol/errors.js';
import { asObject, asString, isObject } from '../protocol/json.js';
import { globMatcher } from '../util/glob.js';
import { schemaProblem } from './arguments/check.js';
import type { Collection, ServerReport, Sight, View } from './catalog.js';
import { COLLECTIONS } from './collections.js';
import type { PinMonitor } from './pins/monitor.js';
import { PIN_STATES } from './pins/state.js';
import { IDENTITY } from './pins/subjects.js';
import { inputSchemaOf, listedOutputSchema } from './schemas/listed.js';
import { cachesOf } from './sync/list-sources.js';
import type { ServerCatalog } from './sync/server-catalog.js';
import type { Directory } from './views/directory.js';
import { canonicalName, portabilityProblem, quote } from './views/names.js';
import type { Entry } from './views/server-view.js';

export function reportOf(catalog: ServerCatalog, directory: Directory, settings: Settings, sight: Sight): ServerReport {
  const { id } = catalog.settings;
  const { record, objection } = catalog.pins;
  const listSource = catalog.loginPerAgent
    ? catalog.listSources
        .own()
        .find(({ agent, definitions }) => agent !== undefined && definitions.failure?.code !== 'login_required')
    : catalog.listSources.shared;
  const { listing, syncedAt } = listSource?.definitions ?? {};
  const status = catalog.upstream.status();
  const report: ServerReport = {
    ...status,
    stderr: sight.isShared ? undefined : status.stderr,
    id,
    release: catalog.pins.number,
    serverInfo:
      listing?.description.serverInfo ?? (record.established ? asObject(record.approved[IDENTITY]) : undefined),
    state: stateOf(catalog.pins),
    quarantinedAt: objection && record.quarantinedAt,
    syncedAt,
    tools: [],
    problems: status.problem ? [status.problem] : [],
  };
  if (!listSource || (catalog.loginPerAgent && sight.isShared)) {
    const when = sight.isShared
      ? 'only to an operator over every workspace that uses it'
      : 'when one that has a login first asks';
    return { ...report, problems: [...report.problems, `Each agent logs in for itself, so it is listed ${when}.`] };
  }

  const workspaces = [...settings.workspaces.values()].filter(
    ({ name, servers }) => servers.includes(id) && (sight.workspaces?.includes(name) ?? true),
  );
  const names = workspaces.length > 0 ? workspaces.map(({ name }) => name) : ['default'];
  const views = names.map((workspace) => ({ agent: listSource.agent ?? '', workspace, apps: true }));
  const lists = views.map((view) => directory.serverView(catalog, view).list('tools'));
  for (const { name, listedAs, item } of lists[0]?.entries.values() ?? []) {
    const withheld = lists.map(({ entries }) => entries.get(name)?.withheld).find(Boolean);
    const canonical = canonicalName(catalog.settings, name);
    report.tools.push({ name, canonical, listedAs, description: asString(item.description), withheld });
  }
  const isNews = ({ code, message }: GatewayError): boolean =>
    code !== 'MCP_SERVER_QUARANTINED' && !status.problem?.startsWith(message);
  const readings = cachesOf(listSource).flatMap(({ failure, listing }) => [
    ...(failure && isNews(failure) ? [failure.message] : []),
    ...(listing?.problems ?? []),
  ]);
  const problems = [
    ...report.problems,
    ...readings,
    ...views.flatMap((view) => [...itemProblems(catalog, directory, view)]),
  ];
  const entries = [...(lists[0]?.entries.values() ?? [])];
  problems.push(...entries.flatMap((entry) => (entry.withheld ? [] : [...schemaProblems(catalog.settings, entry)])));
  if (listing) problems.push(...unmatchedSettings(catalog, new Set(lists[0]?.entries.keys())));
  return { ...report, problems: [...new Set(problems)] };
}

export function stateOf({ isStaged, state }: PinMonitor): ServerReport['state'] {
  return isStaged ? 'staged' : PIN_STATES[state].reportedAs;
}

function* schemaProblems({ tools }: ServerSettings, { name, item }: Entry): Generator<string> {
  const problem = !globMatcher(tools.unchecked)(name) && schemaProblem(inputSchemaOf(item));
  const fate = tools.uncompilable === 'refuse' ? 'refused' : 'sent unchecked, or refused where a rule reads args';
  if (problem) {
    yield `Calls to the tool ${quote(name)} are ${fate}. ${problem} Mend the schema, or name the tool in tools.unchecked.`;
  }
  if (isObject(item.outputSchema) && !tools.omitOutputSchema && !listedOutputSchema(item.outputSchema)) {
    yield `The tool ${quote(name)} is listed without its output schema, which clients could not use. Mend the schema, or set tools.omitOutputSchema.`;
  }
}

/** A misspelt name would leave a tool untrimmed or unrenamed without a word. */
function* unmatchedSettings({ settings }: ServerCatalog, listed: Set<string>): Generator<string> {
  const { tools, candidate, pinning, slug } = settings;
  const unmatched = (globs: readonly string[]): string[] =>
    globs.filter((glob) => ![...listed].some(globMatcher([glob])));
  for (const setting of ['trim', 'rename'] as const) {
    for (const name of Object.keys(tools[setting]).filter((each) => !listed.has(each))) {
      yield `tools.${setting} names ${quote(name)}, which the server does not list.`;
    }
  }
  for (const glob of unmatched(candidate?.shadow ?? [])) {
    yield `next.shadow has ${quote(glob)}, which matches none of the server's own tool names.`;
  }
  for (const glob of unmatched(Object.keys(tools.annotations))) {
    yield `tools.annotations has ${quote(glob)}, which matches none of the server's own tool names.`;
  }
  // These may rightly match nothing yet, but not for having the prefix that rules use.
  const lists = {
    'tools.include': tools.include,
    'tools.exclude': tools.exclude,
    'tools.unchecked': tools.unchecked,
    'tools.keepDescription': tools.keepDescription,
    'pinning.acceptNew': pinning.acceptNew ?? [],
  };
  for (const [setting, globs] of Object.entries(lists)) {
    for (const glob of unmatched(globs.filter((each) => each.startsWith(`${slug}__`)))) {
      yield `${setting} has ${quote(glob)}, which matches nothing. It takes the server's own names, so leave out ${slug}__.`;
    }
  }
}

/** What is left out for a fault, what collides, and names that clients refuse. */
export function* itemProblems(catalog: ServerCatalog, directory: Directory, view: View): Generator<string> {
  const serverView = directory.serverView(catalog, view);
  const { id } = catalog.settings;
  for (const collection of Object.keys(COLLECTIONS) as Collection[]) {
    for (const { name, listedAs, withheld, faulty } of serverView.list(collection).entries.values()) {
      const leftOut = (reason: string): string =>
        `The ${COLLECTIONS[collection].noun} ${quote(name)} is left out: ${reason}.`;
      if (withheld) {
        if (faulty) yield leftOut(withheld);
        continue;
      }
      const owner = directory.owner(directory.scope(view), collection, listedAs)?.catalog.settings.id;
      const rivals = owner ? [owner] : directory.claimants(collection, listedAs, view).map(({ server }) => server);
      const others = rivals.filter((server) => server !== id);
      if (others.length > 0) yield leftOut(`it collides with ${others.join(' and ')}; set prefix or tools.rename`);
      const unportable = collection === 'tools' && portabilityProblem(listedAs);
      if (unportable) yield `The tool name ${unportable}`;
    }
  }
}
