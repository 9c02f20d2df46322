import type { PostRendering } from '../../helm/post-renderer.js';
import type { JsonObject } from '../../manifest/json.js';
import { stringifyJson } from '../../manifest/json-text.js';
import { refOf } from '../../manifest/object.js';
import type { HelmReleaseSpec } from './helm-release-schema.js';
import { ORIGIN_LABELS } from './release-identity.js';

const HOOKS = { combined: undefined, nohooks: 'untouched', separate: 'apart' } as const;

export function postRenderingOf(helmRelease: JsonObject, spec: HelmReleaseSpec): PostRendering {
  const { name, namespace = '' } = refOf(helmRelease);
  return {
    kustomizations: kustomizationsOf(spec),
    hooks: HOOKS[spec.postRenderStrategy ?? 'combined'],
    labels: { ...spec.commonMetadata?.labels, [ORIGIN_LABELS.name]: name, [ORIGIN_LABELS.namespace]: namespace },
    annotations: spec.commonMetadata?.annotations ?? {},
  };
}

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
