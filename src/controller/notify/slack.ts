import type { Message } from './message.js';

/** Block Kit. Nothing is `mrkdwn`, the only kind of text in which Slack looks for mentions, links and markup. */
export function slackPayload({ title, entries, closing }: Message): object {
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
