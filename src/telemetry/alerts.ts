import { createHmac } from 'node:crypto';
import { callbackUrlProblem } from '../config/addresses.js';
import type { LiveSettings } from '../config/settings.js';
import {
  slackAnswer,
  slackQuarantine,
  slackRejectedEdit,
  slackReview,
  teamsQuarantine,
  teamsRejectedEdit,
  teamsReview,
} from './notices.js';
import type { Alerts, Logger } from './telemetry.js';
import type { WebhookSender } from './webhook-sender.js';

const MAX_URL_LENGTH = 2048;

export function createAlerts(
  settings: LiveSettings,
  sender: WebhookSender,
  log: Logger,
  baseUrl: () => string,
): Alerts {
  function announce(forSlack: () => object, forTeams: (consoleUrl: string) => object): void {
    const { slackWebhookUrl, teamsWebhookUrl } = settings.current.alerts;
    if (slackWebhookUrl) sender.post('Slack', slackWebhookUrl, JSON.stringify(forSlack()));
    if (teamsWebhookUrl) sender.post('Teams', teamsWebhookUrl, JSON.stringify(forTeams(`${baseUrl()}/console/`)));
  }

  return {
    review(review) {
      announce(
        () => slackReview(review, settings.current.alerts.slackSigningSecret !== undefined),
        (consoleUrl) => teamsReview(review, consoleUrl),
      );
    },
    quarantine(notice) {
      announce(
        () => slackQuarantine(notice),
        (consoleUrl) => teamsQuarantine(notice, consoleUrl),
      );
    },
    settingsRejected: () => announce(slackRejectedEdit, teamsRejectedEdit),
    answerSlack(url, answer) {
      const { slackWebhookUrl } = settings.current.alerts;
      // Slack gives both URLs on one host, so no other needs to be trusted.
      if (url && slackWebhookUrl && URL.canParse(url) && new URL(url).origin === new URL(slackWebhookUrl).origin) {
        sender.post('Slack', url, JSON.stringify(slackAnswer(answer)));
      }
    },
    callbackProblem: (url) => callbackProblem(url, settings.current.callbacks.allow),
    callback(url, decision) {
      const { allow, secret } = settings.current.callbacks;
      // The allowlist may have changed while the review was open.
      if (!secret || callbackProblem(url, allow)) {
        log.warn(
          { correlationId: decision.correlation_id },
          'A callback was not sent: callbacks.allow does not cover it.',
        );
        return;
      }
      const body = JSON.stringify(decision);
      const timestamp = String(Math.floor(Date.now() / 1000));
      const signature = createHmac('sha256', secret).update(`${timestamp}.${body}`).digest('hex');
      sender.post('callback', url, body, {
        'x-isthmus-timestamp': timestamp,
        'x-isthmus-signature': `sha256=${signature}`,
      });
    },
  };
}

function callbackProblem(text: string, allow: string[]): string | undefined {
  if (allow.length === 0)
    return 'Callbacks are off. To allow this one, an operator lists its URL under callbacks.allow in the settings file, and sets callbacks.secret. Or send the call without X-Clavenar-Callback-URL, and poll /pending.';
  if (text.length > MAX_URL_LENGTH || !URL.canParse(text)) {
    return `The callback URL must be an absolute URL of at most ${MAX_URL_LENGTH} characters.`;
  }
  const url = new URL(text);
  const problem = callbackUrlProblem(url);
  if (problem) return `The callback URL ${problem}.`;
  if (allow.some((entry) => covers(new URL(entry), url))) return undefined;
  return 'The callback URL is not allowed. An operator can list it under callbacks.allow.';
}

function covers(entry: URL, url: URL): boolean {
  return entry.origin === url.origin && `${url.pathname}/`.startsWith(entry.pathname.replace(/\/?$/, '/'));
}
