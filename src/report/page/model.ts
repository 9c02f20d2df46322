import type { ObjectRef } from '../../common/object.js';
import type { ReleaseId } from '../../helm/revision-ref.js';
import type { ContestedField } from '../events.js';
import { plainWithTabs } from '../plain-text.js';
import type { ReleaseReport, Remark, ReportedChange } from '../report.js';

/** Wraps text that is HTML already. Anything else is escaped on its way into a page. */
export class Markup {
  constructor(readonly text: string) {}
}

export type Content = Markup | string | number | false | undefined | readonly Content[];

function textOf(content: Content): string {
  if (content instanceof Markup) return content.text;
  if (content === false || content === undefined) return '';
  if (typeof content === 'object') return content.map(textOf).join('');
  return plainWithTabs(String(content)).replace(/[&<>"'`]/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** Builds markup, and escapes each value for use between tags or in quotes. It drops line breaks and indents. */
export function html(template: TemplateStringsArray, ...contents: readonly Content[]): Markup {
  return new Markup(template.map((part, index) => part.replace(/\n\s*/g, '') + textOf(contents[index])).join(''));
}

/** Renders a time in UTC. */
export function time(at: string): Markup {
  return html`<time datetime="${at}">${at.replace(/^(\d{4}-\d\d-\d\d)T([\d:]+)(\.\d+)?Z$/, '$1 $2 UTC')}</time>`;
}

/** Names the user and the client behind a change, where they are known. */
export function author({ by, user }: Pick<Remark, 'by' | 'user'>): Content {
  const who = user ?? by;
  return who && html` by <b>${who}</b>${user && by && html` with <b>${by}</b>`}`;
}

/** Says who made a change, and when. `managedFields` has one time for all that a client wrote, so it can be older. */
export function whoAndWhen(change: Remark | ReportedChange): Content {
  const { at, firstSeenAt } = change;
  return [
    author(change),
    at && html` at or before ${time(at)}`,
    firstSeenAt && html`, first seen ${time(firstSeenAt)}`,
  ];
}

/** Renders the badge and the reason of a risky change, and nothing for any other. */
export function riskBadge({ risk }: Pick<Remark, 'risk'>): Content {
  return risk && html`<span class="badge risk">risk</span> ${risk.reason}`;
}

export interface PageRelease {
  readonly report: ReleaseReport;
  /** Only for a release on another cluster. */
  readonly cluster?: string;
  /** The kubeconfig context for the commands that the page shows. */
  readonly context?: string;
  readonly mode?: string;
  /** Why nothing is healed although the mode is `heal`. */
  readonly notHealing?: string;
  readonly contested?: readonly ContestedField[];
}

export interface PageHeal {
  readonly id: number;
  readonly at: string;
  readonly release: ReleaseId;
  readonly cluster?: string;
  readonly object: ObjectRef;
  readonly changes: readonly ReportedChange[];
}
