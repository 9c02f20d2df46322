import { describePath, setAt } from '../../common/field-path.js';
import { dig, type JsonObject, objectAt } from '../../common/json.js';
import { describeRef, groupKind, refOf } from '../../common/object.js';
import {
  ARGO_CD_KEY,
  type Controller,
  type ControllerSetting,
  EXTERNAL_SECRETS,
  FLAGGER,
  isCanaryInProgress,
  isRolloutInProgress,
  mayPromoteEarly,
  type PlacedValue,
  promotionHold,
  ROLLOUTS,
  ROLLOUTS_HASH,
  refersTo,
  withControllerValue,
} from '../../drift/controller-settings.js';
import { type Finding, type Hold, isDrift, withHold } from '../../drift/finding.js';
import { MERGED_MANAGER } from '../../drift/managed-fields.js';
import { KEELSON_MANAGER } from '../../drift/managers.js';
import { buildTarget } from '../../drift/target.js';
import { unlessForbidden } from '../../kube/api-error.js';
import { REPLICA_SETS } from '../../kube/resource.js';
import type { Cluster } from '../cluster.js';
import type { ReleaseContext } from '../context.js';
import type { DeclaredObject } from '../release.js';
import { holdForcedScaleDown } from './autoscalers.js';
import type { SharedFields } from './exemptions.js';
import { type Absent, byFinding, type Compared, hasDrift, type Inspection, withHoldOn } from './inspection.js';

/** Adds the holds that depend on something other than the object itself. Without drift it reads nothing. */
export async function addHolds(context: ReleaseContext, found: Inspection): Promise<Inspection> {
  if (!hasDrift(found)) return found;
  let inspection = await holdForcedScaleDown(context, holdForOtherHistory(context, found));
  if (inspection.state === 'missing') inspection = await withControllersValues(context, inspection);
  return inspection.state === 'compared' ? holdDuringRollouts(context.cluster, inspection) : inspection;
}

/** Holds changes without an author if Helm has since run with the other storage driver, since they may be Helm's own. */
function holdForOtherHistory({ release }: ReleaseContext, inspection: Inspection): Inspection {
  const { head, ignoredHead } = release.stored;
  if (!ignoredHead || Number(ignoredHead.resourceVersion) < Number(head.resourceVersion)) return inspection;
  const reason = "Helm may have done that for the release's second history, which is newer";
  return withHoldOn(inspection, { reason }, ({ by }) => by === undefined);
}

/**
 * Keeps a heal from writing the chart's value into a field that a controller sets, after a person has overwritten it.
 * The heal restores the controller's value where that is known, and leaves the field alone where it is not.
 */
export async function deferToControllers(
  context: ReleaseContext,
  object: DeclaredObject,
  shared: SharedFields,
  judged: readonly Finding[],
): Promise<Finding[]> {
  const seen = context.seen.controllerValues.get(object.key);
  const changed = new Map<Finding, Finding>();
  for (const finding of seen ? judged : []) {
    const known = seen?.get(describePath(finding.at.path));
    if (known) changed.set(finding, withControllerValue(finding, known));
  }
  // A value that a heal has just restored has Keelson as its manager until it is handed back.
  const open = judged.filter((one) => !changed.has(one) && (isDrift(one) || one.by === KEELSON_MANAGER));
  for (const finding of open)
    if (finding.type === 'added' && shared.fitting(finding).some(({ name }) => name === 'argocd-secret'))
      changed.set(finding, withHold(finding, ARGO_CD_KEY));
  // Where one of a controller's values in a list or map is known, the rest of it was seen to be the chart's.
  const remembered = new Set([...changed.keys()].flatMap(({ at }) => at.atomicRoot ?? []));
  const unknown = open.filter(
    (one) => isDrift(one) && !changed.has(one) && !(one.at.atomicRoot && remembered.has(one.at.atomicRoot)),
  );
  for (const [finding, hold] of holdsOnUnknownValues(unknown, shared)) changed.set(finding, withHold(finding, hold));
  for (const controller of [FLAGGER, ROLLOUTS, EXTERNAL_SECRETS]) {
    const { manager } = controller;
    const settable = open.filter((one) => shared.fitting(one).some((fit) => fit.allows(manager, 'manual')));
    if (settable.length === 0) continue;
    const resources = await resourcesOf(context.cluster, controller, object.ref.namespace);
    const settings = byFinding(settable, (finding): ControllerSetting | undefined => {
      if ('hold' in resources) return resources;
      return resources.map((one) => controller.settingFor(one, object.ref, finding)).find(Boolean);
    });
    const holds = [...settings].flatMap(([finding, setting]) =>
      'hold' in setting && isDrift(finding) ? { finding, ...setting } : [],
    );
    for (const finding of settable) {
      const setting = settings.get(finding);
      // Restoring only half of a selector or of a list of ports would be worse than restoring none of it.
      const held = holds.find((one) => one.finding === finding || isInSameList(one.finding, finding));
      if (setting && 'value' in setting)
        changed.set(finding, withControllerValue(finding, { manager, value: setting.value }));
      else if (held) changed.set(finding, withHold(finding, held.hold));
    }
  }
  return judged.map((finding) => changed.get(finding) ?? finding);
}

