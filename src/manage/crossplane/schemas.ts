// This file has the schemas of Release and ProviderConfig, and their CRDs.
import * as z from 'zod';
import type { JsonObject } from '../../common/json.js';
import { parseDuration } from '../../common/units.js';
import { conditionSchema } from '../../kube/conditions.js';
import { AGE_COLUMN, type CrdDefinition, column, conditionColumn, crdOf } from '../../kube/crd.js';
import type { ApiKind } from '../../kube/resource.js';
import { CLUSTER_GROUP, PROVIDER_CONFIGS, RELEASES } from '../../release/owners/crossplane.js';
import { flag, section, sections, text } from '../lifecycle/validation.js';

export const CHART_DIGEST = /^sha256:[a-f0-9]{64}$/;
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

const name = z.string().min(1);
const chartDigest = z.string().regex(CHART_DIGEST, 'must be sha256: and 64 hexadecimal digits.');
const timeout = z
  .string()
  .refine((value) => Boolean(parseDuration(value)), 'must be a duration above zero, such as 5m.');

/** Names a Secret or ConfigMap. A namespaced Release refers only to its own namespace, so it names none. */
interface Reference {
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
function sharedParts(scope: CrdDefinition['scope']) {
  const reference = (part: z.ZodString, more = {}): z.ZodType<Reference> =>
    z.strictObject(scope === 'Cluster' ? { name: part, namespace: part, ...more } : { name: part, ...more });
  const keyReference = reference(name, KEY);
  const source = z.strictObject({ configMapKeyRef: keyReference.optional(), secretKeyRef: keyReference.optional() });
  const forProvider = z.strictObject({
    chart: z.strictObject({
      repository: text('An http, https or oci address.'),
      name: text('The chart in the repository.'),
      version: text('A version or a range. Absent, the latest one at the first install, from then on.'),
      url: text('An archive or an OCI reference. It wins over repository and name.'),
      digest: chartDigest.optional().describe('Pins the OCI manifest.'),
      // provider-helm writes an absent pullSecretRef back as one with empty strings.
      pullSecretRef: reference(z.string())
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
    writeConnectionSecretToRef: reference(name).optional(),
    managementPolicies: z
      .array(z.enum(['Observe', 'Create', 'Update', 'Delete', 'LateInitialize', '*']))
      .default(['*'])
      .describe('What may be done to the release. An empty list pauses.'),
  });
  return { forProvider, spec };
}

const cluster = sharedParts('Cluster');
const namespaced = sharedParts('Namespaced');

export const clusterSpecSchema = cluster.spec.extend({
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

export const namespacedSpecSchema = namespaced.spec.extend({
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
export type ReleaseSpec = z.infer<typeof namespaced.spec>;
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
export const providerConfigSpecSchema = z.strictObject({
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
