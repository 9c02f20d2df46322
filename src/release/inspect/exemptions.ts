import type { FieldPath } from '../../common/field-path.js';
import type { JsonObject } from '../../common/json.js';
import { matchesAnyGlob } from '../../common/matching.js';
import type { ObjectRef } from '../../common/object.js';
import { optOutMarks } from '../../drift/bookkeeping.js';
import type { Exemption } from '../../drift/judge.js';
import { writersOf } from '../../drift/managed-fields.js';
import { isUsedByPeople } from '../../drift/managers.js';
import { nelmSkipsUpdates } from '../../drift/special-kinds.js';
import { covers, existsIn, reachesBelow } from '../../policy/path-pattern.js';
import type { IgnoreRule } from '../../policy/rules.js';
import type { Settings } from '../../policy/settings.js';
import { BUILT_IN_SHARED_FIELDS } from '../../policy/shared-fields.js';
import type { ReleaseContext } from '../context.js';
import { declaredOfKind } from '../release.js';
import { pauseOn } from '../state/pauses.js';
import { SharedFields } from './shared-fields.js';

const NOT_UPDATED: Exemption = {
  kind: 'exempt',
  cause: 'opted-out',
  reason: 'opted out by werf.io/resource-policy: skip-update in the chart',
};

/** Says which fields of one object Keelson leaves alone, because people asked for that or a controller shares them. */
export class Exemptions {
  readonly shared: SharedFields;
  /** The ignore rules that name something in the object. */
  readonly usedRules: readonly IgnoreRule[];
  readonly #rules: readonly IgnoreRule[];
  readonly #whole: Exemption | undefined;
  readonly #liveOptOut: Exemption | undefined;
  /** The controllers that wrote the live opt-out. It then covers only their fields. */
  readonly #optedOutBy: readonly string[];

  constructor(context: ReleaseContext, ref: ObjectRef, declared: JsonObject, live: JsonObject | undefined) {
    const { settings } = context;
    this.#rules = settings.ignore.filter((rule) => rule.targets(ref, declared));
    this.usedRules = this.#rules.filter(({ paths }) =>
      paths.some((path) => existsIn(path, declared) || existsIn(path, live)),
    );
    this.shared = new SharedFields(settings.sharedFields, declared, live, (kind) =>
      declaredOfKind(context.release, kind),
    );
    this.#liveOptOut = liveOptOut(live, settings);
    this.#optedOutBy = live && this.#liveOptOut ? controllersBehindOptOut(live, settings) : [];
    this.#whole =
      optOut(declared, 'in the chart') ??
      (live && nelmSkipsUpdates(declared) ? NOT_UPDATED : undefined) ??
      (this.#optedOutBy.length === 0 ? this.#liveOptOut : undefined) ??
      pauseOf(context, ref);
  }

  readonly covering = (path: FieldPath, manager?: string): Exemption | undefined => {
    const rule = this.#rules.find(
      ({ paths, managers }) =>
        paths.some((pattern) => covers(pattern, path)) &&
        (!managers || (manager !== undefined && matchesAnyGlob(managers, manager))),
    );
    if (rule) return { kind: 'exempt', cause: 'ignored', reason: `matched by ${rule.label}` };
    // A removed field has no manager, so the table says whether the controller makes such removals.
    const isControllers = (controller: string): boolean =>
      manager === undefined ? this.shared.mayBeDroppedBy(path, controller) : manager === controller;
    return this.#whole ?? (this.#optedOutBy.some(isControllers) ? this.#liveOptOut : undefined);
  };

  readonly reachesBelow = (path: FieldPath): boolean =>
    this.#rules.some(({ paths }) => paths.some((pattern) => reachesBelow(pattern, path))) ||
    this.shared.reachesBelow(path);
}

/** Returns the exemption that an opt-out on the live object asks for, whoever set it, unless a policy forbids opt-outs. */
export function liveOptOut(live: JsonObject | undefined, { allowOptOut }: Settings): Exemption | undefined {
  const exemption = allowOptOut ? optOut(live, 'on the object') : undefined;
  return exemption && { ...exemption, setByEditor: true };
}

/** Returns the exemption of an object that is paused, or whose release is suspended. */
export function pauseOf({ settings, pauses }: ReleaseContext, ref: ObjectRef): Exemption | undefined {
  const reason = settings.suspendedBy ? `${settings.suspendedBy} is suspended` : pauseOn(pauses, ref);
  return reason ? { kind: 'exempt', cause: 'paused', reason, setByEditor: true } : undefined;
}

function optOut(object: JsonObject | undefined, where: string): Exemption | undefined {
  const [mark] = optOutMarks(object);
  return mark && { kind: 'exempt', cause: 'opted-out', reason: `opted out by ${mark.key} ${where}` };
}

/** Returns the controllers of the shared-field table that opted the object out, or none if anyone else did so too. */
function controllersBehindOptOut(live: JsonObject, { sharedFields, manualManagers }: Settings): string[] {
  const named = [...BUILT_IN_SHARED_FIELDS, ...sharedFields].flatMap(({ managers }) => managers);
  const controllers = named.filter((glob) => glob !== '*');
  const isController = (manager: string): boolean =>
    matchesAnyGlob(controllers, manager) && !isUsedByPeople(manager, manualManagers);
  const writers = writersOf(live);
  const managersByMark = optOutMarks(live).map(({ section, key }) =>
    writers
      .filter(({ fields }) => fields.has(['f:metadata', `f:${section}`, `f:${key}`]))
      .map(({ manager }) => manager),
  );
  return managersByMark.every((managers) => managers.some(isController))
    ? managersByMark.flat().filter(isController)
    : [];
}
