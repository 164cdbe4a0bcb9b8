// What tools cost a model, and what a search finds.
import type { JsonObject } from '../../protocol/json.js';

/** `tokens` is an estimate for the definitions, and `calls` are those of the period, refused ones included. */
export type Cost = { tools: number; tokens: number; calls: number };

export type ToolCost = Omit<Cost, 'tools'> & {
  /** `serverId__name`. */
  name: string;
  listedAs: string;
  server: string;
  refused: number;
  lastCalledAt: string | null;
  /** How the chosen agent meets it. */
  seen?: 'listed' | 'searchable' | 'hidden';
};

/** What the tools cost. Each array has the most tokens first. */
export type ToolReport = {
  since: string;
  total: Cost;
  tools: ToolCost[];
  servers: (Cost & { name: string })[];
  toolsets: (Cost & { name: string })[];
  /** The list that the chosen agent gets, the gateway's own two tools included. */
  sees:
    | (Omit<Cost, 'calls'> & { agent: string; workspace: string; toolset: string | null; discovery: 'list' | 'search' })
    | null;
  /** The tools that ran in the period. `yaml` is a toolset of them, for the settings. */
  used: (Cost & { yaml: string }) | null;
  /** Those that may be chosen by name. */
  agents: string[];
  warnings: string[];
};

/** `tools` are whole definitions, the best match first. */
export type FoundTools = { agent: string; workspace: string; tools: JsonObject[]; tokens: number; warnings: string[] };
