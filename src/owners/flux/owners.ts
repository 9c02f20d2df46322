import type { ApiKind } from '../../kube/resource.js';
import { dig, type JsonObject, stringAt } from '../../manifest/json.js';
import { refOf } from '../../manifest/object.js';
import type { Destination, Owner } from '../owner.js';
import { policyOfHelmRelease } from './drift-settings.js';
import { FLUX_GROUP, originOf, releaseOf } from './release-identity.js';

export const HELM_RELEASES: ApiKind = {
  group: FLUX_GROUP,
  kind: 'HelmRelease',
  versions: ['v2', 'v2beta2', 'v2beta1'],
};

export function destinationOf(helmRelease: JsonObject): Destination {
  const kubeConfig = dig(helmRelease, 'spec', 'kubeConfig');
  if (!kubeConfig) return { kind: 'local' };
  const [name, key] = [stringAt(kubeConfig, 'secretRef', 'name'), stringAt(kubeConfig, 'secretRef', 'key')];
  if (!name)
    return {
      kind: 'unknown',
      reason: 'spec.kubeConfig.configMapRef (workload identity) is not supported. Use spec.kubeConfig.secretRef.',
    };
  return {
    kind: 'remote',
    secret: { namespace: refOf(helmRelease).namespace ?? '', name, keys: key ? [key] : ['value', 'value.yaml'] },
  };
}

export function fluxOwner(helmRelease: JsonObject): Owner {
  const ref = { ...refOf(helmRelease), uid: stringAt(helmRelease, 'metadata', 'uid') };
  return {
    ref,
    release: releaseOf(helmRelease),
    destination: destinationOf(helmRelease),
    policy: policyOfHelmRelease(helmRelease).policy,
    // Otherwise anyone could write a HelmRelease that takes charge of another team's release.
    needsMark: true,
    hasMarked(release) {
      const origin = originOf(release);
      return origin?.name === ref.name && origin.namespace === ref.namespace;
    },
  };
}
