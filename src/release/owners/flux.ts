import { createHash } from 'node:crypto';
import * as z from 'zod';
import { ensure, onFirstUse } from '../../common/collections.js';
import { dig, type Json, type JsonObject, listAt, objectAt, stringAt } from '../../common/json.js';
import { digestOf } from '../../common/json-text.js';
import { describeRef, labelOf, refOf, uidOf } from '../../common/object.js';
import type { ReleaseId } from '../../helm/revision-ref.js';
import { serviceAccountUser } from '../../kube/identity.js';
import type { ApiKind } from '../../kube/resource.js';
import { invalidPolicy, type ParsedPolicy } from '../../policy/policy.js';
import { compileRules, ignoreRuleSchema } from '../../policy/rules.js';
import { validate, withoutNulls } from '../../policy/validate.js';
import type { Release } from '../release.js';
import { type Destination, lengthProblem, type Owner, type OwnerType, rulesToKeep } from './owner.js';

const FLUX_GROUP = 'helm.toolkit.fluxcd.io';
export const ORIGIN_LABELS = { name: `${FLUX_GROUP}/name`, namespace: `${FLUX_GROUP}/namespace` } as const;

const MAX_RELEASE_NAME = 53;
const MODE = { enabled: 'heal', warn: 'warn', disabled: 'off' } as const;
export const HELM_RELEASES: ApiKind = {
  group: FLUX_GROUP,
  kind: 'HelmRelease',
  versions: ['v2', 'v2beta2', 'v2beta1'],
};

export const driftDetectionSchema = onFirstUse(() =>
  z.strictObject({
    mode: z.enum(['enabled', 'warn', 'disabled']).optional(),
    ignore: z.array(ignoreRuleSchema()).optional(),
  }),
);

const settingsSchema = onFirstUse(() =>
  z.object({
    driftDetection: driftDetectionSchema().optional(),
    suspend: z.boolean().optional(),
    serviceAccountName: z.string().optional(),
  }),
);

type Origin = { namespace: string; name: string } | undefined;

/** Each object's check asks for the origin, and a release without the labels has to be searched to its end. */
const origins = new WeakMap<Release, Origin>();

/** The index is rebuilt whenever one object changes, and the others need not be parsed again. */
const known = new WeakMap<JsonObject, Owner>();

export const flux: OwnerType = {
  name: 'flux',
  crdsHelp: 'add HelmRelease and its sources, for a cluster without Flux',
  kinds: [HELM_RELEASES],
  plural: 'helmreleases',
  configKinds: [],
  fileKinds: [
    {
      kind: 'HelmRelease',
      group: /^helm\.toolkit\./i,
      distinctive: true,
      policyOf: policyOfHelmRelease,
      valuesAt: ['spec', 'values'],
    },
    ...['HelmRepository', 'OCIRepository', 'GitRepository'].map((kind) => ({ kind, group: /^source\.toolkit\./i })),
  ],
  unreadKinds: ['Bucket', 'HelmChart', 'ExternalArtifact'],
  settings: {
    spec: {
      releaseName: true,
      targetNamespace: true,
      storageNamespace: true,
      suspend: true,
      serviceAccountName: true,
      kubeConfig: { secretRef: { name: true, key: true }, configMapRef: { name: true } },
      driftDetection: rulesToKeep,
      valuesFrom: (list) => (namesSecret(list) ? [{ kind: 'Secret' }] : undefined),
    },
  },
  releaseOf,
  ownerOf: (helmRelease) => ensure(known, helmRelease, () => fluxOwner(helmRelease)),
  originOf,
};

/** Returns the owner that a HelmRelease stands for. */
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

/** Returns the Helm release that a HelmRelease stands for, by Flux's rules. */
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

function namesSecret(valuesFrom: Json | undefined): boolean {
  return listAt(valuesFrom).some((one) => dig(one, 'kind') === 'Secret');
}

function shorten(name: string): string {
  if (name.length <= MAX_RELEASE_NAME) return name;
  const hash = createHash('sha256').update(name).digest('hex').slice(0, 12);
  return `${name.slice(0, MAX_RELEASE_NAME - hash.length - 1)}-${hash}`;
}

/** Returns the HelmRelease that a release's objects are labelled with. */
function originOf(release: Release): Origin {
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

/**
 * Reads the drift settings of a HelmRelease. A missing mode does not turn detection off, since Keelson guards every
 * release.
 */
function policyOfHelmRelease(helmRelease: JsonObject): ParsedPolicy {
  const ref = refOf(helmRelease);
  const label = describeRef({ ...ref, kind: 'HelmRelease' });
  const { driftDetection, suspend, serviceAccountName } = objectAt(helmRelease, 'spec');
  const spec = withoutNulls({ driftDetection: rulesToKeep(driftDetection), suspend, serviceAccountName });
  const { name, namespace } = releaseOf(helmRelease);
  const hasSecretValues = namesSecret(dig(helmRelease, 'spec', 'valuesFrom'));
  // A file often leaves the namespace to kustomize or kubectl.
  const identity = {
    label,
    digest: digestOf([label, spec, hasSecretValues]),
    releases: [`${namespace || '*'}/${name}`],
    isFromOwner: true,
    hasSecretValues,
  };
  const tooLong = lengthProblem(driftDetection, ['spec', 'driftDetection']);
  if (tooLong) return invalidPolicy(identity, [tooLong]);
  const result = validate(settingsSchema(), spec, ['spec']);
  if (!result.ok) return invalidPolicy(identity, result.problems);
  const { driftDetection: { mode, ignore } = {}, suspend: suspended, serviceAccountName: account } = result.value;
  const actAs = account && ref.namespace ? serviceAccountUser(ref.namespace, account) : undefined;
  return {
    policy: { ...identity, mode: mode && MODE[mode], ignore: compileRules(ignore, label), suspended, actAs },
    problems: [],
  };
}

/** Returns the cluster that a HelmRelease installs into. */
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
