import { stringifyJson } from '../../manifest/json-text.js';
import type { PageHeal } from '../../report/page/model.js';
import type { Redactor } from '../../report/redact.js';
import { formatTime } from '../../util/duration.js';
import { type ControllerEvent, type Subject, subjectKey } from '../events.js';

const MAX_HEALS = 100;
/** One change can hold a whole configuration file, so a count alone is no bound. */
const MAX_CHARACTERS = 2_000_000;

/** The latest heals of this process, in memory. */
export class Timeline {
  readonly #entries: { heal: PageHeal; readonly release: string; readonly size: number }[] = [];
  #recorded = 0;
  #size = 0;

  constructor(private readonly now: () => number) {}

  /** Newest first. */
  get heals(): PageHeal[] {
    return this.#entries.map(({ heal }) => heal);
  }

  readonly receive = (event: ControllerEvent): void => {
    if (event.kind === 'corrected') this.#record(event);
    if (event.kind === 'secrets-learnt') this.#maskAgain(event.subject, event.redactor);
  };

  #maskAgain(subject: Subject, redactor: Redactor): void {
    for (const entry of this.#entries.filter(({ release }) => release === subjectKey(subject))) {
      const { object, changes } = entry.heal;
      entry.heal = { ...entry.heal, changes: changes.map((change) => redactor.again(object, change)) };
    }
  }

  #record({ subject, object, changes }: Extract<ControllerEvent, { kind: 'corrected' }>): void {
    const at = formatTime(this.now());
    const heal = { id: ++this.#recorded, at, release: subject, cluster: subject.remote?.cluster, object, changes };
    const size = stringifyJson(changes).length;
    this.#entries.unshift({ heal, release: subjectKey(subject), size });
    this.#size += size;
    while (this.#entries.length > MAX_HEALS || (this.#size > MAX_CHARACTERS && this.#entries.length > 1))
      this.#size -= this.#entries.pop()?.size ?? 0;
  }
}
