import { declaredPositions, describePath, type FieldPath } from '../common/field-path.js';
import { dig, entriesOf, equal, type Json, type JsonObject, listAt, scalarsIn, stringAt } from '../common/json.js';
import { matchesAnyGlob, matchesGlob } from '../common/matching.js';
import { annotationOf, describeRef, groupKind, labelOf, type ObjectRef, refOf, uidOf } from '../common/object.js';
import { isReplicaCount } from './autoscaling.js';
import { compare, type Difference, isServerDefault } from './compare.js';
import { exempt, type Finding, type Hold, isDrift, isExemptFor, isShared, type Verdict } from './finding.js';
import { KEELSON_MANAGER } from './managers.js';
import type { Schema } from './schema.js';
import { isCustom } from './special-kinds.js';

/** The value that a controller wants in a field that it shares with the chart. */
type ControllerValue = PlacedValue & { readonly manager: string };

/** A value with its place in the manifest's object: keys, and positions in its lists. */
export interface PlacedValue {
  readonly path: FieldPath<number>;
  readonly value: Json;
}

/** The key is the field's name in reports. */
export type ControllerValues = ReadonlyMap<string, ControllerValue>;

/** Collects the values that controllers have set. An `earlier` one is kept while a person's change covers it. */
export function controllerValuesIn(
  findings: readonly Finding[],
  earlier: ControllerValues | undefined,
): ControllerValues {
  const values = new Map<string, ControllerValue>();
  for (const finding of findings) {
    const { at, by: manager, actual: value } = finding;
    const isCovered = isDrift(finding) || isExemptFor(finding, 'paused');
    // An item of a list can move, and another take its place.
    if (typeof at.step !== 'string' || !(isShared(finding) || (isCovered && earlier))) continue;
    const name = describePath(at.path);
    const set =
      manager !== undefined && value !== undefined && typeof value !== 'object'
        ? { manager, value, path: declaredPositions(at.path) }
        : undefined;
    const known = isCovered ? earlier?.get(name) : set;
    if (known) values.set(name, known);
  }
  return values;
}

/** Makes a heal restore the controller's value in place of the chart's. A field that has that value is no drift. */
export function withControllerValue(finding: Finding, { manager, value }: Omit<ControllerValue, 'path'>): Finding {
  if (!equal(finding.actual, value)) return isDrift(finding) ? { ...finding, expected: value } : finding;
  if (!isDrift(finding) && finding.by !== KEELSON_MANAGER) return finding;
  return { ...finding, by: manager, verdict: exempt('shared', `the value that ${manager} sets`) };
}

// A person's edit takes a field away from its controller in `managedFields`. The controller's custom resource, such as
// a Canary, still shows that the field is the controller's, and sometimes which value belongs there.

/** Either the value that a controller wants in a field, or the reason to leave the field alone. */
export type ControllerSetting = { readonly value: Json } | { readonly hold: Hold };

export interface Controller {
  /** Its field manager, as the table of shared fields allows it. */
  readonly manager: string;
  readonly api: { readonly group: string; readonly kind: string; readonly versions: readonly string[] };
  /** Returns what `resource`, such as a Canary, asks for in a field of `ref` that this controller may set. */
  settingFor(resource: JsonObject, ref: ObjectRef, finding: Finding): ControllerSetting | undefined;
  /** Returns the values that the controller wants in a Deployment or Service that is created again. */
  valuesFor?(resource: JsonObject, declared: JsonObject): PlacedValue[];
}

/** The label by which Argo Rollouts tells the versions of a pod template apart. */
export const ROLLOUTS_HASH = 'rollouts-pod-template-hash';

/** In these phases Flagger keeps the target at zero, and the primary serves all traffic. */
const CANARY_AT_REST = ['Initialized', 'Succeeded', 'Failed'];
const CANARY_IN_PROGRESS = ['Waiting', 'Progressing', 'WaitingPromotion', 'Promoting', 'Finalising'];

