import * as z from 'zod';
import { AGE_COLUMN, type CrdColumn, type CrdDefinition, column, conditionColumn, crdOf } from '../../kube/crd.js';
import type { ApiKind } from '../../kube/resource.js';
import type { JsonObject } from '../../manifest/json.js';
import { CLUSTER_GROUP, PROVIDER_CONFIGS, RELEASES } from './kinds.js';
import { providerConfigSpecSchema, providerConfigStatusSchema } from './provider-config-schema.js';
import { clusterSpecSchema, namespacedSpecSchema, releaseStatusSchema } from './release-schema.js';

type Scope = CrdDefinition['scope'];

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

function crd({ group, kind }: ApiKind, scope: Scope, schema: z.ZodType, columns: readonly CrdColumn[]): JsonObject {
  const current = { name: 'v1beta1', schema, columns, statusSubresource: true };
  return crdOf({
    group,
    kind,
    plural: `${kind.toLowerCase()}s`,
    scope,
    categories: ['crossplane', kind === 'Release' ? 'managed' : 'provider', 'helm'],
    versions: group === CLUSTER_GROUP ? [current, { ...current, name: 'v1alpha1', deprecated: true }] : [current],
  });
}

const release = (spec: z.ZodType): z.ZodType => z.object({ spec, status: releaseStatusSchema.optional() });
const config = z.object({ spec: providerConfigSpecSchema, status: providerConfigStatusSchema.optional() });
const CONFIG_COLUMNS = [column('Source', '.spec.credentials.source'), AGE_COLUMN];

export const CROSSPLANE_CRDS: JsonObject[] = [
  crd(RELEASES[0], 'Cluster', release(clusterSpecSchema), RELEASE_COLUMNS),
  crd(RELEASES[1], 'Namespaced', release(namespacedSpecSchema), RELEASE_COLUMNS),
  crd(PROVIDER_CONFIGS.legacy, 'Cluster', config, CONFIG_COLUMNS),
  crd(PROVIDER_CONFIGS.namespaced, 'Namespaced', config, CONFIG_COLUMNS),
  crd(PROVIDER_CONFIGS.cluster, 'Cluster', config, CONFIG_COLUMNS),
];
