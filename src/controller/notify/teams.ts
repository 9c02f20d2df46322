import type { Message } from './message.js';

const FIXED_WIDTH = { fontType: 'Monospace' };

/** An Adaptive Card. A `TextRun` takes no Markdown, as a `TextBlock` would, and a card with no entities mentions nobody. */
export function teamsPayload({ title, entries, closing }: Message): object {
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
