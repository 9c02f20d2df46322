import * as z from 'zod';
import { conditionSchema } from '../../kube/conditions.js';

const text = z.string().optional();
const count = z.int().optional();

const condition = z.strictObject({ ...conditionSchema.shape, message: z.string() });

const snapshot = z.strictObject({
  apiVersion: text,
  action: text,
  name: z.string(),
  namespace: z.string(),
  version: z.int(),
  status: z.string(),
  digest: z.string(),
  configDigest: z.string(),
  ociDigest: text,
  chartName: z.string(),
  chartVersion: z.string(),
  appVersion: text,
  firstDeployed: z.string(),
  lastDeployed: z.string(),
  deleted: text,
  testHooks: z.record(z.string(), z.strictObject({ lastStarted: text, lastCompleted: text, phase: text })).optional(),
});

export const helmReleaseStatusSchema = z.strictObject({
  observedGeneration: count,
  observedPostRenderersDigest: text,
  observedCommonMetadataDigest: text,
  conditions: z.array(condition).optional(),
  history: z.array(snapshot).optional().describe('Recent revisions, newest first.'),
  inventory: z.strictObject({ entries: z.array(z.strictObject({ id: z.string(), v: z.string() })) }).optional(),
  helmChart: text,
  storageNamespace: text,
  failures: count,
  installFailures: count,
  upgradeFailures: count,
  lastAppliedRevision: text,
  lastAttemptedGeneration: count,
  lastAttemptedConfigDigest: text,
  lastAttemptedReleaseAction: z.enum(['install', 'upgrade']).optional(),
  lastAttemptedReleaseActionDuration: text,
  lastAttemptedRevision: text,
  lastAttemptedRevisionDigest: text,
  lastAttemptedValuesChecksum: text,
  lastReleaseRevision: count,
  lastHandledReconcileAt: text,
  lastHandledForceAt: text,
  lastHandledResetAt: text,
});
