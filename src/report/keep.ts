import type { Patches } from '../engine/incident/keep.js';
import type { ReleaseId } from '../helm/revision-ref.js';
import { entriesOf, type JsonObject } from '../manifest/json.js';
import { stringifyJson } from '../manifest/json-text.js';
import { groupOf, type ObjectRef } from '../manifest/object.js';
import { plain } from './plain-text.js';
import { asYaml } from './yaml.js';

/** Flux and kustomize read these as regular expressions. */
function targetOf({ apiVersion, kind, name }: ObjectRef, namespace: string | undefined): JsonObject {
  const literal = (text: string): string => text.replace(/[.*+?^${}()|[\]\\]/g, '\\$&');
  return { group: literal(groupOf(apiVersion)) || undefined, kind, name: literal(name), namespace };
}

export function ignorePolicy(
  { namespace, name }: ReleaseId,
  objects: readonly { ref: ObjectRef; paths: readonly string[] }[],
): string {
  const ignore = objects.map(({ ref, paths }) => ({
    paths: [...new Set(paths)],
    target: targetOf(ref, ref.namespace),
  }));
  return asYaml({
    apiVersion: 'keelson.dev/v1alpha1',
    kind: 'DriftPolicy',
    metadata: { name: `keep-${namespace}-${name}` },
    spec: { releases: [`${namespace}/${name}`], ignore },
  });
}

export interface PatchedObject {
  readonly ref: ObjectRef;
  /** Only where the chart itself names a namespace that tells the object from a namesake. */
  readonly namespace?: string;
  /** Absent for an object that has been deleted. */
  readonly patches?: Patches;
}

export function postRenderers(objects: readonly PatchedObject[]): string {
  const line = (value: unknown): string => plain(stringifyJson(value));
  const patches = objects.flatMap(({ ref, namespace, patches: changes }) => {
    const { apiVersion, kind, name } = ref;
    const texts = changes
      ? [
          changes.operations.length > 0 &&
            `[\n${changes.operations.map((operation) => `  ${line(operation)}`).join(',\n')}\n]\n`,
          entriesOf(changes.metadata).length > 0 &&
            asYaml({ apiVersion, kind, metadata: { name, ...changes.metadata } }),
        ]
      : [asYaml({ $patch: 'delete', apiVersion, kind, metadata: { name } })];
    return texts.filter(Boolean).map((patch) => ({ target: targetOf(ref, namespace), patch }));
  });
  return asYaml({ postRenderers: [{ kustomize: { patches } }] });
}