/** Holds the drift whose field a controller has taken over, or whose author `managedFields` has lost. */
function holdsOnUnknownValues(drift: readonly Finding[], shared: SharedFields): Map<Finding, Hold> {
  const takenOver = drift.flatMap((finding) => {
    const manager = finding.type === 'added' ? undefined : shared.takenOverBy(finding);
    return manager ? { finding, manager } : [];
  });
  return byFinding(drift, (finding): Hold | undefined => {
    const held = takenOver.find((one) => one.finding === finding || isInSameList(one.finding, finding));
    if (held)
      return {
        reason: `${held.manager} has taken it over, and its value is not known`,
        instead: `Wait for ${held.manager} to set it again, or set it back by hand.`,
      };
    if (finding.by !== MERGED_MANAGER) return undefined;
    const reason = 'managedFields no longer says who wrote it, and that may have been';
    const row = shared.fitting(finding).find((fit) => fit.typical);
    return row
      ? { reason: `${reason} ${row.usualManager ?? 'a controller'}`, instead: 'Set it back by hand if it is wrong.' }
      : { reason: `${reason} a controller or a hook` };
  });
}

/** Adds the values that controllers had set, as far as they are known, to a missing object that is to be created. */
async function withControllersValues({ cluster, seen }: ReleaseContext, missing: Absent): Promise<Absent> {
  const { key, ref, declarations } = missing.object;
  const { body } = declarations[0];
  const values: PlacedValue[] = [...(seen.controllerValues.get(key)?.values() ?? [])];
  let result = missing;
  for (const controller of ['Deployment.apps', 'Service'].includes(groupKind(ref)) ? [FLAGGER, ROLLOUTS] : []) {
    const resources = await resourcesOf(cluster, controller, ref.namespace);
    if ('hold' in resources) result = withHold(result, resources.hold);
    else values.push(...resources.flatMap((one) => controller.valuesFor?.(one, body) ?? []));
  }
  if (values.length === 0) return result;
  return { ...result, target: values.reduce((object, { path, value }) => setAt(object, path, value), body) };
}

function isInSameList({ at }: Finding, { at: other }: Finding): boolean {
  return at.atomicRoot ? at.atomicRoot === other.atomicRoot : typeof at.step !== 'string' && at.parent === other.parent;
}

