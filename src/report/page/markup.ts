import { plain } from '../plain-text.js';

/** Text that is HTML already. Anything else is escaped on its way into a page. */
export class Markup {
  constructor(readonly text: string) {}
}

export type Content = Markup | string | number | false | undefined | readonly Content[];

function textOf(content: Content): string {
  if (content instanceof Markup) return content.text;
  if (content === false || content === undefined) return '';
  if (typeof content === 'object') return content.map(textOf).join('');
  const inert = String(content).split('\t').map(plain).join('\t');
  return inert.replace(/[&<>"'`]/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** Safe between tags and in quoted attributes. Line breaks in the template, with their indent, are dropped. */
export function html(template: TemplateStringsArray, ...contents: readonly Content[]): Markup {
  return new Markup(template.map((part, index) => part.replace(/\n\s*/g, '') + textOf(contents[index])).join(''));
}
