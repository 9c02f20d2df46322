import type { ApiKind } from '../../kube/resource.js';
import { dig, type JsonObject, stringAt } from '../../manifest/json.js';
import { refOf, uidOf } from '../../manifest/object.js';
import type { Destination, Owner } from '../owner.js';
import { pickFields, rulesToKeep, withSpec } from '../settings.js';
import { policyOfHelmRelease } from './drift-settings.js';
import { FLUX_GROUP, originOf, releaseOf } from './release-identity.js';

export const HELM_RELEASES: ApiKind = {
  group: FLUX_GROUP,
  kind: 'HelmRelease',
  versions: ['v2', 'v2beta2', 'v2beta1'],
};

export function withSettingsOnly(helmRelease: JsonObject): JsonObject {
  return withSpec(helmRelease, {
    ...pickFields(helmRelease.spec, {
      releaseName: true,
      targetNamespace: true,
      storageNamespace: true,
      suspend: true,
      serviceAccountName: true,
      kubeConfig: { secretRef: { name: true, key: true }, configMapRef: { name: true } },
    }),
    driftDetection: rulesToKeep(dig(helmRelease, 'spec', 'driftDetection')),
  });
}

export function destinationOf(helmRelease: JsonObject): Destination {
  const kubeConfig = dig(helmRelease, 'spec', 'kubeConfig');
  if (!kubeConfig) return { kind: 'local' };
  const [name, key] = [stringAt(kubeConfig, 'secretRef', 'name'), stringAt(kubeConfig, 'secretRef', 'key')];
  const configMap = stringAt(kubeConfig, 'configMapRef', 'name');
  const namespace = refOf(helmRelease).namespace ?? '';
  if (name && !configMap)
    return { kind: 'remote', secret: { namespace, name, keys: key ? [key] : ['value', 'value.yaml'] } };
  if (configMap && !name)
    return { kind: 'remote', secret: { namespace, name: configMap, keys: [], inConfigMap: true } };
  return { kind: 'unknown', reason: 'spec.kubeConfig needs either secretRef or configMapRef. Give exactly one.' };
}

export function fluxOwner(helmRelease: JsonObject): Owner {
  const ref = { ...refOf(helmRelease), uid: uidOf(helmRelease) };
  return {
    ref,
    release: releaseOf(helmRelease),
    destination: destinationOf(helmRelease),
    policy: policyOfHelmRelease(helmRelease).policy,
    // Otherwise anyone could write a HelmRelease that takes charge of another team's release.
    needsMark: true,
    needsTrust: false,
    hasMarked(release) {
      const origin = originOf(release);
      return origin?.name === ref.name && origin.namespace === ref.namespace;
    },
  };
}
