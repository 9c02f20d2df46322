// This file has the schemas of Release and ProviderConfig, their CRDs, and the checks that go beyond the schemas.
import * as z from 'zod';
import { KeelsonError } from '../../common/errors.js';
import { type FieldPath, stepOf } from '../../common/field-path.js';
import { dig, type JsonObject } from '../../common/json.js';
import { groupOf, refOf } from '../../common/object.js';
import { parseDuration } from '../../common/units.js';
import { conditionSchema } from '../../kube/conditions.js';
import { AGE_COLUMN, type CrdDefinition, column, conditionColumn, crdOf } from '../../kube/crd.js';
import type { ApiKind } from '../../kube/resource.js';
import { type Problem, required, thrownBy, type Validated, validate, withoutNulls } from '../../policy/validate.js';
import {
  CLUSTER_GROUP,
  NAMESPACED_GROUP,
  PROVIDER_CONFIGS,
  RELEASES,
  releaseOf,
} from '../../release/owners/crossplane.js';
import { setValue } from '../lifecycle/set-value.js';
import {
  flag,
  problemIf,
  requiredIf,
  section,
  sections,
  text,
  unsupportedIf,
  validSpec,
} from '../lifecycle/validation.js';

const CHART_DIGEST = /^sha256:[a-f0-9]{64}$/;
const KEY = { key: text(), optional: flag('Whether the object or its key may be missing.') };
const RELEASE_COLUMNS = [
  column('Chart', '.spec.forProvider.chart.name'),
  column('Version', '.status.atProvider.version'),
  conditionColumn('Synced', 'Synced', 'status'),
  conditionColumn('Ready', 'Ready', 'status'),
  column('State', '.status.atProvider.state'),
  column('Revision', '.status.atProvider.revision', 'integer'),
  { ...conditionColumn('Message', 'Synced', 'message'), priority: 1 },
  AGE_COLUMN,
];
const FIELD_PATH = /^(?:[^.[\]]+|\[[^[\]]+\])(?:\.[^.[\]]+|\[[^[\]]+\])*$/;
const FIELD_PATH_STEP = /\[['"]?(.+?)['"]?\]|[^.[\]]+/g;
const FOR_PROVIDER = ['spec', 'forProvider'];

const name = z.string().min(1);
const chartDigest = z.string().regex(CHART_DIGEST, 'must be sha256: and 64 hexadecimal digits.');
const timeout = z
  .string()
  .refine((value) => Boolean(parseDuration(value)), 'must be a duration above zero, such as 5m.');

/** Names a Secret or ConfigMap. A namespaced Release refers only to its own namespace, so it names none. */
export interface Reference {
  readonly name: string;
  readonly namespace?: string;
  readonly key?: string;
  readonly optional?: boolean;
}

const connectionDetail = z.strictObject({
  apiVersion: text(),
  kind: text(),
  name: text(),
  namespace: text(),
  uid: text('Has no effect.'),
  resourceVersion: text('Has no effect.'),
  fieldPath: text('The field to copy, such as spec.ports[0].port.'),
  toConnectionSecretKey: text('The key to copy it to.'),
  skipPartOfReleaseCheck: flag('Allows an object that the release did not make.'),
});

/** Its return type is inferred, since zod derives the types of a spec from it. */
function sharedParts(
  reference: z.ZodType<Reference>,
  keyReference: z.ZodType<Reference>,
  pullReference: z.ZodType<Reference>,
) {
  const source = z.strictObject({ configMapKeyRef: keyReference.optional(), secretKeyRef: keyReference.optional() });
  const forProvider = z.strictObject({
    chart: z.strictObject({
      repository: text('An http, https or oci address.'),
      name: text('The chart in the repository.'),
      version: text('A version or a range. Absent, the latest one at the first install, from then on.'),
      url: text('An archive or an OCI reference. It wins over repository and name.'),
      digest: chartDigest.optional().describe('Pins the OCI manifest.'),
      pullSecretRef: pullReference
        .optional()
        .describe('A Secret with the keys username and password, unless the name is empty.'),
    }),
    namespace: text('Where the release is installed and stored.'),
    skipCreateNamespace: flag('Expects the namespace to exist.'),
    valuesFrom: z.array(source).optional().describe('Values files, merged in order. Default key: values.yaml.'),
    values: z.record(z.string(), z.unknown()).optional().describe('Merged over valuesFrom.'),
    set: sections({ name, value: text(), valueFrom: source.optional() }).describe(
      'Applied last, like --set. Default key: value. A valueFrom must exist, even an optional one.',
    ),
    patchesFrom: z.array(source).optional().describe('Kustomize patches. Default key: patch.yaml.'),
    wait: flag('Waits until the objects are ready.'),
    waitTimeout: timeout.optional().describe('The time limit of a Helm action. Default: 5m.'),
    skipCRDs: flag("Leaves out the chart's crds folder."),
    insecureSkipTLSVerify: flag("Accepts any certificate from the chart's server."),
    plainHTTP: flag('Reaches an OCI registry without TLS.'),
    takeOwnership: flag('Adopts existing objects, until that has succeeded once.'),
    maxHistory: z.int().min(0).default(20).describe('Revisions to keep; 0 keeps all.'),
    ssaForceConflicts: flag(
      'False lets a server-side apply fail on fields of other managers. Default: they are taken.',
    ),
  });
  const spec = z.strictObject({
    forProvider,
    rollbackLimit: z.int().min(0).optional().describe('How often a failure is undone and tried again.'),
    connectionDetails: z.array(connectionDetail).optional().describe('Fields to copy into the connection Secret.'),
    writeConnectionSecretToRef: reference.optional(),
    managementPolicies: z
      .array(z.enum(['Observe', 'Create', 'Update', 'Delete', 'LateInitialize', '*']))
      .default(['*'])
      .describe('What may be done to the release. An empty list pauses.'),
  });
  return { forProvider, spec };
}

// provider-helm writes an absent pullSecretRef back as one with empty strings.
const cluster = sharedParts(
  z.strictObject({ name, namespace: name }),
  z.strictObject({ name, namespace: name, ...KEY }),
  z.strictObject({ name: z.string(), namespace: z.string() }),
);
const namespaced = sharedParts(
  z.strictObject({ name }),
  z.strictObject({ name, ...KEY }),
  z.strictObject({ name: z.string() }),
);

const clusterSpecSchema = cluster.spec.extend({
  forProvider: cluster.forProvider.extend({ namespace: name.describe('Where the release is installed and stored.') }),
  deletionPolicy: z.enum(['Orphan', 'Delete']).default('Delete').describe('Orphan keeps the release on deletion.'),
  providerConfigRef: z
    .strictObject({
      name,
      policy: section({
        resolution: z.enum(['Required', 'Optional']).optional(),
        resolve: z.enum(['Always', 'IfNotPresent']).optional(),
      }),
    })
    .default({ name: 'default' }),
});

const namespacedSpecSchema = namespaced.spec.extend({
  providerConfigRef: z
    .strictObject({ kind: z.enum(['ProviderConfig', 'ClusterProviderConfig']), name })
    .default({ kind: 'ClusterProviderConfig', name: 'default' }),
});

/** The status has exactly provider-helm's fields, since its CRDs would prune any other. */
export const releaseStatusSchema = z.object({
  atProvider: z
    .object({
      state: text(),
      revision: z.int().optional(),
      releaseDescription: text(),
      version: text('Of the deployed chart.'),
      digest: text('Of the deployed OCI manifest.'),
      ownershipTaken: flag('Whether takeOwnership has been used up.'),
    })
    .optional(),
  conditions: z.array(conditionSchema).optional(),
  failed: z.int().optional().describe('Failed attempts at the present configuration.'),
  synced: flag('Whether the release is as declared.'),
  patchesSha: text("Keelson's record of its own work."),
  observedGeneration: z.int().optional(),
  lastHandledReconcileAt: text(),
});

/** What both scopes have in common. */
type ReleaseSpec = z.infer<typeof namespaced.spec>;
export type ForProvider = ReleaseSpec['forProvider'];
export type ValueSource = NonNullable<ForProvider['valuesFrom']>[number];
export type ConnectionDetail = z.infer<typeof connectionDetail>;

const selectors = {
  source: z
    .enum(['None', 'Secret', 'InjectedIdentity', 'Environment', 'Filesystem'])
    .describe('InjectedIdentity means this cluster, and Secret a kubeconfig. The others are not supported.'),
  secretRef: section({ name: z.string(), namespace: z.string(), key: z.string() }),
  env: section({ name: z.string() }),
  fs: section({ path: z.string() }),
};

/** The same for all three kinds. */
const providerConfigSpecSchema = z.strictObject({
  credentials: z.strictObject(selectors),
  identity: section({ type: z.string(), ...selectors }).describe('Not supported.'),
});

const providerConfigStatusSchema = z.object({
  conditions: z.array(conditionSchema).optional(),
  users: z.int().optional(),
});

function crd({ group, kind }: ApiKind, scope: CrdDefinition['scope'], spec: z.ZodType): JsonObject {
  const isRelease = kind === 'Release';
  const schema = z.object({ spec, status: (isRelease ? releaseStatusSchema : providerConfigStatusSchema).optional() });
  const columns = isRelease ? RELEASE_COLUMNS : [column('Source', '.spec.credentials.source'), AGE_COLUMN];
  const current = { name: 'v1beta1', schema, columns, statusSubresource: true };
  return crdOf({
    group,
    kind,
    plural: `${kind.toLowerCase()}s`,
    scope,
    categories: ['crossplane', isRelease ? 'managed' : 'provider', 'helm'],
    versions: group === CLUSTER_GROUP ? [current, { ...current, name: 'v1alpha1', deprecated: true }] : [current],
  });
}

export const CROSSPLANE_CRDS: JsonObject[] = [
  crd(RELEASES[0], 'Cluster', clusterSpecSchema),
  crd(RELEASES[1], 'Namespaced', namespacedSpecSchema),
  crd(PROVIDER_CONFIGS.legacy, 'Cluster', providerConfigSpecSchema),
  crd(PROVIDER_CONFIGS.namespaced, 'Namespaced', providerConfigSpecSchema),
  crd(PROVIDER_CONFIGS.cluster, 'Cluster', providerConfigSpecSchema),
];

/** Lists what would stall a Release, as far as that shows without a cluster. */
export function checkRelease(document: JsonObject): Problem[] {
  const result = readRelease(document);
  return result.ok ? [] : result.problems;
}

/** Lists what is invalid or unsupported in a ProviderConfig. */
export function checkProviderConfig(document: JsonObject): Problem[] {
  const result = validate(providerConfigSpecSchema, dig(withoutNulls(document), 'spec'), ['spec']);
  if (!result.ok) return result.problems;
  const { credentials, identity } = result.value;
  const isSupported = ['Secret', 'InjectedIdentity'].includes(credentials.source);
  const useInstead = 'Use the source InjectedIdentity, or Secret with a secretRef.';
  return [
    ...unsupportedIf(identity, 'spec.identity', 'Use a kubeconfig that holds its own credentials.'),
    ...unsupportedIf(!isSupported, 'spec.credentials.source', useInstead),
    ...unsupportedIf(credentials.env, 'spec.credentials.env', useInstead),
    ...unsupportedIf(credentials.fs, 'spec.credentials.fs', useInstead),
    ...requiredIf(credentials.source === 'Secret' && !credentials.secretRef, ['spec', 'credentials', 'secretRef']),
  ];
}

/** Returns the spec of a Release with its defaults, and throws `Stalled` if anything is wrong with it. */
export function specOf(object: JsonObject): ReleaseSpec {
  return validSpec(readRelease(object));
}

/** Returns a warning for each field that provider-helm accepts, and that has no effect here. */
export function warningsAboutRelease(spec: ReleaseSpec, helmMajor?: 3 | 4): string[] {
  const { forProvider, connectionDetails = [] } = spec;
  return [
    ...(forProvider.ssaForceConflicts === false && helmMajor === 3
      ? ['spec.forProvider.ssaForceConflicts: false has no effect with Helm 3, which knows no conflicts. Use Helm 4.']
      : []),
    ...connectionDetails.flatMap(({ uid, resourceVersion }, i) =>
      uid || resourceVersion
        ? [`spec.connectionDetails[${i}] is found by name: uid and resourceVersion have no effect.`]
        : [],
    ),
  ];
}

function readRelease(document: JsonObject): Validated<ReleaseSpec> {
  const namespaced = groupOf(refOf(document).apiVersion) === NAMESPACED_GROUP;
  const schema = namespaced ? namespacedSpecSchema : clusterSpecSchema;
  const result = validate<ReleaseSpec>(schema, dig(withoutNulls(document, ['values']), 'spec'), ['spec']);
  if (!result.ok) return result;
  const { forProvider, managementPolicies: policies } = result.value;
  const { pullSecretRef } = forProvider.chart;
  const lacksNamespace = !namespaced && pullSecretRef?.name && !pullSecretRef.namespace;
  const problems = [
    ...chartProblems(forProvider.chart),
    ...valueProblems(forProvider),
    ...detailProblems(result.value, namespaced ? releaseOf(document).namespace : ''),
    ...requiredIf(lacksNamespace, [...FOR_PROVIDER, 'chart', 'pullSecretRef', 'namespace'], ' with a name'),
    ...problemIf(
      policies.length > 0 && !policies.includes('*') && !policies.includes('Observe'),
      ['spec', 'managementPolicies'],
      'must include Observe or *, since nothing can be done without looking.',
    ),
  ];
  return problems.length > 0 ? { ok: false, problems } : result;
}

function chartProblems({ url, repository, name, digest }: ForProvider['chart']): Problem[] {
  const at = (key: string): FieldPath<number> => [...FOR_PROVIDER, 'chart', key];
  const address = url || repository;
  if (!address) return [required(at('repository'), ' without url')];
  const isOci = address.startsWith('oci://');
  const hasScheme = /^(https?|oci):\/\/./.test(address);
  const inUrl = url && isOci ? splitOciUrl(url).digest : undefined;
  return [
    ...problemIf(!hasScheme, at(url ? 'url' : 'repository'), 'must start with https://, http:// or oci://.'),
    ...requiredIf(!url && !name, at('name'), ' without url'),
    ...problemIf(digest && !isOci, at('digest'), 'works only with an oci:// address. Remove it.'),
    ...problemIf(inUrl !== undefined && !CHART_DIGEST.test(inUrl), at('url'), 'has a malformed digest after the @.'),
    ...problemIf(digest && inUrl && digest !== inUrl, at('digest'), 'differs from the digest in url. Remove one.'),
  ];
}

function valueProblems({ valuesFrom = [], patchesFrom = [], set = [] }: ForProvider): Problem[] {
  const oneSource = ({ configMapKeyRef, secretKeyRef }: ValueSource, ...path: FieldPath<number>): Problem[] =>
    problemIf(!configMapKeyRef && !secretKeyRef, [...FOR_PROVIDER, ...path], 'needs configMapKeyRef or secretKeyRef.');
  return [
    ...valuesFrom.flatMap((source, i) => oneSource(source, 'valuesFrom', i)),
    ...patchesFrom.flatMap((source, i) => oneSource(source, 'patchesFrom', i)),
    ...set.flatMap(({ name, value, valueFrom }, i) => {
      if (valueFrom) return oneSource(valueFrom, 'set', i, 'valueFrom');
      const path = [...FOR_PROVIDER, 'set', i];
      if (!value) return [{ path, message: 'needs value or valueFrom.' }];
      return thrownBy(() => setValue({}, name, value, 'typed'), path);
    }),
  ];
}

/** `onlyIn` is the one namespace that may be read, or empty if any may. */
function detailProblems({ connectionDetails = [] }: ReleaseSpec, onlyIn: string): Problem[] {
  const keys = ['apiVersion', 'kind', 'name', 'fieldPath', 'toConnectionSecretKey'] as const;
  return connectionDetails.flatMap((detail, i) => {
    const at = (key: string): FieldPath<number> => ['spec', 'connectionDetails', i, key];
    const { fieldPath, namespace } = detail;
    return [
      ...keys.flatMap((key) => requiredIf(!detail[key], at(key))),
      ...(fieldPath ? thrownBy(() => parseFieldPath(fieldPath), at('fieldPath')) : []),
      ...problemIf(
        onlyIn && namespace && namespace !== onlyIn,
        at('namespace'),
        `must be ${onlyIn}: a namespaced Release reads only where its release is.`,
      ),
    ];
  });
}

/** Splits `oci://host/path/name[:tag][@digest]`. `repository` is all that comes before the name. */
export function splitOciUrl(url: string): { repository: string; name: string; tag?: string; digest?: string } {
  const slash = url.lastIndexOf('/');
  const [tagged = '', digest] = url.slice(slash + 1).split('@');
  const [name = '', tag] = tagged.split(':');
  return { repository: url.slice(0, slash), name, tag, digest };
}

/** Parses Crossplane's syntax: `spec.ports[0].port`, with brackets also around a key that has dots. */
export function parseFieldPath(path: string): FieldPath<number> {
  if (!FIELD_PATH.test(path))
    throw new KeelsonError('is malformed. Write it like spec.ports[0].port or data[tls.crt].');
  return [...path.matchAll(FIELD_PATH_STEP)].map(([plain, bracketed]) => stepOf(bracketed ?? plain));
}
