import { describePath } from '../common/field-path.js';
import type { JsonObject } from '../common/json.js';
import { isSecret, type ObjectRef, objectKey, refOf } from '../common/object.js';
import { formatTime } from '../common/units.js';
import { isOwnersController } from '../drift/managers.js';
import type { Risk } from '../drift/risk/risk.js';
import { risksBetween } from '../drift/risk/transition.js';
import { parseManifest } from '../helm/manifest.js';
import type { FullRecord } from '../helm/record.js';
import type { RevisionRef } from '../helm/revision-ref.js';
import type { Settings } from '../policy/settings.js';
import { authorOf, type RevisionAuthor } from '../release/state/revision-authors.js';
import { Redactor } from '../report/masking/redactor.js';
import type { RevisionReport } from '../report/revisions.js';
import { showDifference, type ValueDifference, valueDifferences } from '../report/value-changes.js';

export type MaskSettings = Pick<Settings, 'mask' | 'owner' | 'hasSecretValues'>;

/** What is kept of a revision in order to compare the next one with it. */
interface Released extends Pick<FullRecord, 'chart' | 'values'> {
  readonly ref: RevisionRef;
  readonly objects: ReadonlyMap<string, JsonObject>;
}

interface FoundRisk {
  readonly object: ObjectRef;
  readonly field: string;
  readonly risk: Risk;
}

/** A revision before it is masked. */
interface Described extends Pick<RevisionReport, 'action' | 'chart' | 'unknown'> {
  readonly ref: RevisionRef;
  readonly values: readonly ValueDifference[];
  readonly risks: readonly FoundRisk[];
}

/**
 * Takes the revisions of one release, oldest first, and says what each changed. It keeps only the last record, and masks
 * at the end, since a later revision can show that a value is a secret.
 */
export class RevisionLog {
  readonly #redactor = Redactor.create('no-release');
  readonly #described: Described[] = [];
  #previous: Released | undefined;
  /** An owner does not say which of the values it took from a Secret, so then all are hidden. */
  #hidesValues: boolean;

  constructor(private readonly settings: MaskSettings) {
    this.#redactor.maskBy(settings.mask);
    this.#hidesValues = settings.hasSecretValues;
  }

  add(ref: RevisionRef, record: FullRecord): void {
    const objectsIn = ({ manifest }: { readonly manifest: string }): readonly JsonObject[] =>
      parseManifest(manifest, ref.name, record.targetNamespace).objects;
    const objects = new Map(objectsIn(record).map((object) => [objectKey(placeOf(object, record)), object]));
    for (const object of [...objects.values(), ...record.hooks.flatMap(objectsIn)]) {
      if (isSecret(refOf(object))) this.#redactor.learnSecretData(object.data);
      else this.#redactor.learnFrom(placeOf(object, record), object);
    }
    this.#redactor.learnFrom(undefined, record.values);
    // An owner that cannot be read may take values from a Secret too.
    this.#hidesValues ||= !this.settings.owner && isOwnersController(ref.storedBy);
    const previous = this.#previous?.ref.revision === ref.revision - 1 ? this.#previous : undefined;
    const action = actionOf(ref, record, previous?.ref);
    const before = action === 'install' ? undefined : previous;
    const { name, version, appVersion } = record.chart;
    const hasOtherChart = before && (before.chart.name !== name || before.chart.version !== version);
    const chart = { name, version, appVersion, before: hasOtherChart ? before.chart : undefined };
    const changes =
      before || action === 'install'
        ? { values: valueDifferences(before?.values ?? {}, record.values), risks: risksOf(before?.objects, objects) }
        : { values: [], risks: [], unknown: `Revision ${ref.revision - 1} is not there to compare it with.` };
    this.#described.push({ ref, action, chart, ...changes });
    this.#previous = { ref, chart: record.chart, values: record.values, objects };
  }

  /** Lists a revision that cannot be read. */
  addDamaged(ref: RevisionRef, problem: string): void {
    const action = ref.revision === 1 ? 'install' : 'upgrade';
    this.#described.push({ ref, action, values: [], risks: [], unknown: problem });
  }

  /** Returns the masked revisions, newest first. */
  report(authors: readonly RevisionAuthor[]): RevisionReport[] {
    const redactor = this.#redactor;
    return this.#described.toReversed().map(({ ref, values, risks, ...rest }) => ({
      revision: ref.revision,
      at: formatTime(ref.createdAt),
      status: ref.status,
      user: authorOf(authors, ref)?.user,
      byHand: authorOf(authors, ref)?.byHand,
      ...rest,
      values: values.map((one) => showDifference(one, redactor, this.#hidesValues)),
      risks: risks.map(({ object, field, risk }) => ({
        ...risk,
        reason: redactor.text(risk.reason),
        object,
        field: redactor.name(field),
      })),
    }));
  }
}

function placeOf(object: JsonObject, { targetNamespace }: FullRecord): ObjectRef {
  const ref = refOf(object);
  return { ...ref, namespace: ref.namespace ?? targetNamespace };
}

/** Helm stores no action. It words the description itself for a rollback, and for all else unless it is given one. */
function actionOf(
  { revision, status }: RevisionRef,
  { description }: FullRecord,
  previous: RevisionRef | undefined,
): RevisionReport['action'] {
  if (status === 'pending-rollback' || /^Rollback (to \d+$|".*" failed)/.test(description)) return 'rollback';
  const isInstall = revision === 1 || status === 'pending-install' || description === 'Install complete';
  return isInstall || previous?.status === 'uninstalled' ? 'install' : 'upgrade';
}

/** Applies the rules of `diff` to what one manifest changes in another. */
function risksOf(before: Released['objects'] = new Map(), after: Released['objects']): FoundRisk[] {
  return [...new Set([...after.keys(), ...before.keys()])].flatMap((key) => {
    const [old, now] = [before.get(key), after.get(key)];
    const object = refOf(now ?? old ?? {});
    return risksBetween(old, now).map(({ risk, at }) => ({ object, field: describePath(at?.path ?? []), risk }));
  });
}
