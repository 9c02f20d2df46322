import { ensure } from '../../common/collections.js';
import type { FieldPath, Step } from '../../common/field-path.js';
import { containsString, dig, entriesOf, type Json, type JsonObject, stringAt } from '../../common/json.js';
import { matchesAnyGlob } from '../../common/matching.js';
import { refOf } from '../../common/object.js';
import type { Fit } from '../../drift/attribution.js';
import { optOutMarks } from '../../drift/bookkeeping.js';
import type { Difference } from '../../drift/compare.js';
import { writersOf } from '../../drift/managed-fields.js';
import type { Role } from '../../drift/managers.js';
import { hasGrown, isEmpty, isRespelled } from '../../drift/spelling.js';
import { covers, type PathPattern, reachesBelow } from '../../policy/path-pattern.js';
import type { SharedField } from '../../policy/shared-fields.js';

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
  fitting(difference: Difference): Fit[] {
    const { path, step } = difference.at;
    return this.#rows.flatMap((row): Fit | [] => {
      const pattern = row.paths.find((one) => leadsTo(row, one, path) && isTheChange(row, one, difference));
      if (!pattern) return [];
      const referrers = this.#referrers(row);
      // A controller adds only the items that its custom resources name.
      const namesItem = ({ spec }: JsonObject): boolean => containsString(spec, nameOf(step));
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
    const marks = optOutMarks(this.live).map(({ section, key }) => ['f:metadata', `f:${section}`, `f:${key}`]);
    if (!this.live || marks.length === 0) return undefined;
    const fits = this.fitting(difference);
    return writersOf(this.live).find(
      ({ manager, fields }) =>
        marks.some((keys) => fields.has(keys)) && fits.some((fit) => fit.allows(manager, 'manual')),
    )?.manager;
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
        ? this.siblings(row.namedBy).filter(({ spec }) => containsString(spec, refOf(this.declared).name))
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
