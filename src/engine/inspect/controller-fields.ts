import {
  ARGO_CD_KEY,
  type Controller,
  type ControllerSetting,
  EXTERNAL_SECRETS,
  FLAGGER,
  ROLLOUTS,
} from '../../drift/controller-settings.js';
import { type PlacedValue, withControllerValue, withValues } from '../../drift/controller-values.js';
import { type Finding, type Hold, isDrift, withHold } from '../../drift/finding.js';
import { MERGED_MANAGER } from '../../drift/managed-fields.js';
import { KEELSON_MANAGER } from '../../drift/managers.js';
import { describePath } from '../../manifest/field-path.js';
import { groupKind } from '../../manifest/object.js';
import type { ReleaseContext } from '../context.js';
import type { DeclaredObject } from '../release/release.js';
import { resourcesOf } from './controller-resources.js';
import type { Absent } from './inspection.js';
import type { SharedFields } from './shared-fields.js';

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
  // A value that a heal has just restored is Keelson's until it is handed back.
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
    const settings = await controllerSettingsFor(context, object, controller, settable);
    const holds = [...settings].flatMap(([finding, setting]) =>
      'hold' in setting && isDrift(finding) ? { finding, ...setting } : [],
    );
    for (const finding of settable) {
      const setting = settings.get(finding);
      // Half of a selector or of a list of ports is worse than either whole.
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
  const holdOf = (finding: Finding): Hold | undefined => {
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
  };
  return new Map(
    drift.flatMap((finding) => {
      const hold = holdOf(finding);
      return hold ? [[finding, hold]] : [];
    }),
  );
}

/** Has a missing object created with the values that its controllers had set, as far as those are known. */
export async function withControllersValues({ cluster, seen }: ReleaseContext, missing: Absent): Promise<Absent> {
  const { key, ref, declarations } = missing.object;
  const { body } = declarations[0];
  const values: PlacedValue[] = [...(seen.controllerValues.get(key)?.values() ?? [])];
  let result = missing;
  for (const controller of ['Deployment.apps', 'Service'].includes(groupKind(ref)) ? [FLAGGER, ROLLOUTS] : []) {
    const resources = await resourcesOf(cluster, controller, ref.namespace);
    if ('hold' in resources) result = withHold(result, resources.hold);
    else values.push(...resources.flatMap((one) => controller.valuesFor?.(one, body) ?? []));
  }
  return values.length > 0 ? { ...result, target: withValues(body, values) } : result;
}

function isInSameList({ at }: Finding, { at: other }: Finding): boolean {
  return at.atomicRoot ? at.atomicRoot === other.atomicRoot : typeof at.step !== 'string' && at.parent === other.parent;
}

async function controllerSettingsFor(
  { cluster }: ReleaseContext,
  { ref }: DeclaredObject,
  controller: Controller,
  findings: readonly Finding[],
): Promise<Map<Finding, ControllerSetting>> {
  if (findings.length === 0) return new Map();
  const resources = await resourcesOf(cluster, controller, ref.namespace);
  const settingOn = (finding: Finding): ControllerSetting | undefined =>
    'hold' in resources ? resources : resources.map((one) => controller.settingFor(one, ref, finding)).find(Boolean);
  return new Map(
    findings.flatMap((finding) => {
      const setting = settingOn(finding);
      return setting ? [[finding, setting]] : [];
    }),
  );
}
