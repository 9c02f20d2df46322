import { equal } from '../common/json.js';
import { isHeld, type RevisionRef, type StoredRelease } from '../helm/revision-ref.js';
import { recordRefOf } from '../helm/storage.js';
import type { ReleaseContext } from '../release/context.js';
import { mergeAuthors } from '../release/state/revision-authors.js';
import type { ControllerEventBus, GuardedReleaseId } from '../report/events.js';
import { describeRevision } from '../report/revisions.js';
import { readRevisions } from './read.js';

/** An earlier revision can show that a value is a secret. This many are all that Helm keeps by default. */
const MOST_READ = 10;

/** Tells of each revision of one release that Helm finishes while `watch` runs. */
export class RevisionAnnouncer {
  /** By their numbers and times, the finished revisions that have been told of, or that are older than `watch`. */
  #told: ReadonlySet<string> | undefined;

  constructor(
    private readonly events: ControllerEventBus,
    private readonly subject: GuardedReleaseId,
    /** For a release that has appeared after the start of `watch`, when that was. Its revisions since then are news. */
    private readonly since = Number.POSITIVE_INFINITY,
  ) {}

  /** Takes the release as it is first seen. It sends no request. */
  begin(stored: StoredRelease): void {
    const isOld = ({ createdAt }: RevisionRef): boolean => createdAt + 1000 <= this.since;
    this.#told ??= new Set(finishedIn({ ...stored, revisions: stored.revisions.filter(isOld) }).keys());
  }

  /** Emits `released` for each revision that has finished since the last call. With `stores`, it saves who made them. */
  async announce(context: ReleaseContext, stores: boolean): Promise<void> {
    const { cluster, release, settings, releasedBy: authors, store, state } = context;
    if (stores && !equal(authors, [...(state?.releasedBy ?? [])]))
      await store.updateKey('releasedBy', (known) => mergeAuthors(known, authors));
    const finished = finishedIn(release.stored);
    const news = [...finished].flatMap(([id, ref]) => (this.#told?.has(id) ? [] : ref));
    const needed = release.stored.revisions.filter(({ revision }) =>
      news.some((one) => revision <= one.revision && revision > one.revision - MOST_READ),
    );
    const reports = await readRevisions(cluster.client, needed, { settings, authors });
    this.#told = new Set(finished.keys());
    for (const ref of news) {
      const report = reports.find(({ revision }) => revision === ref.revision);
      if (!report) continue;
      const { subject, events } = this;
      events.emit({ kind: 'release-event', subject, detail: { event: 'released', changes: [], ...report } });
      if (!report.byHand) continue;
      const message = `The release ${subject.name}: ${describeRevision(report)}.`;
      events.emit({
        kind: 'notice',
        notice: { type: 'Warning', reason: 'ReleasedByHand', object: recordRefOf(ref), message },
      });
    }
  }
}

function finishedIn({ revisions }: StoredRelease): Map<string, RevisionRef> {
  return new Map(revisions.filter((ref) => !isHeld(ref)).map((ref) => [`${ref.revision}@${ref.createdAt}`, ref]));
}
