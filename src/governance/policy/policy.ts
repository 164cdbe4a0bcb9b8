// One workspace's rules. Every matching rule counts; deny beats review beats allow.
import { LRUCache } from 'lru-cache';
import type { Action, RuleSettings, WorkspaceSettings } from '../../config/settings.js';
import { digestOf } from '../../protocol/digest.js';
import { messageOf } from '../../protocol/errors.js';
import type { JsonObject } from '../../protocol/json.js';
import { globMatcher } from '../../util/glob.js';
import { type Condition, compileCondition } from './condition.js';
import { type Coverage, coverageOf } from './coverage.js';
import type { Use } from './use.js';
import type { Bindings, PolicyAgent, Subject, Variable } from './variables.js';

export interface Policy {
  /** Of everything that shapes a verdict: the rules, the mode and the scans. */
  digest: string;
  judge(agent: PolicyAgent, use: Use, revision: string): Judgement;
  /** False if the agent is denied it whatever the arguments. */
  mayEverUse(agent: PolicyAgent, use: Omit<Use, 'args'>): boolean;
  /** Whether any rule that covers it reads `args`. */
  readsArguments(agent: PolicyAgent, use: Omit<Use, 'args'>): boolean;
  /** The name of an enforced deny or review rule that covers it and reads `args`, if there is one. */
  ruleOnArguments(agent: PolicyAgent, use: Omit<Use, 'args'>): string | undefined;
  /** The name of an enforced rule that covers this agent and reads `agent.groups`, if there is one. */
  ruleOnGroups(agent: string): string | undefined;
}

export type Judgement = {
  action: Action;
  /** Every rule that matched, observed ones too. */
  rules: Match[];
  policyDigest: string;
};

export type Match = {
  name: string;
  action: Action;
  mode: 'enforce' | 'observe';
  reason: string;
  category?: string;
  /** Why its condition failed. */
  error?: string;
};

interface Rule {
  match: Match;
  covers: Coverage;
  coversAgent(agent: string): boolean;
  condition?: Condition;
}

export const SEVERITY: Record<Action, number> = { allow: 0, review: 1, deny: 2 };
const VERBS: Record<Action, string> = { allow: 'allows', review: 'asks for a review of', deny: 'denies' };
/** Known when tools are listed, before there is any call. */
const KNOWN_AT_LISTING: Variable[] = ['tool', 'resource', 'prompt', 'server', 'agent', 'annotations'];

/** Throws an Error that names the first rule that will not compile. */
export function compilePolicy(settings: WorkspaceSettings): Policy {
  const { name: workspace, mode, policy } = settings;
  const rules = policy.rules.map((rule) => compileRule(rule, workspace));
  const digest = digestOfTerms(settings);
  const covering = new LRUCache<string, Rule[]>({
    maxSize: 4_000_000,
    sizeCalculation: (found, key) => 100 + key.length + 8 * found.length,
  });

  function rulesFor(agent: string, { kind, name }: Omit<Use, 'args'>): Rule[] {
    const key = `${kind} ${agent.length}:${agent}${name}`;
    let found = covering.get(key);
    if (!found) {
      found = rules.filter((rule) => rule.covers[kind](name) && rule.coversAgent(agent));
      covering.set(key, found);
    }
    return found;
  }

  function actionOf({ kind }: Pick<Use, 'kind'>, matches: Match[]): Action {
    let action: Action | undefined;
    for (const match of matches) {
      if (match.mode === 'enforce' && (!action || SEVERITY[match.action] > SEVERITY[action])) action = match.action;
    }
    return action ?? (kind === 'tool' ? policy.default : (policy.reads ?? 'allow'));
  }

  return {
    digest,
    judge(agent, use, revision) {
      const matches = matching(rulesFor(agent.id, use), { agent, workspace, use, revision });
      if (use.alias !== undefined) {
        const bare = { ...use, name: use.alias };
        const more = matching(rulesFor(agent.id, bare), { agent, workspace, use: bare, revision });
        matches.push(...more.filter((match) => !matches.includes(match)));
      }
      return { action: actionOf(use, matches), rules: matches, policyDigest: digest };
    },
    readsArguments: (agent, use) =>
      rulesFor(agent.id, use).some(({ condition }) => condition?.variables.includes('args')),
    ruleOnArguments(agent, use) {
      if (mode === 'observe') return undefined;
      const restricting = rulesFor(agent.id, use).filter(
        ({ match }) => match.mode === 'enforce' && match.action !== 'allow',
      );
      return restricting.find(({ condition }) => condition?.variables.includes('args'))?.match.name;
    },
    ruleOnGroups(agent) {
      const enforced = mode === 'observe' ? [] : rules.filter(({ match }) => match.mode === 'enforce');
      return enforced.find((rule) => rule.condition?.readsGroups && rule.coversAgent(agent))?.match.name;
    },
    mayEverUse(agent, use) {
      if (mode === 'observe') return true;
      const covered = rulesFor(agent.id, use);
      const subject = { agent, workspace, use: { ...use, args: {} }, revision: '' };
      // The best case for the agent: of the rules that depend on the call, only those that deny fail to match.
      const hopeful = covered.filter((rule) => dependsOnCall(rule) && rule.match.action !== 'deny');
      const certain = covered.filter((rule) => !dependsOnCall(rule));
      return actionOf(use, [...matching(certain, subject), ...hopeful.map((rule) => rule.match)]) !== 'deny';
    },
  };
}

function matching(rules: Rule[], subject: Subject): Match[] {
  const matches: Match[] = [];
  const bindings: Bindings = {};
  for (const { match, condition } of rules) {
    const result = condition ? condition.evaluate(subject, bindings) : true;
    if (result === true) matches.push(match);
    // A caller must gain nothing by breaking a condition.
    else if (result !== false && match.action !== 'allow') matches.push({ ...match, error: result.message });
  }
  return matches;
}

function dependsOnCall({ condition }: Rule): boolean {
  return condition?.variables.some((name) => !KNOWN_AT_LISTING.includes(name)) ?? false;
}

/** A classifier's URL and headers may hold a secret, so only its name and its terms count. */
function digestOfTerms({ mode, policy, scans, loops, classifiers }: WorkspaceSettings): string {
  const outside = classifiers.map(({ name, on, onError }) => ({ name, on, onError }));
  const terms = { mode, policy, scans, loops, classifiers: outside.length > 0 ? outside : undefined };
  return digestOf(terms as unknown as JsonObject);
}

function compileRule(rule: RuleSettings, workspace: string): Rule {
  const { name, agent, when, action, reason, category, mode } = rule;
  try {
    return {
      match: { name, action, mode, category, reason: reason ?? `Rule ${name} ${VERBS[action]} this call.` },
      covers: coverageOf(rule),
      coversAgent: globMatcher(agent),
      condition: when === undefined ? undefined : compileCondition(when),
    };
  } catch (cause) {
    throw new Error(`The "when" of rule ${name} in workspace ${workspace} will not compile: ${messageOf(cause)}`, {
      cause,
    });
  }
}
