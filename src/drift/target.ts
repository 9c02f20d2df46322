import { ensure, groupBy } from '../common/collections.js';
import { type FieldPath, startsWith } from '../common/field-path.js';
import { field, isObject, type Json, type JsonObject, setField, stringAt } from '../common/json.js';
import { type Difference, isServerDefault } from './compare.js';
import type { Finding } from './finding.js';
import type { Cursor } from './schema.js';
import { isKeptIfOmitted } from './server-defaults.js';

const HANDLERS = ['exec', 'httpGet', 'tcpSocket', 'grpc', 'sleep'];
const STRATEGY = ['type', 'rollingUpdate'];

/** Fields of a type that are alternatives, or follow one another. `all` stands for every field. */
const ALTERNATIVES: Record<string, readonly string[] | 'all'> = {
  Probe: HANDLERS,
  LifecycleHandler: HANDLERS,
  EnvVar: ['value', 'valueFrom'],
  EnvVarSource: 'all',
  Volume: 'all',
  IngressBackend: 'all',
  ServiceBackendPort: 'all',
  MetricTarget: 'all',
  PodDisruptionBudgetSpec: ['minAvailable', 'maxUnavailable'],
  DeploymentStrategy: STRATEGY,
  DaemonSetUpdateStrategy: STRATEGY,
  StatefulSetUpdateStrategy: STRATEGY,
  PodSpec: ['serviceAccountName', 'serviceAccount'],
};

interface Edit {
  readonly path: FieldPath;
  /** Absent to remove. */
  readonly value?: Json;
  /** For a list: the live indexes of its declared items, in the order that they should have. */
  readonly order?: readonly number[];
}

/** Returns the object that a heal writes: the live one with the `undone` findings corrected, and all else unchanged. */
export function buildTarget(
  live: JsonObject,
  findings: readonly Finding[],
  undone: readonly Finding[],
  dropDisplaced = true,
): JsonObject {
  const displacesUndone = displacesAny(undone);
  const leftovers = findings.filter(
    (finding) => dropDisplaced && finding.verdict.kind === 'server' && displacesUndone(finding),
  );
  const going = new Set([...undone, ...leftovers]);
  const staying = findings.filter((finding) => !going.has(finding) && !isServerDefault(finding));
  const occupied = new Set(staying.flatMap(({ at }) => [at, ...at.ancestors]));
  const edits = [...going].map((finding): Edit => {
    if (finding.type === 'reordered') return { path: finding.at.path, order: finding.liveIndexes };
    if (finding.type !== 'added' || finding.expected !== undefined)
      return { path: finding.at.path, value: finding.expected };
    if (isKeptIfOmitted(finding.at)) return { path: finding.at.path, value: finding.serverDefault };
    return { path: widestRemoval(finding.at, finding.declaredDepth, occupied) };
  });
  return editObject(live, edits, 0);
}

/** Returns a test of whether an addition displaces any of `drift`. It avoids trying every pair. */
export function displacesAny(drift: readonly Difference[]): (addition: Difference) => boolean {
  const contested = drift.filter(
    ({ at: { parent } }) => parent && (parent.step === 'ports' || ALTERNATIVES[parent.schema.typeName]),
  );
  const byParent = groupBy(contested, ({ at }) => at.parent);
  return (addition) =>
    byParent.size > 0 && addition.at.ancestors.some((at) => byParent.get(at)?.some((one) => displaces(addition, one)));
}

/** An addition displaces drift if it took the place of what a heal restores. The server would refuse both together. */
function displaces(addition: Difference, drift: Difference): boolean {
  const { parent, step, path } = drift.at;
  if (addition.type !== 'added' || !parent || step === undefined || !startsWith(addition.at.path, parent.path))
    return false;
  const other = addition.at.path[path.length - 1];
  if (other === undefined || other === step) return false;
  if (typeof step !== 'string' && typeof other !== 'string') {
    // A port is keyed by its number, so a renumbered port is a new item with the old name.
    const sameName = stringAt(other.item, 'name') === stringAt(step.item, 'name') && parent.step === 'ports';
    return drift.type === 'removed' && other.declaredIndex === undefined && sameName;
  }
  const alternatives = ALTERNATIVES[parent.schema.typeName] ?? [];
  return alternatives === 'all' || [step, other].every((one) => alternatives.some((name) => name === one));
}

/** An added probe leaves defaults behind, which would be invalid without it, so they go too. */
function widestRemoval(at: Cursor, declaredDepth: number, occupied: ReadonlySet<Cursor>): FieldPath {
  return (at.ancestors.findLast((ancestor) => ancestor.path.length > declaredDepth && !occupied.has(ancestor)) ?? at)
    .path;
}

function edit(value: Json | undefined, edits: readonly Edit[], depth: number): Json | undefined {
  const here = edits.find(({ path, order }) => path.length === depth && !order);
  if (here) return here.value;
  if (edits.length === 0) return value;
  if (edits.some(({ path }) => typeof path[depth] === 'string'))
    return editObject(isObject(value) ? value : {}, edits, depth);
  return editList(Array.isArray(value) ? value : [], edits, depth);
}

function editObject(object: JsonObject, edits: readonly Edit[], depth: number): JsonObject {
  const result = { ...object };
  for (const [name, inner] of groupBy(edits, ({ path }) => String(path[depth]))) {
    const value = edit(field(object, name), inner, depth + 1);
    if (value === undefined) delete result[name];
    else setField(result, name, value);
  }
  return result;
}

function editList(list: readonly Json[], edits: readonly Edit[], depth: number): Json[] {
  const editsAt = new Map<number, Edit[]>();
  const insertsAt = new Map<number, Edit[]>();
  for (const one of edits) {
    const step = one.path[depth];
    if (typeof step === 'object') ensure(step.present ? editsAt : insertsAt, step.index, () => []).push(one);
  }
  const inserted = (index: number): Json[] => (insertsAt.get(index) ?? []).map(({ value }) => value ?? null);

  // Declared items change places with one another; each takes along the restored items that follow it.
  const order = edits.find(({ path }) => path.length === depth)?.order ?? [];
  const slots = new Map(order.toSorted((a, b) => a - b).map((slot, rank) => [slot, order[rank] ?? slot]));
  return [
    ...inserted(0),
    ...list.flatMap((_, slot) => {
      const index = slots.get(slot) ?? slot;
      const item = edit(list[index], editsAt.get(index) ?? [], depth + 1);
      return [...(item === undefined ? [] : [item]), ...inserted(index + 1)];
    }),
  ];
}
