import * as z from 'zod';
import { ensure, onFirstUse } from '../../common/collections.js';
import { messageOf } from '../../common/errors.js';
import { dig, isObject, type Json, type JsonObject, listAt, stringAt, stringsAt } from '../../common/json.js';
import { digestOf } from '../../common/json-text.js';
import { annotationOf, describeRef, refOf, uidOf } from '../../common/object.js';
import { parseDocument } from '../../common/yaml/reader.js';
import { isCrossplanesProvider } from '../../drift/managers.js';
import type { ReleaseId } from '../../helm/revision-ref.js';
import type { ApiKind, Target } from '../../kube/resource.js';
import { invalidPolicy, MODES, type ParsedPolicy, type Policy } from '../../policy/policy.js';
import { compileRules, ignoreRuleSchema } from '../../policy/rules.js';
import { validate } from '../../policy/validate.js';
import { type Destination, lengthProblem, type ObjectsOf, type Owner, type OwnerType, rulesToKeep } from './owner.js';

export const CLUSTER_GROUP = 'helm.crossplane.io';
export const NAMESPACED_GROUP = 'helm.m.crossplane.io';
export const EXTERNAL_NAME = 'crossplane.io/external-name';
const MODE = 'keelson.dev/mode';
const IGNORE = 'keelson.dev/ignore';
const DRIFT = 'keelson.dev/drift';
const PAUSED = 'crossplane.io/paused';
const ANNOTATIONS = ['metadata', 'annotations'];
const GROUPS = /^helm\.(m\.)?crossplane\.io$/i;

const kind = (group: string, name: string): ApiKind => ({ group, kind: name, versions: ['v1beta1'] });

export const RELEASES = [kind(CLUSTER_GROUP, 'Release'), kind(NAMESPACED_GROUP, 'Release')] as const;
export const PROVIDER_CONFIGS = {
  legacy: kind(CLUSTER_GROUP, 'ProviderConfig'),
  namespaced: kind(NAMESPACED_GROUP, 'ProviderConfig'),
  cluster: kind(NAMESPACED_GROUP, 'ClusterProviderConfig'),
} as const;

const annotationsSchema = onFirstUse(() =>
  z.object({
    [MODE]: z.enum(MODES).optional(),
    [IGNORE]: z.array(ignoreRuleSchema()).optional(),
  }),
);

/** The index is rebuilt whenever one object changes, and the rules of the others need not be parsed again. */
const policies = new WeakMap<JsonObject, Policy>();

export const crossplane: OwnerType = {
  name: 'crossplane',
  crdsHelp: 'add Release and ProviderConfig, for a cluster without provider-helm',
  kinds: RELEASES,
  plural: 'releases',
  configKinds: Object.values(PROVIDER_CONFIGS),
  fileKinds: [
    { kind: 'Release', group: GROUPS, policyOf: policyOfRelease, valuesAt: ['spec', 'forProvider', 'values'] },
    ...['ProviderConfig', 'ClusterProviderConfig'].map((kind) => ({ kind, group: GROUPS })),
  ],
  unreadKinds: ['ProviderConfigUsage'],
  settings: {
    annotations: { [EXTERNAL_NAME]: true, [PAUSED]: true, [DRIFT]: true, [MODE]: true, [IGNORE]: rulesToKeep },
    spec: {
      forProvider: { namespace: true, valuesFrom: secretRefsOnly, set: secretRefsOnly },
      providerConfigRef: { kind: true, name: true },
      managementPolicies: (list) => (Array.isArray(list) ? [...new Set(stringsAt(list))] : undefined),
      credentials: { source: true, secretRef: { namespace: true, name: true, key: true } },
      identity: true,
    },
  },
  releaseOf,
  ownerOf: crossplaneOwner,
  hasStored: ({ head: { ref } }) => isCrossplanesProvider(ref.storedBy),
};

/** Returns the ProviderConfig that a Release refers to. */
export function providerConfigOf(release: JsonObject): Target & { readonly kind: ApiKind } {
  const home = refOf(release).namespace;
  const name = stringAt(release, 'spec', 'providerConfigRef', 'name') ?? 'default';
  if (home === undefined) return { kind: PROVIDER_CONFIGS.legacy, name };
  return stringAt(release, 'spec', 'providerConfigRef', 'kind') === 'ProviderConfig'
    ? { kind: PROVIDER_CONFIGS.namespaced, namespace: home, name }
    : { kind: PROVIDER_CONFIGS.cluster, name };
}

