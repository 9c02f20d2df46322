import { dig, type JsonObject, listAt, objectAt, stringAt } from '../../manifest/json.js';
import { annotationOf, isTerminating, labelOf, type ObjectRef, objectKey, refOf } from '../../manifest/object.js';
import { LAST_APPLIED } from '../bookkeeping.js';
import { isHelmLike } from '../managers.js';
import type { Risk } from '../risk/risk.js';
import { makerOf } from './maker.js';
import { type Reach, reachOf } from './reach.js';
import { riskOfExisting, rulesOf } from './risk.js';

/** What deciding on a stray needs of a live object. It holds no Secret value, and does not change with a status. */
export interface Candidate {
  readonly key: string;
  readonly ref: ObjectRef;
  readonly uid: string | undefined;
  /** The client that made it, and when. */
  readonly by: string | undefined;
  readonly at: string | undefined;
  /** `namespace/name` of the release that its annotations name. The namespace is the release's target. */
  readonly claim: string | undefined;
  /** An object with only its labels and annotations. */
  readonly marks: JsonObject;
  readonly reach: Reach | undefined;
  readonly risk: Risk | undefined;
  /** The spec of a NetworkPolicy. */
  readonly rules: JsonObject | undefined;
}

/** False for what can never be a stray. Metadata is enough for this. */
export function mayBeStray(live: JsonObject): boolean {
  return (
    !listAt(live, 'metadata', 'ownerReferences').some((owner) => dig(owner, 'controller') === true) &&
    !isTerminating(live) &&
    annotationOf(live, 'helm.sh/hook') === undefined &&
    // The add-on manager is a program that runs kubectl.
    labelOf(live, 'addonmanager.kubernetes.io/mode') === undefined
  );
}

export function candidateOf(live: JsonObject): Candidate | undefined {
  if (!mayBeStray(live)) return undefined;
  const { [LAST_APPLIED]: _applied, ...annotations } = objectAt(live, 'metadata', 'annotations');
  const release = stringAt(annotations, 'meta.helm.sh/release-name');
  const claim = release && `${stringAt(annotations, 'meta.helm.sh/release-namespace') ?? ''}/${release}`;
  const [ref, by] = [refOf(live), makerOf(live)];
  const reach = hasFinished(live) ? undefined : reachOf(live);
  if (!claim && (!reach || by === undefined || isHelmLike(by))) return undefined;
  return {
    key: objectKey(ref),
    ref,
    uid: stringAt(live, 'metadata', 'uid'),
    by,
    at: stringAt(live, 'metadata', 'creationTimestamp'),
    claim,
    marks: { metadata: { labels: objectAt(live, 'metadata', 'labels'), annotations } },
    reach,
    // Slow, and wanted of few. Whoever keeps a candidate for long copies it, and so lets go of `live`.
    get risk() {
      return riskOfExisting(live, reach);
    },
    rules: rulesOf(live),
  };
}

/** A Pod or Job that has ended takes no traffic. */
export function hasFinished(live: JsonObject): boolean {
  if (live.kind === 'Pod') return /^(Succeeded|Failed)$/.test(stringAt(live, 'status', 'phase') ?? '');
  const ends = (condition: JsonObject): boolean =>
    (condition.type === 'Complete' || condition.type === 'Failed') && condition.status === 'True';
  return live.kind === 'Job' && listAt(live, 'status', 'conditions').some((condition) => ends(objectAt(condition)));
}
