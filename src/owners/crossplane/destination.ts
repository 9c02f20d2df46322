import type { ApiKind } from '../../kube/resource.js';
import { dig, type JsonObject, stringAt } from '../../manifest/json.js';
import { describeRef, refOf } from '../../manifest/object.js';
import type { Destination, ObjectsOf } from '../owner.js';
import { PROVIDER_CONFIGS } from './kinds.js';

export interface ProviderConfigRef {
  readonly kind: ApiKind;
  readonly namespace?: string;
  readonly name: string;
}

export function providerConfigOf(release: JsonObject): ProviderConfigRef {
  const home = refOf(release).namespace;
  const name = stringAt(release, 'spec', 'providerConfigRef', 'name') ?? 'default';
  if (home === undefined) return { kind: PROVIDER_CONFIGS.legacy, name };
  return stringAt(release, 'spec', 'providerConfigRef', 'kind') === 'ProviderConfig'
    ? { kind: PROVIDER_CONFIGS.namespaced, namespace: home, name }
    : { kind: PROVIDER_CONFIGS.cluster, name };
}

/** The cluster that a Release's ProviderConfig leads to. */
export function destinationOf(release: JsonObject, objectsOf: ObjectsOf): Destination {
  const { kind, namespace, name } = providerConfigOf(release);
  const label = describeRef({ kind: kind.kind, namespace, name });
  const config = objectsOf(kind).find((object) => refOf(object).name === name && refOf(object).namespace === namespace);
  if (!config)
    return {
      kind: 'unknown',
      reason: `${label} does not exist. Create it, or name another in spec.providerConfigRef.`,
    };

  const source = stringAt(config, 'spec', 'credentials', 'source');
  if (dig(config, 'spec', 'identity'))
    return {
      kind: 'unknown',
      reason: `spec.identity of ${label} is not supported. Use a kubeconfig that holds its own credentials.`,
    };
  if (source === 'InjectedIdentity') return { kind: 'local' };
  const secret = (key: string): string => stringAt(config, 'spec', 'credentials', 'secretRef', key) ?? '';
  if (source !== 'Secret' || !secret('name')) {
    return {
      kind: 'unknown',
      reason: `spec.credentials.source ${source} of ${label} is not supported. Use InjectedIdentity, or Secret with a secretRef.`,
    };
  }
  // A namespaced ProviderConfig must not reach into another namespace's Secrets.
  return {
    kind: 'remote',
    secret: { namespace: namespace ?? secret('namespace'), name: secret('name'), keys: [secret('key')] },
  };
}
