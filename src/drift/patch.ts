import type { FieldPath } from '../manifest/field-path.js';
import { declaredPositions, formatPointer, getAt, livePositions } from '../manifest/field-path.js';
import { type Json, type JsonObject, stringAt } from '../manifest/json.js';
import type { Difference } from './compare.js';

export interface Operation {
  readonly op: 'test' | 'add' | 'remove' | 'replace';
  readonly path: string;
  readonly value?: Json;
}

interface PatchStep {
  readonly path: FieldPath;
  readonly op: Operation['op'];
}

function declaredPointer(path: FieldPath): string {
  return formatPointer(declaredPositions(path));
}

function stepFor(difference: Difference): PatchStep {
  const { path } = difference.at;
  if (difference.type === 'added') return { op: 'add', path: path.slice(0, difference.declaredDepth + 1) };
  return { op: difference.type === 'removed' ? 'remove' : 'replace', path };
}

/** A JSON Patch that makes `differences` in the manifest. `wanted` is the object that they were found in. */
export function patchFor(differences: readonly Difference[], wanted: JsonObject): Operation[] {
  // A reordered list is replaced whole, and with it all that is in it.
  const replaced = new Set(differences.filter((one) => stepFor(one).op === 'replace').map(({ at }) => at));
  const outermost = differences.filter(({ at }) => !at.ancestors.some((around) => replaced.has(around)));
  const steps = [
    ...new Map(outermost.map(stepFor).map((step) => [`${step.op} ${declaredPointer(step.path)}`, step])).values(),
  ];
  const rank = ({ path, op }: PatchStep): [number, number, number] => {
    const last = path.at(-1);
    if (typeof last !== 'object' || op === 'replace') return [Number.NEGATIVE_INFINITY, 0, 0];
    // Indexes hold only until a list changes length: inner lists first, removals from the end, then additions in order.
    return op === 'remove' ? [-path.length, 0, -(last.declaredIndex ?? 0)] : [-path.length, 1, last.index];
  };
  const ordered = steps.toSorted(
    (a, b) =>
      rank(a)
        .map((value, i) => value - (rank(b)[i] ?? 0))
        .find((order) => order) ?? 0,
  );
  // If a later chart moves an item, the patch fails rather than changing its neighbour.
  const guards = new Map(
    steps.flatMap(({ path }) =>
      path.flatMap((step, i): [string, Json][] => {
        const name =
          typeof step === 'object' && step.declaredIndex !== undefined && step.key?.name !== undefined
            ? stringAt(step.item, 'name')
            : undefined;
        return name === undefined ? [] : [[`${declaredPointer(path.slice(0, i + 1))}/name`, name]];
      }),
    ),
  );
  return [
    ...[...guards].map(([path, value]): Operation => ({ op: 'test', path, value })),
    ...ordered.map(
      ({ op, path }): Operation => ({
        op,
        path: declaredPointer(path),
        value: op === 'remove' ? undefined : getAt(wanted, livePositions(path)),
      }),
    ),
  ];
}
