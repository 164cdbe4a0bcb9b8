// What Slack and Teams are sent. Names, reasons and summaries may be a peer's text, and must stay text.
import { printable } from '../util/printable.js';
import { shellWord } from '../util/shell.js';
import { clipped } from '../util/summary.js';
import type { Alerts } from './telemetry.js';

type Review = Parameters<Alerts['review']>[0];
type Quarantine = Parameters<Alerts['quarantine']>[0];

const MAX_TEXT = 300;
const MAX_LINES = 10;
const REJECTED = 'Isthmus rejected an edit of its settings';
const OLD_ONES_STAY = 'The old settings stay in force, removed keys included. The console and the log say why.';

export function slackReview({ correlationId, tool, agent, reasons }: Review, withButtons: boolean): object {
  const head = [
    ':warning: Isthmus parked a tool call for review',
    '',
    `*Tool:* ${code(tool)}`,
    `*Agent:* ${code(agent)}`,
    `*Correlation ID:* ${code(correlationId)}`,
    '*Reasons:*',
  ].join('\n');
  const bullets = fewOf(reasons).map((reason) => `  - ${forSlack(reason)}`);
  const commands = [
    `Approve: \`isthmus pending decide ${correlationId} --allow\``,
    `Deny:    \`isthmus pending decide ${correlationId} --deny --note "..."\``,
  ].join('\n');
  const text = [head, ...bullets, '', commands].join('\n');
  if (!withButtons) return { text, ...NO_PREVIEWS };

  const button = (label: string, action_id: string, style: string): object => ({
    type: 'button',
    text: { type: 'plain_text', text: label },
    action_id,
    style,
    value: correlationId,
  });
  // A section holds 3,000 characters, so each reason has its own.
  const sections = [head, ...bullets, commands].map((part) => ({
    type: 'section',
    text: { type: 'mrkdwn', text: part, verbatim: true },
  }));
  const elements = [button('Approve', 'isthmus_approve', 'primary'), button('Deny', 'isthmus_deny', 'danger')];
  return { text, ...NO_PREVIEWS, blocks: [...sections, { type: 'actions', elements }] };
}

/** A ruling replaces the alert and its buttons. A refusal is shown only to whoever pressed. */
export function slackAnswer(answer: Parameters<Alerts['answerSlack']>[1]): object {
  if ('refusal' in answer) {
    return { response_type: 'ephemeral', replace_original: false, text: forSlack(answer.refusal), ...NO_PREVIEWS };
  }
  const { correlationId, tool, agent, operator, decision } = answer;
  const ruling = decision === 'allow' ? ':white_check_mark: Approved' : ':no_entry: Denied';
  const text = `${ruling} by ${code(operator)}: ${code(tool)} for ${code(agent)} (${code(correlationId)})`;
  return { replace_original: true, text, ...NO_PREVIEWS };
}

export function slackQuarantine({ server, events, summary }: Quarantine): object {
  const lines = [
    ':no_entry: Isthmus found a change in a pinned server',
    '',
    `*Server:* ${code(server)}`,
    `*Events:* ${fewOf(events).map(code).join(', ')}`,
    '*Changes:*',
    ...fewOf(summary).map((change) => `  - ${code(change)}`),
    '',
    `Review:  ${code(`isthmus servers diff ${shellWord(server)}`)}`,
    `Approve: ${code(`isthmus servers approve ${shellWord(server)}`)}`,
  ];
  return { text: lines.join('\n'), ...NO_PREVIEWS };
}

export function teamsReview({ correlationId, tool, agent, reasons }: Review, consoleUrl: string): object {
  const lines = [`Tool: ${tool}`, `Agent: ${agent}`, `Correlation ID: ${correlationId}`, 'Reasons:', ...fewOf(reasons)];
  const url = `${consoleUrl}#/reviews/${encodeURIComponent(correlationId)}`;
  return card('Isthmus parked a tool call for review', lines, url);
}

export function teamsQuarantine({ server, events, summary }: Quarantine, consoleUrl: string): object {
  const lines = [`Server: ${server}`, `Events: ${events.join(', ')}`, 'Changes:', ...fewOf(summary)];
  return card(
    'Isthmus found a change in a pinned server',
    lines,
    `${consoleUrl}#/servers/${encodeURIComponent(server)}`,
  );
}

export function slackRejectedEdit(): object {
  return { text: `:warning: ${REJECTED}\n\n${OLD_ONES_STAY}`, ...NO_PREVIEWS };
}

export function teamsRejectedEdit(consoleUrl: string): object {
  return card(REJECTED, [OLD_ONES_STAY], `${consoleUrl}#/policy`);
}

/** `parse: none` keeps Slack from turning bare addresses into links. */
const NO_PREVIEWS = { parse: 'none', unfurl_links: false, unfurl_media: false };

function card(title: string, lines: string[], url: string): object {
  // A TextBlock or a Fact renders Markdown; a TextRun does not, though it does expand {{DATE(…)}}.
  const rows = lines.map((line) => ({
    type: 'RichTextBlock',
    spacing: 'Small',
    inlines: [
      { type: 'TextRun', text: clipped(printable(clipped(line, MAX_TEXT)), MAX_TEXT).replace(/\{(?=\{)/g, '{ ') },
    ],
  }));
  const content = {
    $schema: 'http://adaptivecards.io/schemas/adaptive-card.json',
    type: 'AdaptiveCard',
    version: '1.2',
    body: [{ type: 'TextBlock', text: title, weight: 'Bolder', size: 'Medium', wrap: true }, ...rows],
    actions: [{ type: 'Action.OpenUrl', title: 'Review in the console', url }],
  };
  const attachment = { contentType: 'application/vnd.microsoft.card.adaptive', contentUrl: null, content };
  return { type: 'message', attachments: [attachment] };
}

/** Slack has entities for its three control characters, and no escape for a backtick. */
function forSlack(text: string): string {
  const escaped = printable(clipped(text, MAX_TEXT))
    .replaceAll('&', '&amp;')
    .replaceAll('<', '&lt;')
    .replaceAll('>', '&gt;');
  return clipped(escaped.replaceAll('`', 'ˋ'), 3 * MAX_TEXT).replace(/&\w*…$/, '…');
}

function code(text: string): string {
  return `\`${forSlack(text)}\``;
}

function fewOf(lines: string[]): string[] {
  if (lines.length === 0) return ['(none reported)'];
  return lines.length > MAX_LINES ? [...lines.slice(0, MAX_LINES), `and ${lines.length - MAX_LINES} more`] : lines;
}
