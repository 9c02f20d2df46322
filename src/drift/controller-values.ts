import { declaredPositions, describePath, type FieldPath, setAt } from '../manifest/field-path.js';
import { equal, type Json, type JsonObject } from '../manifest/json.js';
import { type Finding, isDrift, isShared } from './finding.js';
import { KEELSON_MANAGER } from './managers.js';

/** The value that a controller wants in a field that it shares with the chart. */
export interface ControllerValue {
  readonly manager: string;
  readonly value: Json;
}

/** A value with its place in the manifest's object: keys, and positions in its lists. */
export interface PlacedValue {
  readonly path: FieldPath<number>;
  readonly value: Json;
}

/** By the field's name in reports. */
export type ControllerValues = ReadonlyMap<string, ControllerValue & PlacedValue>;

/** What controllers have set, by these findings. An `earlier` value stays known while a person's change covers it. */
export function controllerValuesIn(
  findings: readonly Finding[],
  earlier: ControllerValues | undefined,
): ControllerValues {
  const values = new Map<string, ControllerValue & PlacedValue>();
  for (const finding of findings) {
    const { at, by: manager, actual: value, verdict } = finding;
    const isCovered = isDrift(finding) || (verdict.kind === 'exempt' && verdict.cause === 'paused');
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

/** Has a heal restore the controller's value in place of the chart's. Once the field holds it again, it is no drift. */
export function withControllerValue(finding: Finding, { manager, value }: ControllerValue): Finding {
  if (!equal(finding.actual, value)) return isDrift(finding) ? { ...finding, expected: value } : finding;
  if (!isDrift(finding) && finding.by !== KEELSON_MANAGER) return finding;
  return {
    ...finding,
    by: manager,
    verdict: { kind: 'exempt', cause: 'shared', reason: `the value that ${manager} sets` },
  };
}

/** The declared object with these values in it. */
export function withValues(declared: JsonObject, values: readonly PlacedValue[]): JsonObject {
  return values.reduce((object, { path, value }) => setAt(object, path, value), declared);
}
