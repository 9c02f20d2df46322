import { ConflictError, KeelsonError, messageOf } from '../common/errors.js';
import { declaredPositions, type FieldPath, formatPointer, getAt, livePositions } from '../common/field-path.js';
import { dig, field, type Json, type JsonObject, objectAt, setField, stringAt } from '../common/json.js';
import { describeRef, groupKind, objectKey, refOf } from '../common/object.js';
import { compare, type Difference, isServerDefault } from '../drift/compare.js';
import { type Finding, isDrift } from '../drift/finding.js';
import { buildTarget } from '../drift/target.js';
import { parseManifest } from '../helm/manifest.js';
import { isHeld } from '../helm/revision-ref.js';
import { ReleaseContext } from '../release/context.js';
import { confirmDrift } from '../release/inspect/dry-run.js';
import { inspectAndRemember } from '../release/inspect/inspect.js';
import { type Compared, hasDrift, type Inspection } from '../release/inspect/inspection.js';
import type { DeclaredObject, Release } from '../release/release.js';
import { applyChoices } from '../write/choose.js';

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

/** Every object as it would be judged if nothing were paused: a change worth keeping is usually under a pause. */
export async function inspectUnpaused({ cluster, release, state, options }: ReleaseContext): Promise<Inspection[]> {
  if (isHeld(release.stored.head))
    throw new ConflictError(`The release is ${release.stored.head.status}. Try again once Helm has finished.`);
  const [problem] = release.problems;
  if (problem && !options.choices?.only?.length)
    throw new KeelsonError(`${problem} Until then, name the objects to keep with --only.`);
  const context = new ReleaseContext(cluster, release, {
    ...options,
    state: state && { ...state, pauses: [] },
    policies: options.policies.map((policy) => ({ ...policy, suspended: false, windows: [] })),
  });
  const all = await Promise.all(
    release.objects.map(async (object) => confirmDrift(context, await inspectAndRemember(context, object))),
  );
  const narrowed = await applyChoices([{ context, inspections: all }], options.choices ?? {});
  const matters = ({ state, object }: Inspection): boolean =>
    state !== 'error' || (context.chosen?.has(object.key) ?? true);
  const inspections = narrowed.flatMap((one) => one.inspections).filter(matters);
  const failed = inspections.find((inspection) => inspection.state === 'error');
  if (failed)
    throw new KeelsonError(`${describeRef(failed.object.ref)} could not be checked: ${messageOf(failed.error)}`);
  return inspections;
}

export interface Patches {
  readonly operations: readonly Operation[];
  /** Labels and annotations, to be merged: Helm adds its own after rendering, so the manifest may lack their parents. */
  readonly metadata: JsonObject;
}

/** The patches that would put `kept`, and nothing else about the live object, into the manifest. */
export async function patchesFor(
  { cluster }: ReleaseContext,
  { declaration: { body }, live, findings }: Compared,
  kept: readonly Finding[],
): Promise<Patches> {
  const metadata: Record<string, JsonObject> = {};
  for (const { at } of kept) {
    const [top, section, key] = at.path;
    if (top !== 'metadata' || typeof section !== 'string' || typeof key !== 'string') continue;
    metadata[section] ??= {};
    setField(metadata[section], key, field(dig(live, 'metadata', section), key) ?? null);
  }
  const inBody = new Set(kept.filter(({ at }) => at.path[0] !== 'metadata'));
  const undone = findings.filter((finding) => !inBody.has(finding));
  const wanted = buildTarget(live, findings, undone, false);
  const differences = compare(body, wanted, await cluster.schemaOf(refOf(body)), () => false).filter(
    (one) => one.at.path[0] !== 'metadata' && !isServerDefault(one),
  );
  return { operations: patchFor(differences, wanted), metadata };
}

type Objects = Map<string, JsonObject>;

function declaredBody(inspection: Inspection): JsonObject {
  const { declarations } = inspection.object;
  return (inspection.state === 'compared' ? inspection.declaration : (declarations.at(-1) ?? declarations[0])).body;
}

/** The release's objects as declared, and as they would be if they declared their drift and no other difference. */
export function declaredAndWanted(inspections: readonly Inspection[]): { declared: Objects; wanted: Objects } {
  const declared = new Map(inspections.map((inspection) => [inspection.object.key, declaredBody(inspection)]));
  const wanted = new Map(declared);
  for (const inspection of inspections.filter(hasDrift)) {
    const { key } = inspection.object;
    if (inspection.state !== 'compared') wanted.delete(key);
    else {
      const { live, findings } = inspection;
      const others = findings.filter((finding) => !isDrift(finding));
      wanted.set(key, buildTarget(live, findings, others, false));
    }
  }
  return { declared, wanted };
}

/** The objects of another manifest for this release, keyed and placed like its own; undefined if it cannot be read. */
export function objectsOf(manifest: string, { name, head, objects: own }: Release): Objects | undefined {
  const { objects, problems } = parseManifest(manifest, name, head.targetNamespace);
  if (problems.length > 0) return undefined;
  const isGlobal = ({ ref }: DeclaredObject): boolean => ref.namespace === undefined;
  const globalKinds = new Set(own.filter(isGlobal).map(({ ref }) => groupKind(ref)));
  return new Map(
    objects.map((object) => {
      const ref = refOf(object);
      const namespace = globalKinds.has(groupKind(ref)) ? undefined : (ref.namespace ?? head.targetNamespace);
      return [
        objectKey({ ...ref, namespace }),
        { ...object, metadata: { ...objectAt(object, 'metadata'), namespace } },
      ];
    }),
  );
}
