import type { PostRendering } from '../../helm/post-rendering.js';
import { stringifyJson } from '../../manifest/json-text.js';
import type { HelmReleaseSpec } from './helm-release-schema.js';

/** One kustomization for each post-renderer. The older patch forms go where kustomize would run them. */
export function kustomizationsOf(spec: Pick<HelmReleaseSpec, 'postRenderers'>): PostRendering['kustomizations'] {
  return (spec.postRenderers ?? []).flatMap(({ kustomize = {} }) => {
    const { patches: inline = [], patchesStrategicMerge = [], patchesJson6902 = [], images = [] } = kustomize;
    const patches = [
      ...patchesStrategicMerge.map((patch) => ({ patch: stringifyJson(patch) })),
      ...inline,
      ...patchesJson6902.map(({ patch, target }) => ({ patch: stringifyJson(patch), target })),
    ];
    return patches.length + images.length > 0 ? [{ patches, images }] : [];
  });
}
