import { entriesOf, isObject, type JsonObject, listAt, objectAt } from '../manifest/json.js';
import { parseYaml } from '../manifest/yaml.js';
import { writeYaml } from '../manifest/yaml-writer.js';
import { KeelsonError, messageOf } from '../util/errors.js';
import { type KustomizeOptions, kustomize } from './kustomize.js';
import { isList, unwrap } from './lists.js';
import { isHook } from './manifest.js';
import type { PostRendering } from './post-rendering.js';
import { unmatchedIn } from './unmatched.js';

/** The manifests are read as Helm reads them and written without ambiguity, so no tool on the way changes a value. */
export async function postRender(
  manifests: string,
  rendering: PostRendering,
  options: KustomizeOptions,
): Promise<{ manifests: string; warnings: string[] }> {
  const all = parseYaml(manifests)
    .filter(isObject)
    .filter((object) => entriesOf(object).length > 0);
  const hooks = rendering.hooks ? all.filter(isHook) : [];
  const rest = rendering.hooks ? all.filter((object) => !isHook(object)) : all;
  // Apart, a hook may have the name of another object, which kustomize refuses within one run.
  let groups = rendering.hooks === 'apart' && hooks.length > 0 ? [hooks, rest] : [rest];
  const warnings: string[] = [];
  for (const [i, kustomization] of rendering.kustomizations.entries()) {
    const label = `post-renderer ${i + 1}`;
    const before = groups.map((group) => group.flatMap(unwrap));
    groups = await Promise.all(before.map((group) => kustomize(group, kustomization, options))).catch(
      (error: unknown) => {
        throw new KeelsonError(`Cannot apply ${label}: ${messageOf(error)}`);
      },
    );
    warnings.push(...unmatchedIn(kustomization, [...before, ...groups].flat(), label));
  }
  const objects = [
    ...groups.flat().map((object) => stamp(object, rendering)),
    ...(rendering.hooks === 'untouched' ? hooks : []),
  ];
  // Helm takes no output for a failure.
  return { manifests: writeYaml(objects) || '# No objects.\n', warnings };
}

function stamp(object: JsonObject, rendering: PostRendering): JsonObject {
  if (isList(object))
    return {
      ...object,
      items: listAt(object, 'items').map((item) => (isObject(item) ? stamp(item, rendering) : item)),
    };
  const metadata = { ...objectAt(object, 'metadata') };
  for (const key of ['labels', 'annotations'] as const) {
    if (Object.keys(rendering[key]).length > 0) metadata[key] = { ...objectAt(metadata, key), ...rendering[key] };
  }
  return { ...object, metadata };
}
