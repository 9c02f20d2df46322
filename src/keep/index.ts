import { describePath } from '../common/field-path.js';
import { entriesOf, type JsonObject, stringifyJson } from '../common/json.js';
import { describeRef, groupOf, isSecret, type ObjectRef } from '../common/object.js';
import { blockYaml } from '../common/yaml/writer.js';
import { isDrift } from '../drift/finding.js';
import type { ReleaseId } from '../helm/revision-ref.js';
import { patternFor } from '../policy/path-pattern.js';
import type { ReleaseContext } from '../release/context.js';
import { changeOf, hasDrift, type Inspection } from '../release/inspect/inspection.js';
import { redactorFor } from '../report/masking/redactor-for.js';
import { plain } from '../report/plain-text.js';
import { inspectUnpaused, type Operation, type Patches, patchesFor } from './manual-changes.js';

export interface Kept {
  /** YAML; empty if there is nothing to keep. */
  readonly text: string;
  /** Changes that `text` leaves out, each with the reason. */
  readonly omitted: readonly string[];
}

/** Prints a release's drift as a DriftPolicy that ignores it, or as a post-renderer patch that declares it. */
export async function keep(context: ReleaseContext, as: 'ignore' | 'patch'): Promise<Kept> {
  const drifted = (await inspectUnpaused(context)).filter(hasDrift);
  return as === 'ignore' ? keepAsIgnore(context, drifted) : keepAsPatch(context, drifted);
}

function keepAsIgnore({ release }: ReleaseContext, drifted: readonly Inspection[]): Kept {
  const omitted: string[] = [];
  const objects = drifted.flatMap((inspection) => {
    const { ref } = inspection.object;
    if (inspection.state !== 'compared') return { ref, paths: [''] };
    const paths = inspection.findings.filter(isDrift).flatMap(({ at, type }) => {
      const pattern = patternFor(at.path, type === 'reordered');
      if (pattern === undefined)
        omitted.push(`No ignore rule can name ${describePath(at.path)} of ${describeRef(ref)} alone. Use --as patch.`);
      return pattern ?? [];
    });
    return paths.length > 0 ? { ref, paths } : [];
  });
  return { text: objects.length > 0 ? ignorePolicy(release, objects) : '', omitted };
}

async function keepAsPatch(context: ReleaseContext, drifted: readonly Inspection[]): Promise<Kept> {
  const redactor = await redactorFor(context, await context.store.records());
  redactor.learnFromInspections(drifted);
  const omitted: string[] = [];
  const objects: PatchedObject[] = [];
  for (const inspection of drifted) {
    const { ref } = inspection.object;
    const hasNamesake = context.release.objects.some(
      ({ ref: other }) => other !== ref && other.kind === ref.kind && other.name === ref.name,
    );
    const namespace = hasNamesake && ref.namespace !== context.release.head.targetNamespace ? ref.namespace : undefined;
    if (inspection.state !== 'compared') {
      objects.push({ ref, namespace });
      continue;
    }
    const omit = (what: string): void =>
      void omitted.push(
        `${what} holds a Secret value, a credential or a masked value, which is never printed. Put it into the chart's values through a Secret, or use --as ignore.`,
      );
    const kept = inspection.findings.filter(isDrift).filter((finding) => {
      const change = changeOf(finding);
      const printable =
        !(isSecret(ref) && finding.at.path[0] === 'data') &&
        stringifyJson([redactor.change(ref, change, finding.at.path).actual]) === stringifyJson([change.actual]);
      if (!printable) omit(`${redactor.name(change.field)} of ${describeRef(ref)}`);
      return printable;
    });
    const patches = await patchesFor(context, inspection, kept);
    // A list that is replaced whole brings its unchanged values along.
    const isHidden = ({ op, path, value }: Operation): boolean => op !== 'test' && redactor.hidesAt(ref, path, value);
    if (patches.operations.some(isHidden)) omit(`The patch for ${describeRef(ref)}`);
    else if (kept.length > 0) objects.push({ ref, namespace, patches });
  }
  return { text: objects.length > 0 ? postRenderers(objects) : '', omitted };
}

/** Flux and kustomize read these as regular expressions. */
function targetOf({ apiVersion, kind, name }: ObjectRef, namespace: string | undefined): JsonObject {
  const literal = (text: string): string => text.replace(/[.*+?^${}()|[\]\\]/g, '\\$&');
  return { group: literal(groupOf(apiVersion)) || undefined, kind, name: literal(name), namespace };
}

function ignorePolicy(
  { namespace, name }: ReleaseId,
  objects: readonly { ref: ObjectRef; paths: readonly string[] }[],
): string {
  const ignore = objects.map(({ ref, paths }) => ({
    paths: [...new Set(paths)],
    target: targetOf(ref, ref.namespace),
  }));
  return blockYaml({
    apiVersion: 'keelson.dev/v1alpha1',
    kind: 'DriftPolicy',
    metadata: { name: `keep-${namespace}-${name}` },
    spec: { releases: [`${namespace}/${name}`], ignore },
  });
}

interface PatchedObject {
  readonly ref: ObjectRef;
  /** Only where the chart itself names a namespace that tells the object from a namesake. */
  readonly namespace?: string;
  /** Absent for an object that has been deleted. */
  readonly patches?: Patches;
}

function postRenderers(objects: readonly PatchedObject[]): string {
  const line = (value: unknown): string => plain(stringifyJson(value));
  const patches = objects.flatMap(({ ref, namespace, patches: changes }) => {
    const { apiVersion, kind, name } = ref;
    const texts = changes
      ? [
          changes.operations.length > 0 &&
            `[\n${changes.operations.map((operation) => `  ${line(operation)}`).join(',\n')}\n]\n`,
          entriesOf(changes.metadata).length > 0 &&
            blockYaml({ apiVersion, kind, metadata: { name, ...changes.metadata } }),
        ]
      : [blockYaml({ $patch: 'delete', apiVersion, kind, metadata: { name } })];
    return texts.filter(Boolean).map((patch) => ({ target: targetOf(ref, namespace), patch }));
  });
  return blockYaml({ postRenderers: [{ kustomize: { patches } }] });
}
