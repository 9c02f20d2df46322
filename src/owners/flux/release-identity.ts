import { createHash } from 'node:crypto';
import type { Release } from '../../engine/release/release.js';
import type { ReleaseId } from '../../helm/revision-ref.js';
import { type JsonObject, stringAt } from '../../manifest/json.js';
import { labelOf, refOf } from '../../manifest/object.js';

export const FLUX_GROUP = 'helm.toolkit.fluxcd.io';
export const ORIGIN_LABELS = { name: `${FLUX_GROUP}/name`, namespace: `${FLUX_GROUP}/namespace` } as const;

const MAX_RELEASE_NAME = 53;

/** The release that a HelmRelease stands for, by Flux's rules. */
export function releaseOf(helmRelease: JsonObject): ReleaseId & { readonly targetNamespace: string } {
  const { name, namespace = '' } = refOf(helmRelease);
  const spec = (key: string): string | undefined => stringAt(helmRelease, 'spec', key) || undefined;
  const target = spec('targetNamespace');
  return {
    name: shorten(spec('releaseName') ?? (target ? `${target}-${name}` : name)),
    namespace: spec('storageNamespace') ?? namespace,
    targetNamespace: target ?? namespace,
  };
}

function shorten(name: string): string {
  if (name.length <= MAX_RELEASE_NAME) return name;
  const hash = createHash('sha256').update(name).digest('hex').slice(0, 12);
  return `${name.slice(0, MAX_RELEASE_NAME - hash.length - 1)}-${hash}`;
}

type Origin = { namespace: string; name: string } | undefined;

/** A pass asks before each object, and a release without the labels has to be searched to its end. */
const origins = new WeakMap<Release, Origin>();

/** The HelmRelease that a release's objects are labelled with. */
export function originOf(release: Release): Origin {
  if (!origins.has(release)) origins.set(release, findOrigin(release));
  return origins.get(release);
}

function findOrigin({ objects }: Release): Origin {
  for (const { body } of objects.flatMap(({ declarations }) => declarations)) {
    const [name, namespace] = [labelOf(body, ORIGIN_LABELS.name), labelOf(body, ORIGIN_LABELS.namespace)];
    if (name && namespace) return { name, namespace };
  }
  return undefined;
}
