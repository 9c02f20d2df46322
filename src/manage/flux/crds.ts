import * as z from 'zod';
import type { JsonObject } from '../../common/json.js';
import { conditionSchema } from '../../kube/conditions.js';
import { AGE_COLUMN, type CrdColumn, column, conditionColumn, crdOf } from '../../kube/crd.js';
import { type ApiKind, pluralOf } from '../../kube/resource.js';
import { HELM_RELEASES } from '../../release/owners/flux.js';
import { section, sections, text } from '../lifecycle/validation.js';
import { helmReleaseSpecSchema } from './helm-release-schema.js';
import { SOURCES, sourceKind, sourceStatusSchema } from './source-schemas.js';

const count = z.int().optional();

const snapshot = z.strictObject({
  apiVersion: text(),
  action: text(),
  name: z.string(),
  namespace: z.string(),
  version: z.int(),
  status: z.string(),
  digest: z.string(),
  configDigest: z.string(),
  ociDigest: text(),
  chartName: z.string(),
  chartVersion: z.string(),
  appVersion: text(),
  firstDeployed: z.string(),
  lastDeployed: z.string(),
  deleted: text(),
  testHooks: z
    .record(z.string(), z.strictObject({ lastStarted: text(), lastCompleted: text(), phase: text() }))
    .optional(),
});

const helmReleaseStatusSchema = z.strictObject({
  observedGeneration: count,
  observedPostRenderersDigest: text(),
  observedCommonMetadataDigest: text(),
  conditions: sections({ ...conditionSchema.shape, message: z.string() }),
  history: z.array(snapshot).optional().describe('Recent revisions, newest first.'),
  inventory: section({ entries: z.array(z.strictObject({ id: z.string(), v: z.string() })) }),
  helmChart: text(),
  storageNamespace: text(),
  failures: count,
  installFailures: count,
  upgradeFailures: count,
  lastAppliedRevision: text(),
  lastAttemptedGeneration: count,
  lastAttemptedConfigDigest: text(),
  lastAttemptedReleaseAction: z.enum(['install', 'upgrade']).optional(),
  lastAttemptedReleaseActionDuration: text(),
  lastAttemptedRevision: text(),
  lastAttemptedRevisionDigest: text(),
  lastAttemptedValuesChecksum: text(),
  lastReleaseRevision: count,
  lastHandledReconcileAt: text(),
  lastHandledForceAt: text(),
  lastHandledResetAt: text(),
});

const READY_COLUMNS = [
  AGE_COLUMN,
  conditionColumn('Ready', 'Ready', 'status'),
  conditionColumn('Status', 'Ready', 'message'),
];

/** The other sources show their URL. */
const OWN_COLUMNS: Readonly<Record<string, readonly CrdColumn[]>> = {
  HelmRelease: [],
  HelmChart: [
    column('Chart', '.spec.chart'),
    column('Version', '.spec.version'),
    column('Source Kind', '.spec.sourceRef.kind'),
    column('Source Name', '.spec.sourceRef.name'),
  ],
};

export const FLUX_CRDS: readonly JsonObject[] = [
  crd(HELM_RELEASES, 'hr', helmReleaseSpecSchema.optional(), helmReleaseStatusSchema),
  ...SOURCES.map(({ kind, short, spec }) => crd(sourceKind(kind), short, spec, sourceStatusSchema)),
];

/** One schema serves all versions, so the server needs no conversion and loses no field. */
function crd({ group, kind, versions: names }: ApiKind, short: string, spec: z.ZodType, status: z.ZodType): JsonObject {
  // Tools that wait for an object would take one without a status as ready.
  const schema = z.object({ spec, status: status.optional().meta({ default: { observedGeneration: -1 } }) });
  const columns = [...(OWN_COLUMNS[kind] ?? [column('URL', '.spec.url')]), ...READY_COLUMNS];
  const versions = names.map((name) => ({ name, schema, columns, statusSubresource: true }));
  return crdOf({ group, kind, plural: pluralOf(kind), scope: 'Namespaced', shortNames: [short], versions });
}