/** Returns the cluster that a Release's ProviderConfig leads to. */
export function destinationOf(release: JsonObject, objectsOf: ObjectsOf): Destination {
  const { kind, namespace, name } = providerConfigOf(release);
  const label = describeRef({ kind: kind.kind, namespace, name });
  const config = objectsOf(kind).find((object) => refOf(object).name === name && refOf(object).namespace === namespace);
  const unknown = (reason: string): Destination => ({ kind: 'unknown', reason });
  if (!config) return unknown(`${label} does not exist. Create it, or name another in spec.providerConfigRef.`);

  const source = stringAt(config, 'spec', 'credentials', 'source');
  if (dig(config, 'spec', 'identity'))
    return unknown(`spec.identity of ${label} is not supported. Use a kubeconfig that holds its own credentials.`);
  if (source === 'InjectedIdentity') return { kind: 'local' };
  const secret = (key: string): string => stringAt(config, 'spec', 'credentials', 'secretRef', key) ?? '';
  if (source !== 'Secret' || !secret('name'))
    return unknown(
      `spec.credentials.source ${source} of ${label} is not supported. Use InjectedIdentity, or Secret with a secretRef.`,
    );
  // A namespaced ProviderConfig must not reach into another namespace's Secrets.
  return {
    kind: 'remote',
    secret: { namespace: namespace ?? secret('namespace'), name: secret('name'), keys: [secret('key')] },
  };
}

/** Returns the Helm release that a Release stands for, by provider-helm's rules. */
export function releaseOf(object: JsonObject): ReleaseId {
  const { name, namespace = '' } = refOf(object);
  return {
    name: annotationOf(object, EXTERNAL_NAME) || name,
    namespace: stringAt(object, 'spec', 'forProvider', 'namespace') || namespace,
  };
}

function managementPolicies(object: JsonObject): readonly string[] {
  return Array.isArray(dig(object, 'spec', 'managementPolicies'))
    ? stringsAt(object, 'spec', 'managementPolicies')
    : ['*'];
}

/** Checks whether the `managementPolicies` of a Release allow an action. */
export function allows(object: JsonObject, action: 'Create' | 'Update' | 'Delete'): boolean {
  return managementPolicies(object).some((policy) => policy === '*' || policy === action);
}

/** Checks whether Crossplane leaves a Release alone, by its annotation or because it has no management policies. */
export function isPaused(object: JsonObject): boolean {
  return annotationOf(object, PAUSED) === 'true' || managementPolicies(object).length === 0;
}

/** Keeps of `valuesFrom` or `set` only whether it refers to a Secret. */
function secretRefsOnly(list: Json | undefined): Json | undefined {
  const isSecretRef = (one: Json): boolean =>
    isObject(dig(one, 'secretKeyRef') ?? dig(one, 'valueFrom', 'secretKeyRef'));
  return listAt(list).some(isSecretRef) ? [{ secretKeyRef: {} }] : undefined;
}

function policyOfRelease(object: JsonObject): ParsedPolicy {
  const label = describeRef({ ...refOf(object), kind: 'Release' });
  const { name, namespace } = releaseOf(object);
  const optedOut = annotationOf(object, DRIFT) === 'disabled';
  const [mode, rules] = [optedOut ? 'off' : annotationOf(object, MODE), annotationOf(object, IGNORE)];
  const [suspended, mayUpdate] = [isPaused(object), allows(object, 'Update')];
  const hasSecretValues = ['valuesFrom', 'set'].some((key) => secretRefsOnly(dig(object, 'spec', 'forProvider', key)));
  const identity = {
    label,
    digest: digestOf({ label, mode, rules: rulesToKeep(rules), suspended, mayUpdate, hasSecretValues }),
    releases: [`${namespace || '*'}/${name}`],
    isFromOwner: true,
    hasSecretValues,
    suspended,
  };
  const tooLong = lengthProblem(rules, [...ANNOTATIONS, IGNORE]);
  if (tooLong) return invalidPolicy(identity, [tooLong]);
  try {
    const ignore = rules === undefined ? undefined : (parseDocument({ text: rules, line: 1 }, 'refuse') ?? undefined);
    const result = validate(annotationsSchema(), { [MODE]: mode, [IGNORE]: ignore }, ANNOTATIONS);
    if (!result.ok) return invalidPolicy(identity, result.problems);
    const wanted = result.value[MODE];
    const allowed = mayUpdate || wanted === 'off' ? wanted : 'warn';
    return { policy: { ...identity, mode: allowed, ignore: compileRules(result.value[IGNORE], label) }, problems: [] };
  } catch (error) {
    const message = `must be a YAML list of ignore rules (${messageOf(error)}).`;
    return invalidPolicy(identity, [{ path: [...ANNOTATIONS, IGNORE], message }]);
  }
}

function crossplaneOwner(object: JsonObject, objectsOf: ObjectsOf): Owner {
  const destination = destinationOf(object, objectsOf);
  const [ref, release] = [refOf(object), releaseOf(object)];
  const isAtHome = (ref.namespace ?? release.namespace) === release.namespace;
  // Without a usable ProviderConfig it is not known which cluster is meant.
  const mayBeHere = destination.kind === 'unknown' && isAtHome;
  return {
    ref: { ...ref, uid: uidOf(object) },
    release,
    destination,
    policy: ensure(policies, object, () => policyOfRelease(object).policy),
    // provider-helm labels nothing, so its name on the stored release is the only mark.
    needsMark: false,
    needsTrust: !isAtHome,
    hasMarked: ({ head }) => mayBeHere || /provider/.test(head.ref.storedBy),
  };
}
