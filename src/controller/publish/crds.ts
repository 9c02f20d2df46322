import * as z from 'zod';
import { dig, entriesOf, type Json, type JsonObject, listAt } from '../../common/json.js';
import { conditionSchema } from '../../kube/conditions.js';
import { type CrdDefinition, column, conditionColumn, crdOf } from '../../kube/crd.js';
import { driftPolicySpecSchema } from '../../policy/drift-policy.js';

const KEELSON_GROUP = 'keelson.dev';
export const REPORT_CRD_NAME = `driftreports.${KEELSON_GROUP}`;

const objectRef = { apiVersion: z.string(), kind: z.string(), namespace: z.string().optional(), name: z.string() };
const riskSchema = z.object({ level: z.string(), reason: z.string() }).describe('How it weakens security.');
const finding = {
  reason: z.string(),
  by: z.string().optional(),
  at: z.string().optional(),
  risk: riskSchema.optional(),
};
const changeSchema = z.object({
  path: z.string().describe('A JSON Pointer; empty for a missing object.'),
  field: z.string(),
  type: z.string(),
  expected: z.string().optional().describe('Shortened, with Secret values hidden.'),
  actual: z.string().optional(),
  by: z.string().optional(),
  user: z.string().optional().describe('Who made it, where the webhook saw the write.'),
  at: z.string().optional().describe("That client's last write to the object. The change may be older."),
  firstSeenAt: z.string().optional().describe('When watch first saw the change.'),
  risk: riskSchema.optional(),
});

export const driftReportStatusSchema = z.object({
  release: z.string(),
  releaseNamespace: z.string(),
  cluster: z.string().optional().describe('The kubeconfig Secret, for a release on another cluster.'),
  revision: z.int(),
  state: z.string().describe('in-sync, drifted, checking, failed, held, skipped or error.'),
  mode: z.string(),
  driftedObjects: z.int(),
  objects: z.array(
    z.object({ ...objectRef, state: z.string(), message: z.string().optional(), changes: z.array(changeSchema) }),
  ),
  strays: z
    .array(
      z.object({
        ...objectRef,
        tie: z.string().describe('copy, selects, routes, grants or leftover.'),
        ...finding,
      }),
    )
    .optional()
    .describe('Objects that no release declares, but that act on this one. They are no drift.'),
  pods: z
    .array(
      z.object({
        name: z.string(),
        namespace: z.string(),
        workload: z.string(),
        finding: z.string().describe('edited, debugged, stale or stuck.'),
        ...finding,
      }),
    )
    .optional()
    .describe('Pods that do not run what the release says. They are no drift.'),
  outside: z
    .array(z.object({ ...objectRef, origin: z.string(), state: z.string(), changes: z.array(changeSchema) }))
    .optional()
    .describe('CRDs of crds/ and lasting hook objects that are not as the chart ships them. They are no drift.'),
  risks: z
    .array(
      z.object({
        ...objectRef,
        ...riskSchema.shape,
        field: z.string().describe('Empty for a whole object.'),
        by: z.string().optional(),
        user: z.string().optional(),
      }),
    )
    .optional()
    .describe('All that weakens security, also where a program added it and it is no drift.'),
  truncated: z.boolean().optional().describe('True if entries of a list were left out to bound the size.'),
  contested: z.array(
    z.object({ ...objectRef, field: z.string(), manager: z.string().optional(), retryAt: z.string().optional() }),
  ),
  pauses: z
    .array(
      z.object({
        object: z.object(objectRef).optional(),
        until: z.string(),
        untilAdopted: z.boolean().optional().describe('True if it ends sooner once a revision adopts its changes.'),
        reason: z.string().optional(),
        source: z.string(),
        user: z.string().optional(),
      }),
    )
    .optional(),
  releasedByHand: z
    .array(z.object({ revision: z.int(), at: z.string(), user: z.string() }))
    .optional()
    .describe("The revisions that others than the deployers have made since a deployer's last one."),
  lastCorrection: z.object({ at: z.string(), message: z.string() }).optional(),
  conditions: z.array(conditionSchema),
});
export type DriftReportStatus = z.infer<typeof driftReportStatusSchema>;

const policyStatusSchema = z.object({
  observedGeneration: z.int().optional(),
  matchedReleases: z.int().optional(),
  conditions: z.array(conditionSchema).optional(),
});

type Version = Omit<CrdDefinition['versions'][number], 'name'>;

function keelsonCrd(kind: string, plural: string, scope: CrdDefinition['scope'], version: Version): JsonObject {
  return crdOf({ group: KEELSON_GROUP, kind, plural, scope, versions: [{ name: 'v1alpha1', ...version }] });
}

const POLICY_CRD = keelsonCrd('DriftPolicy', 'driftpolicies', 'Cluster', {
  schema: z.object({ spec: driftPolicySpecSchema.optional(), status: policyStatusSchema.optional() }),
  statusSubresource: true,
  columns: [
    conditionColumn('Ready', 'Ready', 'status'),
    column('Releases', '.status.matchedReleases', 'integer'),
    conditionColumn('Message', 'Ready', 'message'),
  ],
});

const REPORT_CRD = keelsonCrd('DriftReport', 'driftreports', 'Namespaced', {
  schema: z.object({ status: driftReportStatusSchema.optional() }),
  columns: [
    column('Revision', '.status.revision', 'integer'),
    column('State', '.status.state'),
    column('Mode', '.status.mode'),
    column('Drifted', '.status.driftedObjects', 'integer'),
    conditionColumn('Paused', 'Paused', 'status'),
    column('Healed', '.status.lastCorrection.at', 'date'),
    conditionColumn('Message', 'InSync', 'message'),
  ],
});

export const KEELSON_CRDS: readonly JsonObject[] = [POLICY_CRD, REPORT_CRD];

/** Checks whether an installed DriftReport CRD lacks a field that this version of Keelson writes. */
export function isOutdatedReportCrd(installed: JsonObject): boolean {
  const schemaOf = (crd: JsonObject): Json | undefined =>
    dig(listAt(crd, 'spec', 'versions')[0], 'schema', 'openAPIV3Schema');
  return !hasAllFields(schemaOf(installed), schemaOf(REPORT_CRD));
}

function hasAllFields(schema: Json | undefined, wanted: Json | undefined): boolean {
  if (wanted === undefined) return true;
  if (schema === undefined || !hasAllFields(dig(schema, 'items'), dig(wanted, 'items'))) return false;
  const fields = entriesOf(dig(wanted, 'properties'));
  return fields.every(([name, field]) => hasAllFields(dig(schema, 'properties', name), field));
}
