// Ten rules that all cover every tool, so each call evaluates each condition.
// A call passes only if the first matches and the other nine come out false: one that fails would apply.

export const ALLOWING_RULE = 'engineers';

const rule = (name, action, when) => ({ name, action, when });

export const POLICY = {
  default: 'deny',
  rules: [
    rule(ALLOWING_RULE, 'allow', '"engineering" in agent.groups'),
    rule('large-counts', 'review', 'args.count > 1000'),
    rule('long-texts', 'review', 'size(args.text) > 4096'),
    rule('no-drop', 'deny', 'args.text.matches("(?i)\\\\bdrop\\\\s+table\\\\b")'),
    rule('no-system-paths', 'deny', 'args.text.startsWith("/etc/")'),
    rule('no-traversal', 'deny', 'args.text.contains("../")'),
    rule('no-force', 'deny', 'has(args.force) && args.force'),
    rule('destructive', 'review', 'has(annotations.destructiveHint) && annotations.destructiveHint'),
    rule('old-clients', 'deny', 'revision < "2025-06-18"'),
    rule('interns', 'review', 'args.count > 1 && agent.id in ["intern", "trainee"]'),
  ],
};
