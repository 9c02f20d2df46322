import * as z from 'zod';
import { conditionSchema } from '../kube/conditions.js';
import type { JsonObject } from '../manifest/json.js';
import { crdOf } from '../policy/crd.js';
import { driftPolicySpecSchema } from '../policy/drift-policy.js';

export const KEELSON_GROUP = 'keelson.dev';

const objectRef = { apiVersion: z.string(), kind: z.string(), namespace: z.string().optional(), name: z.string() };
const changeSchema = z.object({
  path: z.string().describe('A JSON Pointer; empty for a missing object.'),
  field: z.string(),
  type: z.string(),
  expected: z.string().optional().describe('Shortened, with Secret values hidden.'),
  actual: z.string().optional(),
  by: z.string().optional(),
  at: z.string().optional(),
});

export const driftReportStatusSchema = z.object({
  release: z.string(),
  releaseNamespace: z.string(),
  cluster: z.string().optional().describe('The kubeconfig Secret, for a release on another cluster.'),
  revision: z.int(),
  state: z.string().describe('in-sync, drifted, held, skipped or error.'),
  mode: z.string(),
  driftedObjects: z.int(),
  objects: z.array(
    z.object({ ...objectRef, state: z.string(), message: z.string().optional(), changes: z.array(changeSchema) }),
  ),
  truncated: z.boolean().optional().describe('True if objects or changes were left out to bound the size.'),
  contested: z.array(
    z.object({ ...objectRef, field: z.string(), manager: z.string().optional(), retryAt: z.string() }),
  ),
  pauses: z
    .array(
      z.object({
        object: z.object(objectRef).optional(),
        until: z.string(),
        reason: z.string().optional(),
        source: z.string(),
      }),
    )
    .optional(),
  lastCorrection: z.object({ at: z.string(), message: z.string() }).optional(),
  conditions: z.array(conditionSchema),
});
export type DriftReportStatus = z.infer<typeof driftReportStatusSchema>;

const policyStatusSchema = z.object({
  observedGeneration: z.int().optional(),
  matchedReleases: z.int().optional(),
  conditions: z.array(conditionSchema).optional(),
});

const column = (name: string, jsonPath: string, type = 'string'): { name: string; jsonPath: string; type: string } => ({
  name,
  jsonPath,
  type,
});
const conditionPath = (type: string, key: string): string => `.status.conditions[?(@.type=="${type}")].${key}`;

export const KEELSON_CRDS: readonly JsonObject[] = [
  crdOf({
    group: KEELSON_GROUP,
    kind: 'DriftPolicy',
    plural: 'driftpolicies',
    scope: 'Cluster',
    versions: [
      {
        name: 'v1alpha1',
        schema: z.object({ spec: driftPolicySpecSchema.optional(), status: policyStatusSchema.optional() }),
        statusSubresource: true,
        columns: [
          column('Ready', conditionPath('Ready', 'status')),
          column('Releases', '.status.matchedReleases', 'integer'),
          column('Message', conditionPath('Ready', 'message')),
        ],
      },
    ],
  }),
  crdOf({
    group: KEELSON_GROUP,
    kind: 'DriftReport',
    plural: 'driftreports',
    scope: 'Namespaced',
    versions: [
      {
        name: 'v1alpha1',
        schema: z.object({ status: driftReportStatusSchema.optional() }),
        columns: [
          column('Revision', '.status.revision', 'integer'),
          column('State', '.status.state'),
          column('Mode', '.status.mode'),
          column('Drifted', '.status.driftedObjects', 'integer'),
          column('Paused', conditionPath('Paused', 'status')),
          column('Healed', '.status.lastCorrection.at', 'date'),
          column('Message', conditionPath('InSync', 'message')),
        ],
      },
    ],
  }),
];