/** Flagger tells the primary's pods apart by the first of these labels that the workload has. */
const CANARY_LABELS = ['app', 'name', 'app.kubernetes.io/name'];
const ZERO_REPLICAS: PlacedValue = { path: ['spec', 'replicas'], value: 0 };

export const FLAGGER: Controller = {
  manager: 'flagger',
  api: { group: 'flagger.app', kind: 'Canary', versions: ['v1beta1'] },
  settingFor(canary, ref, finding) {
    if (!isCanaryAtRest(canary) && !isCanaryInProgress(canary)) return undefined;
    if (isReplicaCount(finding)) {
      if (!refersTo(dig(canary, 'spec', 'targetRef'), ref)) return undefined;
      return isCanaryAtRest(canary) ? { value: 0 } : unknownValue('Flagger', canary, true);
    }
    if (ref.name !== serviceOf(canary) || finding.type === 'added') return undefined;
    return unknownValue('Flagger', canary, false);
  },
  valuesFor(canary, declared) {
    const ref = refOf(declared);
    if (groupKind(ref) === 'Deployment.apps')
      return isCanaryAtRest(canary) && refersTo(dig(canary, 'spec', 'targetRef'), ref) ? [ZERO_REPLICAS] : [];
    if (ref.name !== serviceOf(canary) || !(isCanaryAtRest(canary) || isCanaryInProgress(canary))) return [];
    const selector = dig(declared, 'spec', 'selector');
    const label = CANARY_LABELS.find((key) => stringAt(selector, key) !== undefined);
    if (!label) return [];
    const primary = `${stringAt(selector, label)?.replace(/-primary$/, '')}-primary`;
    return [{ path: ['spec', 'selector', label], value: primary }];
  },
};

function serviceOf(canary: JsonObject): string | undefined {
  return stringAt(canary, 'spec', 'service', 'name') || stringAt(canary, 'spec', 'targetRef', 'name');
}

function isCanaryAtRest(canary: JsonObject): boolean {
  return CANARY_AT_REST.includes(stringAt(canary, 'status', 'phase') ?? '');
}

export const ROLLOUTS: Controller = {
  manager: 'rollouts-controller',
  api: { group: 'argoproj.io', kind: 'Rollout', versions: ['v1alpha1'] },
  settingFor(rollout, ref, finding) {
    if (!stringAt(rollout, 'status', 'stableRS')) return undefined;
    if (isReplicaCount(finding)) {
      if (!scalesWorkloadDown(rollout, ref)) return undefined;
      return isRolloutInProgress(rollout) ? unknownValue('Argo Rollouts', rollout, true) : { value: 0 };
    }
    if (!scalarsIn(dig(rollout, 'spec', 'strategy')).includes(ref.name)) return undefined;
    // Without the hash, a Service selects the pods of every version.
    if (finding.at.step === ROLLOUTS_HASH) return unknownValue('Argo Rollouts', rollout, false);
    // Between updates the Rollout sends all traffic to the stable version, as charts do.
    if (!isRolloutInProgress(rollout) || finding.type === 'added') return undefined;
    return unknownValue('Argo Rollouts', rollout, true);
  },
  valuesFor(rollout, declared) {
    const ref = refOf(declared);
    const stable = stringAt(rollout, 'status', 'stableRS');
    if (groupKind(ref) === 'Deployment.apps')
      return stable && scalesWorkloadDown(rollout, ref) && !isRolloutInProgress(rollout) ? [ZERO_REPLICAS] : [];
    // An active Service without a hash also has the Rollout promote its newest version at once.
    const hashes = [
      ['blueGreen', 'activeService', stringAt(rollout, 'status', 'blueGreen', 'activeSelector') ?? stable],
      ['blueGreen', 'previewService', stringAt(rollout, 'status', 'blueGreen', 'previewSelector')],
      ['canary', 'stableService', stable],
      ['canary', 'canaryService', stringAt(rollout, 'status', 'currentPodHash')],
    ] as const;
    const strategies = dig(rollout, 'spec', 'strategy');
    const value = hashes.find(([strategy, role]) => stringAt(strategies, strategy, role) === ref.name)?.[2];
    return value ? [{ path: ['spec', 'selector', ROLLOUTS_HASH], value }] : [];
  },
};

