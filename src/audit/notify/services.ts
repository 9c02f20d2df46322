import { createHmac } from 'node:crypto';
import { stringifyJson } from '../../common/json-text.js';
import type { AuditLine } from '../audit-line.js';
import { fitMessage, type Message } from './message.js';
import type { Receiver } from './receivers.js';

const FIXED_WIDTH = { fontType: 'Monospace' };

/** Up to `burst` messages go out as they come, and from then on one in `everyMs`. */
interface RateLimit {
  readonly burst: number;
  readonly everyMs: number;
}

interface Service {
  body(lines: readonly AuditLine[], dropped: number): string;
  readonly headers?: typeof webhookHeaders;
  /** How much of the backlog one request holds. A chat sums up all of it. */
  readonly batchBytes?: number;
  readonly rateLimit: RateLimit;
}

export const SERVICES: Record<Receiver['type'], Service> = {
  slack: {
    body: (lines, dropped) => fitMessage(lines, dropped, slackPayload),
    rateLimit: { burst: 10, everyMs: 10_000 },
  },
  // The tightest of Teams' limits are 150 messages in two hours and 1,800 in a day.
  teams: {
    body: (lines, dropped) => fitMessage(lines, dropped, teamsPayload),
    rateLimit: { burst: 10, everyMs: 60_000 },
  },
  webhook: { body: webhookBody, headers: webhookHeaders, batchBytes: 512 << 10, rateLimit: { burst: 1, everyMs: 0 } },
};

/** Returns how long the next message must wait. The earlier ones have used the rate limit up to `reservedUntil`. */
export function reserveSlot(
  { burst, everyMs }: RateLimit,
  reservedUntil: number,
  now: number,
): { waitMs: number; reservedUntil: number } {
  const from = Math.max(reservedUntil, now);
  return { waitMs: Math.max(0, from - now - (burst - 1) * everyMs), reservedUntil: from + everyMs };
}

/** Builds a Block Kit message. Nothing is `mrkdwn`, the only text in which Slack finds mentions, links and markup. */
function slackPayload({ title, entries, closing }: Message): object {
  const blocks = entries.flatMap(({ sentences, details, advice }) => [
    section(sentences),
    ...(details.length > 0 ? [code(details)] : []),
    ...(advice ? [{ type: 'context', elements: [plainText(advice.label)] }, code([advice.command])] : []),
  ]);
  return {
    text: title,
    unfurl_links: false,
    unfurl_media: false,
    blocks: [{ type: 'header', text: plainText(title) }, ...blocks, ...(closing.length > 0 ? [section(closing)] : [])],
  };
}

function plainText(text: string): object {
  return { type: 'plain_text', text, emoji: false };
}

function section(lines: readonly string[]): object {
  return { type: 'section', text: plainText(lines.join('\n')) };
}

function code(lines: readonly string[]): object {
  const elements = [{ type: 'text', text: lines.join('\n') }];
  return { type: 'rich_text', elements: [{ type: 'rich_text_preformatted', elements }] };
}

/** Builds an Adaptive Card. A `TextRun` takes no Markdown, and a card with no entities mentions nobody. */
function teamsPayload({ title, entries, closing }: Message): object {
  const paragraphs = [
    [row(title, { weight: 'Bolder', size: 'Medium' })],
    ...entries.map(({ sentences, details, advice }) => [
      ...sentences.map((text) => row(text)),
      ...details.map((text) => row(text, FIXED_WIDTH)),
      ...(advice ? [row(advice.label, { isSubtle: true }), row(advice.command, FIXED_WIDTH)] : []),
    ]),
    closing.map((text) => row(text)),
  ];
  const content = {
    $schema: 'http://adaptivecards.io/schemas/adaptive-card.json',
    type: 'AdaptiveCard',
    version: '1.2',
    body: paragraphs.flatMap((rows) => rows.map((one, index) => (index === 0 ? one : { ...one, spacing: 'None' }))),
  };
  return {
    type: 'message',
    attachments: [{ contentType: 'application/vnd.microsoft.card.adaptive', contentUrl: null, content }],
  };
}

function row(text: string, style: object = {}): object {
  // A card replaces {{DATE(...)}} and {{TIME(...)}}, but not if they are spread over two runs.
  const runs = text.split(/(?<=\{\{)(?=(?:DATE|TIME)\()/);
  return { type: 'RichTextBlock', inlines: runs.map((run) => ({ type: 'TextRun', text: run, ...style })) };
}

function webhookBody(events: readonly AuditLine[], dropped: number): string {
  return stringifyJson(dropped > 0 ? { events, dropped } : { events });
}

/** Returns the headers of the Standard Webhooks specification. A retry has the same `id` and a new time. */
export function webhookHeaders(id: string, nowMs: number, body: string, key?: Buffer): Record<string, string> {
  const timestamp = String(Math.floor(nowMs / 1000));
  const signature = key && createHmac('sha256', key).update(`${id}.${timestamp}.${body}`).digest('base64');
  return {
    'webhook-id': id,
    'webhook-timestamp': timestamp,
    ...(signature && { 'webhook-signature': `v1,${signature}` }),
  };
}
