import type { AuditLine } from '../../report/audit-line.js';
import type { Redactor } from '../../report/redact.js';
import { formatTime } from '../../util/duration.js';
import type { DriftEvent, ReleaseView, Subject } from '../events.js';
import { objectNews } from './object-news.js';
import { type News, Standing } from './standing.js';

export interface TrailScope {
  now(): number;
  write(line: AuditLine): void;
}

/** Turns what befalls one release into lines. */
export class ReleaseTrail {
  readonly #standing = new Standing();
  /** They wait for the end of their pass, which may yet come upon a Secret that holds one of their values. */
  #held: DriftEvent[] = [];

  constructor(
    private readonly scope: TrailScope,
    private readonly subject: Subject,
  ) {}

  befell(event: DriftEvent): void {
    if (event.kind === 'denied') this.#tell([objectNews(event, []) ?? []].flat());
    else this.#held.push(event);
  }

  maskAgain(redactor: Redactor): void {
    this.#standing.maskAgain(redactor);
    this.#held = this.#held.map((event) => {
      if ('reason' in event) return { ...event, reason: redactor.message(event.reason) };
      if (!('changes' in event)) return event;
      return { ...event, changes: event.changes.map((change) => redactor.again(event.object, change)) };
    });
  }

  /** Tells what is held, and what `view` adds to it. */
  flush(view?: ReleaseView): void {
    const held = this.#held.splice(0);
    const heals = held.filter((event) => event.kind === 'corrected');
    for (const { object, changes } of heals) this.#standing.forget(object, changes);
    const seen = view ? this.#standing.see(view) : [];
    const troubles = held
      .filter(({ kind }) => kind !== 'corrected' && kind !== 'detected')
      .flatMap((event) => objectNews(event, this.#standing.changesOn(event.object)) ?? []);
    this.#tell([...heals.flatMap((event) => objectNews(event, []) ?? []), ...seen, ...troubles]);
  }

  #tell(news: readonly News[]): void {
    const { namespace, name, remote } = this.subject;
    const time = formatTime(this.scope.now());
    for (const { event, ...rest } of news)
      this.scope.write({ time, event, release: { namespace, name }, cluster: remote?.cluster, ...rest });
  }
}
