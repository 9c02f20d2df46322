// Prints a release's drift as a post-renderer patch that declares it, or as a DriftPolicy that ignores it.

import { declaredPointer, describePath, type FieldPath, getAt, livePositions } from '../common/field-path.js';
import { dig, entriesOf, field, type Json, type JsonObject, setField, stringAt } from '../common/json.js';
import { stringifyJson } from '../common/json-text.js';
import { describeRef, groupOf, isSecret, type ObjectRef, refOf } from '../common/object.js';
import { blockYaml } from '../common/yaml/writer.js';
import { compare, type Difference, isServerDefault } from '../drift/compare.js';
import { type Finding, isDrift } from '../drift/finding.js';
import { buildTarget } from '../drift/target.js';
import { patternFor } from '../policy/path-pattern.js';
import type { ReleaseContext } from '../release/context.js';
import { type Compared, changeOf, hasDrift } from '../release/inspect/inspection.js';
import { redactorFor } from '../report/masking/redactor-for.js';
import { plain } from '../report/plain-text.js';
import { inspectUnpaused, type Kept } from './manual-changes.js';

export interface Operation {
  readonly op: 'test' | 'add' | 'remove' | 'replace';
  readonly path: string;
  readonly value?: Json;
}

interface PatchStep {
  readonly path: FieldPath;
  readonly op: Operation['op'];
}

/** Returns the `postRenderers` of a Flux HelmRelease that put the drift into the manifest. */
export async function keepAsPatch(context: ReleaseContext): Promise<Kept> {
  const drifted = (await inspectUnpaused(context)).filter(hasDrift);
  const redactor = await redactorFor(context, await context.store.records());
  redactor.learnFromInspections(drifted);
  const omitted: string[] = [];
  const omit = (what: string): void =>
    void omitted.push(
      `${what} holds a Secret value, a credential or a masked value, which is never printed. Put it into the chart's values through a Secret, or use --as ignore.`,
    );
  const patches: JsonObject[] = [];
  for (const inspection of drifted) {
    const { ref } = inspection.object;
    const { apiVersion, kind, name } = ref;
    // A target needs a namespace only where the chart itself sets one, on one of two objects with the same name.
    const hasNamesake = context.release.objects.some(
      ({ ref: other }) => other !== ref && other.kind === kind && other.name === name,
    );
    const namespace = hasNamesake && ref.namespace !== context.release.head.targetNamespace ? ref.namespace : undefined;
    const add = (patch: string): void => void patches.push({ target: targetOf(ref, namespace), patch });
    if (inspection.state !== 'compared') {
      add(blockYaml({ $patch: 'delete', apiVersion, kind, metadata: { name } }));
      continue;
    }
    const kept = inspection.findings.filter(isDrift).filter((finding) => {
      const change = changeOf(finding);
      const printable =
        !(isSecret(ref) && finding.at.path[0] === 'data') &&
        stringifyJson([redactor.change(ref, change, finding.at.path).actual]) === stringifyJson([change.actual]);
      if (!printable) omit(`${redactor.name(change.field)} of ${describeRef(ref)}`);
      return printable;
    });
    const { operations, metadata } = await patchesFor(context, inspection, kept);
    // A list that is replaced whole brings its unchanged values along.
    if (operations.some(({ op, path, value }) => op !== 'test' && redactor.hidesAt(ref, path, value)))
      omit(`The patch for ${describeRef(ref)}`);
    else if (kept.length > 0) {
      const lines = operations.map((operation) => `  ${plain(stringifyJson(operation))}`);
      if (lines.length > 0) add(`[\n${lines.join(',\n')}\n]\n`);
      if (entriesOf(metadata).length > 0) add(blockYaml({ apiVersion, kind, metadata: { name, ...metadata } }));
    }
  }
  return { text: patches.length > 0 ? blockYaml({ postRenderers: [{ kustomize: { patches } }] }) : '', omitted };
}

