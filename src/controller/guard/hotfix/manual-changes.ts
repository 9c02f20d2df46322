// This folder keeps a hotfix from getting lost. `manual-changes.ts` says whether an upgrade wiped or adopted a change,
// and `pause-follower.ts` warns before a pause ends, and ends one whose changes the release has adopted.

import { sum } from '../../../common/collections.js';
import { expectedFailure } from '../../../common/errors.js';
import { describePath, fieldsOverlap } from '../../../common/field-path.js';
import type { JsonObject } from '../../../common/json.js';
import { roughWeight } from '../../../common/memory.js';
import { isTerminating, type ObjectRef, objectKey, uidOf } from '../../../common/object.js';
import { fingerprintOf } from '../../../drift/finding.js';
import { isHelmLike } from '../../../drift/managers.js';
import { DELETED, hasChange, type MarkedValue, markChange, valueAt, withChange } from '../../../drift/manual-change.js';
import { overwrittenBy } from '../../../drift/overwritten.js';
import { hasMoved, ReleaseMovedError } from '../../../helm/storage.js';
import { KindNotServedError } from '../../../kube/discovery.js';
import type { ReleaseContext } from '../../../release/context.js';
import { changeOf, findingsIn, type Inspection, missingChange } from '../../../release/inspect/inspection.js';
import type { Change } from '../../../release/state/journal-format.js';
import type { PausedChange } from '../../../release/state/pauses.js';
import type { ControllerEventBus, GuardedReleaseId } from '../../../report/events.js';
import type { Redactor } from '../../../report/masking/redactor.js';
import { learnPastSecrets } from '../../../report/masking/redactor-for.js';
import { type Edit, editsIn } from '../../../write/careful/changes.js';
import { journalWiped } from '../../../write/wiped.js';
import { announce, commandFor } from './announce.js';

/** Beyond `valueBytes` for a release, a change is still recognised, but cannot be put back. */
const MOST = { valueBytes: 1 << 20, changesPerObject: 500 } as const;

/** A change that stands. If `change` is abridged, `value` has not been kept. */
interface KeptChange extends MarkedValue {
  readonly change: Change;
  readonly fingerprint: string;
}

interface KeptObject {
  readonly ref: ObjectRef;
  readonly revision: number;
  readonly changes: readonly KeptChange[];
  /** The changes that only a failed revision declares. A rollback would still wipe them. */
  readonly undecided: readonly KeptChange[];
  readonly bytes: number;
}

/** Takes what an upgrade has done to the changes of one object. */
export type OnUpgraded = (
  context: ReleaseContext,
  ref: ObjectRef,
  changes: readonly Pick<PausedChange, 'field' | 'wiped'>[],
) => void;

interface Scope {
  readonly context: ReleaseContext;
  readonly subject: GuardedReleaseId;
  readonly redactor: Redactor;
  readonly events: ControllerEventBus;
}

/** Remembers the changes that stand in one release, from one revision to the next. It keeps their values, and no object. */
export class ManualChanges {
  readonly #objects = new Map<string, KeptObject>();
  #bytes = 0;

  constructor(private readonly onUpgraded: OnUpgraded) {}

  /** The memory that it takes. */
  get weight(): number {
    return this.#bytes;
  }

  clear(): void {
    this.#objects.clear();
    this.#bytes = 0;
  }

  /** Checks whether the object had changes in an earlier revision, and has not been judged since. */
  awaitsJudgement({ release }: ReleaseContext, key: string): boolean {
    const kept = this.#objects.get(key);
    return kept !== undefined && kept.revision !== release.head.ref.revision;
  }

