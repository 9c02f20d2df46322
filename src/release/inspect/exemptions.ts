import { ensure } from '../../common/collections.js';
import type { FieldPath, Step } from '../../common/field-path.js';
import { dig, entriesOf, type Json, type JsonObject, scalarsIn, stringAt } from '../../common/json.js';
import { matchesAnyGlob } from '../../common/matching.js';
import { annotationOf, type ObjectRef, refOf } from '../../common/object.js';
import { formatTime } from '../../common/units.js';
import type { SharedFieldMatch } from '../../drift/attribution.js';
import { optOutMarks, PAUSE_KEYS } from '../../drift/bookkeeping.js';
import type { Difference } from '../../drift/compare.js';
import { exempt } from '../../drift/finding.js';
import type { Exemption } from '../../drift/judge.js';
import { writersOf } from '../../drift/managed-fields.js';
import { isUsedByPeople, type Role } from '../../drift/managers.js';
import { nelmSkipsUpdates } from '../../drift/special-kinds.js';
import { hasGrown, isEmpty, isRespelled } from '../../drift/spelling.js';
import { MANAGED_BY } from '../../helm/manifest.js';
import { covers, existsIn, type PathPattern, reachesBelow } from '../../policy/path-pattern.js';
import type { IgnoreRule } from '../../policy/rules.js';
import type { Settings } from '../../policy/settings.js';
import { BUILT_IN_SHARED_FIELDS, type SharedField } from '../../policy/shared-fields.js';
import type { ReleaseContext } from '../context.js';
import { declaredOfKind } from '../release.js';
import { endOfObjectPause, pauseOn } from '../state/pauses.js';

/** Applies the table of fields that controllers share to one object. */
export class SharedFields {
  #targeting: readonly SharedField[] | undefined;
  readonly #referrersByRow = new Map<SharedField, JsonObject[]>();

  /** `siblings` gives the objects of a `Kind.group` that the release declares. */
  constructor(
    private readonly table: readonly SharedField[],
    private readonly declared: JsonObject,
    private readonly live: JsonObject | undefined,
    private readonly siblings: (kind: string) => readonly JsonObject[],
  ) {}

  /** Returns the rows that could explain a difference. */
  fitting(difference: Difference): SharedFieldMatch[] {
    const { path, step } = difference.at;
    return this.#rows.flatMap((row): SharedFieldMatch | [] => {
      const pattern = row.paths.find((one) => leadsTo(row, one, path) && isTheChange(row, one, difference));
      if (!pattern) return [];
      const referrers = this.#referrers(row);
      // A controller adds only the items that its custom resources name.
      const namesItem = ({ spec }: JsonObject): boolean => scalarsIn(spec).some((one) => one === nameOf(step));
      if (row.change === 'added' && referrers.length > 0 && !referrers.some(namesItem)) return [];
      return {
        name: row.name,
        depth: pattern.length,
        usualManager: row.managers.find((glob) => !/[*?]/.test(glob)),
        recognisable: row.recognisable === true,
        typical: row.values !== undefined || row.keys !== undefined,
        named: referrers.length > 0,
        plausible: row.namedBy !== undefined && row.change !== 'added',
        emptied: this.#isEmptied(row, path),
        allows: (manager, role) => allows(row, manager, role),
      };
    });
  }

  /** Checks whether the manager has a right to this field, or to one inside it, whatever its value is now. */
  isHeldBy(path: FieldPath, manager: string, role: Role): boolean {
    return this.#rows.some(
      (row) =>
        row.change !== 'grown' &&
        row.change !== 'respelled' &&
        allows(row, manager, role) &&
        row.paths.some((pattern) => leadsTo(row, pattern, path) || reachesBelow(pattern, path)),
    );
  }

  /** Checks whether the controller may have dropped this field when it rewrote the enclosing one. */
  mayBeDroppedBy(path: FieldPath, manager: string): boolean {
    return this.#rows.some(
      (row) =>
        !row.change &&
        !row.values &&
        allows(row, manager, 'manual') &&
        row.paths.some((pattern) => path.length > pattern.length && leadsTo(row, pattern, path)) &&
        !this.#isEmptied(row, path),
    );
  }

  /** Returns the controller that has a row for this difference and has taken the object over, as its opt-out shows. */
  takenOverBy(difference: Difference): string | undefined {
    const marks = optOutMarks(this.live);
    if (!this.live || marks.length === 0) return undefined;
    const fits = this.fitting(difference);
    const optedOut = writersOf(this.live).filter((one) => marks.some(({ section, key }) => one.wrote(section, key)));
    return optedOut.find(({ manager }) => fits.some((fit) => fit.allows(manager, 'manual')))?.manager;
  }

  /** Checks whether a list holds a controller's item, which has to be judged apart from the other items. */
  reachesBelow(path: FieldPath): boolean {
    return this.table.some(
      (row) =>
        row.recognisable &&
        row.paths.some(
          (pattern) =>
            reachesBelow(pattern, path) && this.#rows.includes(row) && occursIn(row, pattern, this.live ?? null, []),
        ),
    );
  }

  get #rows(): readonly SharedField[] {
    if (this.#targeting) return this.#targeting;
    const ref = refOf(this.declared);
    this.#targeting = this.table.filter((row) => row.targets(ref, this.declared));
    return this.#targeting;
  }

  #isEmptied({ neverEmpties = [] }: SharedField, [top, name]: FieldPath): boolean {
    const group = top === 'spec' ? neverEmpties.find((names) => names.some((one) => one === name)) : undefined;
    return group?.every((one) => isEmpty(dig(this.live, 'spec', one) ?? {})) ?? false;
  }

  #referrers(row: SharedField): JsonObject[] {
    return ensure(this.#referrersByRow, row, () =>
      row.namedBy
        ? this.siblings(row.namedBy).filter(({ spec }) => scalarsIn(spec).includes(refOf(this.declared).name))
        : [],
    );
  }
}

