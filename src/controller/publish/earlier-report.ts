import { digestOf } from '../../manifest/json-text.js';
import { type ObjectRef, objectKey } from '../../manifest/object.js';
import type { ReleaseReport, Remark, ReportedChange } from '../../report/report.js';
import type { DriftReportStatus } from './crds.js';
import { type ChangeStatus, fieldAndValue } from './status-entries.js';

/** What a release's DriftReport said before this process first wrote it. Its values are masked and shortened. */
export type EarlierReport = Pick<DriftReportStatus, 'revision' | 'objects'>;

interface Sighting {
  readonly earlier: ChangeStatus;
  /** Set once this process has found the change too: when it did, and the name that still applies. */
  found?: { readonly at?: string; readonly user?: string };
}

function changeId(object: ObjectRef, { field, actual }: Pick<ChangeStatus, 'field' | 'actual'>): string {
  return digestOf([objectKey(object), field, actual ?? null]);
}

/** Someone else may have written the same value while nobody watched. A deletion has no client or time to compare. */
function isSameWrite(earlier: ChangeStatus, change: ReportedChange | Remark): boolean {
  if (earlier.type === 'missing') return change.type === 'missing';
  return earlier.at !== undefined && earlier.at === change.at && earlier.by === change.by;
}

/** Gives changes the names and first-seen times of the earlier report, for as long as they last. */
export class EarlierSightings {
  readonly #revision: number | undefined;
  readonly #sightings = new Map<string, Sighting>();

  constructor(report: EarlierReport | undefined) {
    this.#revision = report?.revision;
    for (const object of report?.objects ?? [])
      for (const earlier of object.changes) this.#sightings.set(changeId(object, earlier), { earlier });
  }

  /** For a new revision, whose changes count as new ones. */
  forgetUnless(revision: number): void {
    if (revision !== this.#revision) this.#sightings.clear();
  }

  /** `complete` says that every object was looked at, so that a change which is not listed is gone. */
  restoreAll(report: ReleaseReport, complete: boolean): ReleaseReport {
    if (this.#sightings.size === 0) return report;
    const objects = report.objects.map((object) => ({
      ...object,
      changes: object.changes.map((change) => this.restore(object, change)),
      exempt: object.exempt.map((remark) => (remark.cause === 'paused' ? this.restore(object, remark) : remark)),
    }));
    if (complete) {
      const listed = new Set(
        objects.flatMap((object) =>
          [...object.changes, ...object.exempt].map((one) => changeId(object, fieldAndValue(one))),
        ),
      );
      for (const id of this.#sightings.keys()) if (!listed.has(id)) this.#sightings.delete(id);
    }
    return { ...report, objects };
  }

  restore<One extends ReportedChange | Remark>(object: ObjectRef, change: One): One {
    if (this.#sightings.size === 0) return change;
    const sighting = this.#sightings.get(changeId(object, fieldAndValue(change)));
    if (!sighting) return change;
    const { earlier } = sighting;
    sighting.found ??= { at: change.firstSeenAt, user: isSameWrite(earlier, change) ? earlier.user : undefined };
    // A masked or shortened value can look the same after another edit.
    if (sighting.found.at !== change.firstSeenAt) return change;
    const firstSeenAt = Date.parse(earlier.firstSeenAt ?? '') ? earlier.firstSeenAt : change.firstSeenAt;
    return { ...change, firstSeenAt, user: change.user ?? sighting.found.user };
  }
}