  /** Remembers the changes that a check has left in place. */
  remember({ release }: ReleaseContext, inspection: Inspection): void {
    const { key, ref } = inspection.object;
    if (inspection.state === 'error' || (editsIn(inspection).length === 0 && !this.#objects.has(key))) return;
    const { undecided = [], bytes = 0 } = this.#objects.get(key) ?? {};
    let room = MOST.valueBytes - (this.#bytes - bytes);
    const changes = manualEditsIn(inspection).map(({ finding }): KeptChange => {
      if (!finding || inspection.state !== 'compared')
        return { ...DELETED, change: missingChange(inspection), fingerprint: '' };
      const { mark, value } = markChange(inspection.live, finding.at.path);
      const { expected, actual, ...bare } = changeOf(finding);
      const [fingerprint, needed] = [fingerprintOf(finding), roughWeight([value, expected, actual])];
      if (needed > room) return { mark, fingerprint, value: undefined, change: { ...bare, abridged: true } };
      room -= needed;
      return { mark, fingerprint, value, change: { ...bare, expected, actual } };
    });
    // A parser's string is a slice that keeps its whole object alive.
    this.#store({ ref, revision: release.head.ref.revision, changes: structuredClone(changes), undecided });
  }

  /**
   * Compares an object with the changes that it had, before anything is healed. After an upgrade it announces what became
   * of them. It throws if Helm has begun one that `watch` has yet to hear of.
   */
  async compare(scope: Scope, inspection: Inspection, read: JsonObject | undefined, belongs: boolean): Promise<void> {
    const { cluster, release } = scope.context;
    const kept = this.#objects.get(inspection.object.key);
    if (!kept || inspection.state === 'error') return;
    if (!belongs) return this.#store({ ...kept, changes: [], undecided: [] });
    const live = isTerminating(read) ? undefined : read;
    const isUpgraded = kept.revision !== release.head.ref.revision;
    const present = new Set(editsIn(inspection).map(({ finding }) => (finding ? fingerprintOf(finding) : '')));
    const undecided = kept.undecided.filter(({ mark }) => hasChange(live, mark));
    const hasLostAny =
      undecided.length < kept.undecided.length || kept.changes.some((one) => !present.has(one.fingerprint));
    // Helm's write can arrive here before the watch on its storage shows the upgrade.
    if ((isUpgraded || hasLostAny) && (await hasMoved(cluster.client, release.head.ref)))
      throw new ReleaseMovedError(release.head.ref);
    if (!isUpgraded) return this.#store({ ...kept, undecided });
    await this.#judge(scope, kept, live, (one) => !stillDiffers(inspection, live, one));
  }

  /** Announces what became of the changes to the objects that the release has ceased to declare. */
  async compareDropped(scope: Scope): Promise<void> {
    const { release } = scope.context;
    const earlier = [...this.#objects].filter(([key]) => this.awaitsJudgement(scope.context, key));
    const declared = new Set(earlier.length > 0 ? release.objects.map(({ key }) => key) : []);
    for (const [, kept] of earlier.filter(([key]) => !declared.has(key))) {
      const isGone = await isDeleted(scope.context, kept.ref);
      // An object that Helm has left behind keeps its changes.
      await this.#judge(scope, kept, undefined, () => isGone);
    }
  }

  async #judge(
    scope: Scope,
    kept: KeptObject,
    live: JsonObject | undefined,
    hasEnded: (one: KeptChange) => boolean,
  ): Promise<void> {
    const { context, redactor, subject, events } = scope;
    const { revision, status } = context.release.head.ref;
    const { ref } = kept;
    const isOverridden = ({ change }: KeptChange): boolean =>
      kept.changes.some((one) => fieldsOverlap(one.change.field, change.field));
    const ended = [...kept.changes, ...kept.undecided.filter((one) => !isOverridden(one))].filter(hasEnded);
    const wiped = ended.filter(({ mark }) => !hasChange(live, mark));
    const declared = ended.filter((one) => !wiped.includes(one));
    const [adopted, undecided] = status === 'deployed' ? [declared, []] : [[], declared];
    if (ended.length > 0) await learnPastSecrets(context, redactor);

    const tell = (event: 'wiped' | 'adopted', changes: readonly Change[], reason: string, id?: number): void => {
      redactor.learnFromChanges(ref, changes);
      const shown = changes.map((change) => redactor.change(ref, change));
      const detail = { event, object: ref, changes: shown, reason, id: id?.toString() };
      announce(events, subject, { ...ref, uid: uidOf(live) }, detail);
    };
    if (wiped.length > 0) {
      const { advice, id } = await journalAndAdvise(scope, ref, live, wiped);
      const changes = wiped.map((one) => changeAfterWipe(live, one));
      tell('wiped', changes, `Revision ${revision} wiped a manual change. ${advice}`, id);
    }
    const asDeclared = adopted.map(({ change }) => change);
    if (adopted.length > 0) tell('adopted', asDeclared, `Revision ${revision} adopted a manual change.`);
    this.onUpgraded(context, ref, [
      ...wiped.map(({ change, mark }) => ({ field: change.field, wiped: mark })),
      ...asDeclared.map(({ field }) => ({ field })),
    ]);
    this.#store({ ref, revision, changes: [], undecided });
  }

  #store(object: Omit<KeptObject, 'bytes'>): void {
    const [key, all] = [objectKey(object.ref), [...object.changes, ...object.undecided]];
    const bytes = sum(all, ({ mark, value, change }) => roughWeight([mark, value, change]));
    this.#bytes += bytes - (this.#objects.get(key)?.bytes ?? 0);
    if (all.length > 0) this.#objects.set(key, { ...object, bytes });
    else this.#objects.delete(key);
  }
}

/** An object that cannot be read is not taken as deleted, and must not keep the release from being checked. */
async function isDeleted({ cluster }: ReleaseContext, ref: ObjectRef): Promise<boolean> {
  try {
    const resource = await cluster.discovery.resolve(ref.apiVersion, ref.kind);
    const live = await cluster.client.get(resource, ref, { metadataOnly: true });
    return !live || isTerminating(live);
  } catch (error) {
    return expectedFailure(error) instanceof KindNotServedError;
  }
}

/** Leaves out what Helm itself left behind, and a list's order, which cannot be put back without the rest of the list. */
function manualEditsIn(inspection: Inspection): Edit[] {
  return editsIn(inspection)
    .filter(({ by, finding }) => !(by && isHelmLike(by)) && finding?.type !== 'reordered')
    .slice(0, MOST.changesPerObject);
}

/** Checks whether the upgrade has left the change as a difference, or someone has changed its field again since. */
function stillDiffers(inspection: Inspection, live: JsonObject | undefined, { change, mark }: KeptChange): boolean {
  if ('verdict' in inspection) return editsIn(inspection).length > 0;
  const overlaps = (field: string): boolean => fieldsOverlap(field, change.field);
  if (!hasChange(live, mark)) return manualEditsIn(inspection).some(({ field, by }) => by && overlaps(field));
  return findingsIn(inspection).some(({ at, verdict }) => verdict.kind !== 'server' && overlaps(describePath(at.path)));
}

/** Gives a wiped change the value that the upgrade put in its place, as `expected`. */
function changeAfterWipe(live: JsonObject | undefined, { change, mark, value }: KeptChange): Change {
  const isInList = Array.isArray(value) && !Array.isArray(change.actual);
  if (!live || change.type === 'missing' || change.abridged || isInList) return change;
  const expected = valueAt(live, mark.path);
  return { ...change, expected, type: value === undefined ? 'removed' : expected === undefined ? 'added' : 'changed' };
}

/** Journals what can be put back, and says what a person can do about the wipe. */
async function journalAndAdvise(
  { context, subject, redactor }: Scope,
  ref: ObjectRef,
  live: JsonObject | undefined,
  wiped: readonly KeptChange[],
): Promise<{ readonly advice: string; readonly id?: number }> {
  if (wiped.some(({ change }) => change.type === 'missing')) return { advice: 'It created the deleted object again.' };
  if (context.permit.mode !== 'heal') return { advice: 'It is not in the journal, since watch only warns.' };
  let restored = live;
  const saved = wiped.filter((one) => {
    const next = restored && !one.change.abridged ? withChange(restored, one) : undefined;
    restored = next ?? restored;
    return next !== undefined;
  });
  const overwritten = live && restored ? overwrittenBy(restored, live) : [];
  const changes = wiped.map((one) => changeAfterWipe(live, one));
  const result = await journalWiped(context, ref, { changes, overwritten });
  if ('refusal' in result) return { advice: `It is not in the journal. ${redactor.message(result.refusal)}` };
  const lost = live ? 'is too large, or its list item is gone' : 'was in an object that is gone';
  if (saved.length === 0)
    return { advice: `It ${lost}, so it cannot be put back. See ${commandFor(subject, 'history')}.` };
  const rest = saved.length < wiped.length ? ` That leaves out a part which ${lost}.` : '';
  return { ...result, advice: `To put it back, run ${commandFor(subject, 'undo', String(result.id))}.${rest}` };
}