function allows({ managers }: SharedField, manager: string, role: Role): boolean {
  if (role === 'installer' || role === 'keelson') return false;
  return matchesAnyGlob(role === 'manual' ? managers.filter((glob) => glob !== '*') : managers, manager);
}

function leadsTo({ keys }: SharedField, pattern: PathPattern, path: FieldPath): boolean {
  return covers(pattern, path) && (!keys || matchesAnyGlob(keys, nameOf(path[pattern.length - 1]) ?? ''));
}

function isTheChange({ change, values }: SharedField, pattern: PathPattern, difference: Difference): boolean {
  const { at, type, expected, actual } = difference;
  if (values && (actual === undefined || typeof actual === 'object' || !matchesAnyGlob(values, String(actual))))
    return false;
  if (change === 'grown') return hasGrown(expected, actual);
  if (change === 'respelled') return isRespelled(expected, actual, at);
  return !change || (change === type && pattern.length === at.path.length);
}

function nameOf(step: Step | undefined): string | undefined {
  return typeof step === 'object' ? (stringAt(step.item, 'name') ?? stringAt(step.item, 'key')) : step;
}

function occursIn(row: SharedField, pattern: PathPattern, value: Json, path: FieldPath): boolean {
  if (!reachesBelow(pattern, path)) return leadsTo(row, pattern, path);
  return Array.isArray(value)
    ? value.some((item, index) => occursIn(row, pattern, item, [...path, { index, item, present: true }]))
    : entriesOf(value).some(([name, inner]) => occursIn(row, pattern, inner, [...path, name]));
}

const HELM_LABEL = ['metadata', 'labels', MANAGED_BY];
const NOT_UPDATED = exempt('opted-out', 'opted out by werf.io/resource-policy: skip-update in the chart');

/** Says which fields of one object Keelson leaves alone, because people asked for that or a controller shares them. */
export class Exemptions {
  readonly shared: SharedFields;
  /** The ignore rules that name something in the object. */
  readonly usedRules: readonly IgnoreRule[];
  readonly #rules: readonly IgnoreRule[];
  readonly #whole: Exemption | undefined;
  /** Without Helm's label, the webhook and the watches lose the object. So a pause by annotation does not cover that. */
  readonly #ofHelmLabel: Exemption | undefined;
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
    const optedOut =
      optOut(declared, 'in the chart') ??
      (live && nelmSkipsUpdates(declared) ? NOT_UPDATED : undefined) ??
      (this.#optedOutBy.length === 0 ? this.#liveOptOut : undefined);
    this.#whole = optedOut ?? pauseOf(context, ref, live);
    this.#ofHelmLabel = this.#whole && (optedOut ?? pauseOf(context, ref, undefined));
  }

  readonly covering = (path: FieldPath, manager?: string): Exemption | undefined => {
    const rule = this.#rules.find(
      ({ paths, managers }) =>
        paths.some((pattern) => covers(pattern, path)) &&
        (!managers || (manager !== undefined && matchesAnyGlob(managers, manager))),
    );
    if (rule) return exempt('ignored', `matched by ${rule.label}`);
    // A removed field has no manager, so the table says whether the controller makes such removals.
    const isControllers = (controller: string): boolean =>
      manager === undefined ? this.shared.mayBeDroppedBy(path, controller) : manager === controller;
    const isHelmLabel = path.length > 1 && path.every((step, i) => step === HELM_LABEL[i]);
    return (
      (isHelmLabel ? this.#ofHelmLabel : this.#whole) ??
      (this.#optedOutBy.some(isControllers) ? this.#liveOptOut : undefined)
    );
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
export function pauseOf(context: ReleaseContext, ref: ObjectRef, live: JsonObject | undefined): Exemption | undefined {
  const { settings, pauses, cluster } = context;
  const asked = settings.allowOptOut ? annotationOf(live, PAUSE_KEYS.until) : undefined;
  const until = asked ? endOfObjectPause(asked, cluster.now()) : undefined;
  const own = until && {
    until: formatTime(until),
    reason: annotationOf(live, PAUSE_KEYS.reason),
    source: 'pause' as const,
  };
  const reason = settings.suspendedBy
    ? `${settings.suspendedBy} is suspended`
    : pauseOn(own ? [...pauses, own] : pauses, ref);
  return reason ? { kind: 'exempt', cause: 'paused', reason, setByEditor: true, until } : undefined;
}

function optOut(object: JsonObject | undefined, where: string): Exemption | undefined {
  const [mark] = optOutMarks(object);
  return mark && exempt('opted-out', `opted out by ${mark.key} ${where}`);
}

/** Returns the controllers of the shared-field table that opted the object out, or none if anyone else did so too. */
function controllersBehindOptOut(live: JsonObject, { sharedFields, manualManagers }: Settings): string[] {
  const named = [...BUILT_IN_SHARED_FIELDS, ...sharedFields].flatMap(({ managers }) => managers);
  const controllers = named.filter((glob) => glob !== '*');
  const isController = (manager: string): boolean =>
    matchesAnyGlob(controllers, manager) && !isUsedByPeople(manager, manualManagers);
  const writers = writersOf(live);
  const managersByMark = optOutMarks(live).map(({ section, key }) =>
    writers.filter((writer) => writer.wrote(section, key)).map(({ manager }) => manager),
  );
  return managersByMark.every((managers) => managers.some(isController))
    ? managersByMark.flat().filter(isController)
    : [];
}
