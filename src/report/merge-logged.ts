import { groupBy } from '../common/collections.js';
import { stringifyJson } from '../common/json-text.js';
import { objectKey } from '../common/object.js';
import { releaseKey } from '../helm/revision-ref.js';
import type { CombinedHistory, LoggedEvent } from './history.js';

/** A line is written a moment after its record. A reinstall starts the ids again, so those alone do not tell. */
const SAME_EVENT_MS = 60_000;

type Known = Pick<LoggedEvent, 'time' | 'release' | 'event' | 'object' | 'id' | 'revision' | 'user' | 'cluster'>;

/** Drops the lines that the cluster's records or an earlier line say too, and returns the rest, newest first. */
export function withoutRepeats(
  lines: readonly LoggedEvent[],
  { entries, events, revisions }: Pick<CombinedHistory, 'entries' | 'events' | 'revisions'>,
): LoggedEvent[] {
  const keyOf = ({ release, cluster, event, object, id, revision, user }: Known): string =>
    stringifyJson(
      [releaseKey(release), cluster, event, object && objectKey(object), id, revision, id ? undefined : user].map(
        (part) => part ?? null,
      ),
    );
  const records: Known[] = [
    ...entries.map(({ at, release, wiped, object, id }) => ({
      time: at,
      release,
      event: wiped ? 'wiped' : 'healed',
      object,
      id: `${id}`,
    })),
    ...lines.filter(({ fromJournal }) => fromJournal),
    ...events.map((one) => ({ ...one, id: one.id?.toString() })),
    ...revisions.map(({ at, release, revision, user }) => ({ time: at, release, event: 'released', revision, user })),
  ];
  const recorded = groupBy(records, keyOf);
  const isRecorded = (line: LoggedEvent): boolean =>
    recorded
      .get(keyOf(line))
      ?.some(({ time }) => Math.abs(Date.parse(line.time) - Date.parse(time)) <= SAME_EVENT_MS) ?? false;
  // Files can overlap, and `watch` writes what still stands again at each start, perhaps grouped in another way.
  const seen = new Set<string>();
  const isNew = (line: LoggedEvent, what: string): boolean => {
    const repeats = seen.has(`${what} ${line.time}`) || (line.atStart === true && seen.has(what));
    seen.add(what).add(`${what} ${line.time}`);
    return !repeats;
  };
  const newPartOf = (line: LoggedEvent): LoggedEvent[] => {
    if (line.changes.length === 0) return isNew(line, `${keyOf(line)} ${line.reason}`) ? [line] : [];
    const place = `${keyOf(line.event === 'drift' ? { ...line, user: undefined } : line)} ${line.reason}`;
    const changes = line.changes.filter(({ field, actual }) =>
      isNew(line, `${place} ${stringifyJson([field, actual ?? null])}`),
    );
    return changes.length > 0 ? [{ ...line, changes }] : [];
  };
  const inOrder = lines.toSorted((a, b) => a.time.localeCompare(b.time));
  return inOrder
    .flatMap(newPartOf)
    .filter((line) => line.fromJournal || !isRecorded(line))
    .reverse();
}