/** Holds drift in a pod template, and in what gates a promotion, while Argo Rollouts or Flagger is moving to a new version. */
async function holdDuringRollouts(cluster: Cluster, inspection: Compared): Promise<Inspection> {
  const { live, findings } = inspection;
  const gates = gatesInUse(live);
  const reason = `the ${describeRef(refOf(live))} is in progress, and this may be what keeps it from promoting`;
  const gated = withHoldOn(inspection, { reason, temporary: true }, (one) => isIn(one, gates));
  const inTemplate = findings.filter((one) => isDrift(one) && isIn(one, ['template']));
  if (inTemplate.length === 0) return gated;
  const template = (): JsonObject => objectAt(buildTarget(live, findings, inTemplate), 'spec', 'template');
  const [byRollout, byCanary] = await Promise.all([rolloutHold(cluster, live, template), canaryHold(cluster, live)]);
  const hold = byRollout ?? byCanary;
  return hold ? withHoldOn(gated, hold, (one) => isIn(one, ['template'])) : gated;
}

function isIn({ at: { path } }: Finding, fieldsOfSpec: readonly string[]): boolean {
  return path[0] === 'spec' && fieldsOfSpec.some((name) => name === path[1]);
}

/** Returns the fields of the spec that decide when a Rollout or Canary in progress is promoted. */
function gatesInUse(live: JsonObject): string[] {
  const kind = groupKind(refOf(live));
  if (kind === 'Rollout.argoproj.io') return isRolloutInProgress(live) ? ['strategy'] : [];
  return kind === 'Canary.flagger.app' && isCanaryInProgress(live) ? ['analysis', 'skipAnalysis'] : [];
}

/** A new template restarts the analysis. A person may want that, since Flagger would otherwise promote the edit. */
async function canaryHold(cluster: Cluster, live: JsonObject): Promise<Hold | undefined> {
  const ref = refOf(live);
  if (!['Deployment.apps', 'DaemonSet.apps'].includes(groupKind(ref))) return undefined;
  const canaries = await resourcesOf(cluster, FLAGGER, ref.namespace);
  if ('hold' in canaries) return canaries.hold;
  const canary = canaries.find((one) => refersTo(dig(one, 'spec', 'targetRef'), ref) && isCanaryInProgress(one));
  return canary && { reason: `the ${describeRef(refOf(canary))} is in progress`, temporary: true };
}

async function rolloutHold(cluster: Cluster, live: JsonObject, template: () => JsonObject): Promise<Hold | undefined> {
  const ref = refOf(live);
  if (groupKind(ref) === 'Rollout.argoproj.io') return holdOnRollout(cluster, live, template());
  if (groupKind(ref) !== 'Deployment.apps') return undefined;
  const rollouts = await resourcesOf(cluster, ROLLOUTS, ref.namespace);
  if ('hold' in rollouts) return rollouts.hold;
  const rollout = rollouts.find((one) => refersTo(dig(one, 'spec', 'workloadRef'), ref));
  return rollout && holdOnRollout(cluster, rollout, template());
}

async function holdOnRollout(cluster: Cluster, rollout: JsonObject, template: JsonObject): Promise<Hold | undefined> {
  if (!mayPromoteEarly(rollout)) return undefined;
  const ref = refOf(rollout);
  const [replicaSets, schema] = await Promise.all([
    unlessForbidden(cluster.client.list(REPLICA_SETS, { namespace: ref.namespace, labelSelector: ROLLOUTS_HASH })),
    cluster.schemaOf(REPLICA_SETS),
  ]);
  return replicaSets
    ? promotionHold(rollout, replicaSets, template, schema)
    : { reason: `Keelson may not list the replicasets.apps of the ${describeRef(ref)}` };
}

/** Lists a controller's custom resources in a namespace. If they may not be listed, it returns a hold. */
async function resourcesOf(
  cluster: Cluster,
  { api }: Controller,
  namespace: string | undefined,
): Promise<JsonObject[] | { hold: Hold }> {
  const resource = namespace === undefined ? undefined : await cluster.findInstalled(api);
  if (!resource) return [];
  const reason = `a ${api.kind} may be at work on it, and Keelson may not list ${resource.plural}.${api.group}`;
  return (await unlessForbidden(cluster.client.list(resource, { namespace }))) ?? { hold: { reason } };
}
