import * as z from 'zod';
import type { ApiKind } from '../engine/owner.js';
import type { JsonObject } from '../manifest/json.js';
import { type CrdColumn, type CrdDefinition, crdOf } from '../policy/crd.js';
import { CLUSTER_GROUP, PROVIDER_CONFIGS, RELEASES } from './kinds.js';
import { providerConfigSpecSchema, providerConfigStatusSchema } from './provider-config-schema.js';
import { clusterSpecSchema, namespacedSpecSchema, releaseStatusSchema } from './release-schema.js';

type Scope = CrdDefinition['scope'];

const column = (name: string, jsonPath: string, type = 'string'): CrdColumn => ({ name, type, jsonPath });
const AGE = column('Age', '.metadata.creationTimestamp', 'date');
const RELEASE_COLUMNS = [
  column('Chart', '.spec.forProvider.chart.name'),
  column('Version', '.status.atProvider.version'),
  column('Synced', '.status.conditions[?(@.type=="Synced")].status'),
  column('Ready', '.status.conditions[?(@.type=="Ready")].status'),
  column('State', '.status.atProvider.state'),
  column('Revision', '.status.atProvider.revision', 'integer'),
  { ...column('Message', '.status.conditions[?(@.type=="Synced")].message'), priority: 1 },
  AGE,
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
const CONFIG_COLUMNS = [column('Source', '.spec.credentials.source'), AGE];

export const CROSSPLANE_CRDS: JsonObject[] = [
  crd(RELEASES[0], 'Cluster', release(clusterSpecSchema), RELEASE_COLUMNS),
  crd(RELEASES[1], 'Namespaced', release(namespacedSpecSchema), RELEASE_COLUMNS),
  crd(PROVIDER_CONFIGS.legacy, 'Cluster', config, CONFIG_COLUMNS),
  crd(PROVIDER_CONFIGS.namespaced, 'Namespaced', config, CONFIG_COLUMNS),
  crd(PROVIDER_CONFIGS.cluster, 'Cluster', config, CONFIG_COLUMNS),
];