/** Returns a DriftPolicy with an ignore rule for each drifted object. */
export async function keepAsIgnore(context: ReleaseContext): Promise<Kept> {
  const { namespace, name } = context.release;
  const omitted: string[] = [];
  const ignore = (await inspectUnpaused(context)).filter(hasDrift).flatMap((inspection) => {
    const { ref } = inspection.object;
    const target = targetOf(ref, ref.namespace);
    if (inspection.state !== 'compared') return { paths: [''], target };
    const paths = inspection.findings.filter(isDrift).flatMap(({ at, type }) => {
      const pattern = patternFor(at.path, type === 'reordered');
      if (pattern === undefined)
        omitted.push(`No ignore rule can name ${describePath(at.path)} of ${describeRef(ref)} alone. Use --as patch.`);
      return pattern ?? [];
    });
    return paths.length > 0 ? { paths: [...new Set(paths)], target } : [];
  });
  const policy = {
    apiVersion: 'keelson.dev/v1alpha1',
    kind: 'DriftPolicy',
    metadata: { name: `keep-${namespace}-${name}` },
    spec: { releases: [`${namespace}/${name}`], ignore },
  };
  return { text: ignore.length > 0 ? blockYaml(policy) : '', omitted };
}

/** Selects one object. Flux and kustomize read the group and the name as regular expressions. */
function targetOf({ apiVersion, kind, name }: ObjectRef, namespace: string | undefined): JsonObject {
  const literal = (text: string): string => text.replace(/[.*+?^${}()|[\]\\]/g, '\\$&');
  return { group: literal(groupOf(apiVersion)) || undefined, kind, name: literal(name), namespace };
}

/** Returns a JSON Patch that makes `differences` in the manifest. `wanted` is the object that they were found in. */
export function patchFor(differences: readonly Difference[], wanted: JsonObject): Operation[] {
  // A reordered list is replaced whole, and with it all that is in it.
  const replaced = new Set(differences.filter((one) => stepFor(one).op === 'replace').map(({ at }) => at));
  const outermost = differences.filter(({ at }) => !at.ancestors.some((parent) => replaced.has(parent)));
  const steps = [
    ...new Map(outermost.map(stepFor).map((step) => [`${step.op} ${declaredPointer(step.path)}`, step])).values(),
  ];
  const rank = ({ path, op }: PatchStep): [number, number, number] => {
    const last = path.at(-1);
    if (typeof last !== 'object' || op === 'replace') return [Number.NEGATIVE_INFINITY, 0, 0];
    // Indexes hold only until a list changes length: inner lists first, removals from the end, then additions in order.
    return op === 'remove' ? [-path.length, 0, -(last.declaredIndex ?? 0)] : [-path.length, 1, last.index];
  };
  const ordered = steps.toSorted((a, b) => {
    const [one, other] = [rank(a), rank(b)];
    return one[0] - other[0] || one[1] - other[1] || one[2] - other[2];
  });
  // If a later chart moves an item, the patch fails rather than changing its neighbour.
  const guards = new Map<string, string>();
  for (const { path } of steps)
    for (const [i, step] of path.entries()) {
      if (typeof step === 'string' || step.declaredIndex === undefined || step.key?.name === undefined) continue;
      const name = stringAt(step.item, 'name');
      if (name !== undefined) guards.set(`${declaredPointer(path.slice(0, i + 1))}/name`, name);
    }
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

function stepFor(difference: Difference): PatchStep {
  const { path } = difference.at;
  if (difference.type === 'added') return { op: 'add', path: path.slice(0, difference.declaredDepth + 1) };
  return { op: difference.type === 'removed' ? 'remove' : 'replace', path };
}

/**
 * Returns the patches that put `kept`, and nothing else about the live object, into the manifest. Labels and annotations
 * are merged instead of patched, since Helm adds its own after rendering and the manifest may lack their parents.
 */
async function patchesFor(
  { cluster }: ReleaseContext,
  { declaration: { body }, live, findings }: Compared,
  kept: readonly Finding[],
): Promise<{ operations: Operation[]; metadata: JsonObject }> {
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