function scalesWorkloadDown(rollout: JsonObject, ref: ObjectRef): boolean {
  const workload = dig(rollout, 'spec', 'workloadRef');
  return refersTo(workload, ref) && /^(onsuccess|progressively)$/.test(stringAt(workload, 'scaleDown') ?? '');
}

/** Argo CD's own keys are reset by hand, as its manual says. Removing one would lock people out or end their sessions. */
export const ARGO_CD_KEY: Hold = {
  reason: 'Argo CD keeps this key, and the release has no value for it',
  instead: 'Accept the change with "keelson keep --as ignore", or set the key back by hand.',
};

export const EXTERNAL_SECRETS: Controller = {
  manager: 'externalsecrets.external-secrets.io/',
  api: { group: 'external-secrets.io', kind: 'ExternalSecret', versions: ['v1', 'v1beta1'] },
  settingFor(externalSecret, ref, { at }) {
    const target = dig(externalSecret, 'spec', 'target');
    if ((stringAt(target, 'name') || refOf(externalSecret).name) !== ref.name) return undefined;
    const keys = [
      ...listAt(externalSecret, 'spec', 'data').map((item) => stringAt(item, 'secretKey')),
      ...entriesOf(dig(target, 'template', 'data')).map(([key]) => key),
    ];
    return keys.some((key) => key === at.step) ? unknownValue('external-secrets', externalSecret, false) : undefined;
  },
};

function unknownValue(controller: string, resource: JsonObject, temporary: boolean): ControllerSetting {
  const reason = `${controller} sets it for the ${describeRef(refOf(resource))}, and its value is not known`;
  return { hold: { reason, temporary, instead: `Wait for ${controller} to set it again, or set it back by hand.` } };
}

/** Checks whether a `targetRef` or `workloadRef` names the workload. */
export function refersTo(reference: Json | undefined, ref: ObjectRef): boolean {
  return stringAt(reference, 'name') === ref.name && `${stringAt(reference, 'kind')}.apps` === groupKind(ref);
}

/** Checks whether Flagger is analysing or promoting a new version. */
export function isCanaryInProgress(canary: JsonObject): boolean {
  return CANARY_IN_PROGRESS.includes(stringAt(canary, 'status', 'phase') ?? '');
}

/** Checks whether a Rollout has a version that is not promoted yet. An aborted update counts too. */
export function isRolloutInProgress(rollout: JsonObject): boolean {
  const status = (key: string): string | undefined => stringAt(rollout, 'status', key);
  return /^(Progressing|Paused)$/.test(status('phase') ?? '') || status('stableRS') !== status('currentPodHash');
}

/** Globs over `Kind.group`, and over fields as reports name them. */
type Commands = readonly (readonly [kind: string, ...fields: string[]])[];

const annotation = (key: string): string => describePath(['metadata', 'annotations', key]);

/** Each asks a controller to do one thing once, such as a restart. Undoing it would cancel or repeat that. */
const TRIGGERS: Commands = [
  ['Rollout.argoproj.io', 'spec.restartAt'],
  ['Application.argoproj.io', 'operation.*', annotation('argocd.argoproj.io/refresh')],
  ['*.external-secrets.io', annotation('force-sync'), annotation('external-secrets.io/force-sync')],
  ['*.toolkit.fluxcd.io', annotation('reconcile.fluxcd.io/*')],
];

