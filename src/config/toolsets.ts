// Toolsets, and the terms of an agent that is confined to one.
import { type Document, list } from './document.js';
import type { AgentTerms, Settings, ToolsetSettings } from './settings.js';
import type { Path, Source } from './source.js';
import { didYouMean } from './spelling.js';

export function resolveToolsets({ toolsets }: Document, source: Source): Map<string, ToolsetSettings> {
  return new Map(
    Object.entries(toolsets).map(([name, { tools, exclude, discovery, alwaysList }]) => {
      if (!/^[\p{L}\p{N}_][\p{L}\p{N}_.-]{0,63}$/u.test(name)) {
        const rule = 'up to 64 letters, digits, _, . and -, that starts with a letter or digit';
        throw source.error(['toolsets', name], `needs a name that fits in a URL: ${rule}.`);
      }
      const listed = alwaysList === undefined ? undefined : list(alwaysList);
      return [name, { name, tools: list(tools), exclude: list(exclude), discovery, alwaysList: listed }];
    }),
  );
}

/** A workspace's terms, narrowed to the toolset that an agent's entry names. */
export function withToolset(
  terms: AgentTerms,
  name: string | undefined,
  toolsets: Settings['toolsets'],
  path: Path,
  source: Source,
): AgentTerms {
  if (name === undefined) return terms;
  const toolset = toolsets.get(name);
  if (!toolset) {
    const problem = `names the toolset ${name}, which is not defined. ${didYouMean(name, toolsets.keys())}`;
    throw source.error([...path, 'toolset'], problem);
  }
  const { discovery = terms.discovery, alwaysList = terms.alwaysList } = toolset;
  return { ...terms, toolset: name, discovery, alwaysList };
}