/** Each pauses a controller. Undoing it would start what the person has stopped. */
const PAUSES: Commands = [
  ['*', 'spec.paused', 'spec.pause', 'spec.suspend', 'spec.suspended'],
  ['*', annotation('crossplane.io/paused'), annotation('cluster.x-k8s.io/paused')],
  ['*.strimzi.io', annotation('strimzi.io/pause-reconciliation')],
  ['*.cnpg.io', annotation('cnpg.io/hibernation'), annotation('cnpg.io/reconciliationLoop')],
  ['*.keda.sh', annotation('autoscaling.keda.sh/paused*')],
];

/** Judges a field with which people trigger or pause a controller. It returns undefined for any other field. */
export function judgeCommand({ at, type, actual }: Difference, declared: JsonObject): Verdict | undefined {
  if (!isCustom(refOf(declared))) return undefined;
  const kind = groupKind(refOf(declared));
  const isIn = (commands: Commands): boolean =>
    commands.some(([kinds, ...fields]) => matchesGlob(kinds, kind) && matchesAnyGlob(fields, describePath(at.path)));
  if (isIn(TRIGGERS)) return exempt('bookkeeping', 'a one-time trigger');
  if (!isIn(PAUSES)) return undefined;
  // Resuming often writes `false` where it could remove the field.
  if (type === 'added' && (actual === false || actual === 'false'))
    return exempt('bookkeeping', 'a pause that has ended');
  return { kind: 'drift', hold: { reason: 'it pauses or resumes a controller', neverDenied: true } };
}

/** A blue-green Rollout that returns to a ReplicaSet with this annotation promotes it without asking. */
const SCALE_DOWN_DEADLINE = 'scale-down-deadline';

/** Checks whether a change of this Rollout's template could skip a pause. */
export function mayPromoteEarly(rollout: JsonObject): boolean {
  return isRolloutInProgress(rollout) || dig(rollout, 'spec', 'strategy', 'blueGreen') !== undefined;
}

/**
 * Returns the reason why restoring `template` has to wait, if it does. Argo Rollouts treats an earlier template as a
 * rollback, and skips its pauses and analyses. `schema` is that of a ReplicaSet.
 */
export function promotionHold(
  rollout: JsonObject,
  replicaSets: readonly JsonObject[],
  template: JsonObject,
  schema: Schema,
): Hold | undefined {
  const name = describeRef(refOf(rollout));
  const isChild = (replicaSet: JsonObject): boolean =>
    listAt(replicaSet, 'metadata', 'ownerReferences').some((parent) => stringAt(parent, 'uid') === uidOf(rollout));
  const earlier = replicaSets.filter((one) => isChild(one) && hasTemplate(one, template, schema));
  // The edit itself began this update, and the heal only goes back to the version that is serving.
  if (earlier.some((one) => labelOf(one, ROLLOUTS_HASH) === stringAt(rollout, 'status', 'stableRS'))) return undefined;
  if (isRolloutInProgress(rollout))
    return {
      reason: `the ${name} is in progress, and restoring its template could promote a version that nobody approved`,
      instead: 'Promote the Rollout, or take it back to its stable version, and heal again.',
      temporary: true,
    };
  const deadline = earlier.map((one) => annotationOf(one, SCALE_DOWN_DEADLINE)).find(Boolean);
  if (deadline === undefined) return undefined;
  return {
    reason: `the ${name} would promote the release's version at once, since its pods are still running`,
    instead: `Heal again once they have been scaled down, which is due at ${deadline}.`,
    temporary: true,
  };
}

/** The controller adds labels and annotations of its own to the template. */
function hasTemplate(replicaSet: JsonObject, template: JsonObject, schema: Schema): boolean {
  const live = { spec: { template: dig(replicaSet, 'spec', 'template') } };
  return compare({ spec: { template } }, live, schema, () => false).every(
    (difference) =>
      isServerDefault(difference) || (difference.type === 'added' && difference.at.path[2] === 'metadata'),
  );
}
