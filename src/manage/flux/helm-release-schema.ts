import * as z from 'zod';
import { dig, type Json, type JsonObject, objectAt } from '../../common/json.js';
import { targetSchema } from '../../policy/rules.js';
import { type Problem, required, type Validated, validate, withoutNulls } from '../../policy/validate.js';
import { driftDetectionSchema } from '../../release/owners/flux.js';

const flag = z.boolean().optional();
const text = z.string().optional();
const name = z.string().min(1, 'must not be empty.').max(253, 'must have at most 253 characters.');
const namespace = z.string().min(1, 'must not be empty.').max(63, 'must have at most 63 characters.').optional();
const duration = z.string().regex(/^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$/, 'must be a duration, such as 30s or 1h30m.');
const strings = z.record(z.string(), z.string()).optional();
const metadata = z.strictObject({ labels: strings, annotations: strings }).optional();
const localRef = z.strictObject({ name: z.string() }).optional();
const freeForm = z.custom<JsonObject>(
  (value) => typeof value === 'object' && value !== null && !Array.isArray(value),
  'must be a map of keys to values.',
);

const chart = z.strictObject({
  metadata,
  spec: z.strictObject({
    chart: z.string().min(1, 'must not be empty.').max(2048).describe('The name of the chart, or its path in Git.'),
    version: text.describe('A version or a semver range. Absent, the newest.'),
    sourceRef: z.strictObject({
      apiVersion: text,
      kind: z.enum(['HelmRepository', 'GitRepository', 'Bucket']),
      name,
      namespace,
    }),
    interval: duration.optional(),
    reconcileStrategy: z.enum(['ChartVersion', 'Revision']).optional(),
    valuesFiles: z.array(z.string()).optional(),
    valuesFile: text.describe('The older form of valuesFiles. It is merged first.'),
    ignoreMissingValuesFiles: flag,
    verify: z.strictObject({ provider: z.enum(['cosign', 'notation']).optional(), secretRef: localRef }).optional(),
  }),
});

const action = { timeout: duration.optional(), disableHooks: flag, disableWait: flag };
const release = {
  ...action,
  disableWaitForJobs: flag,
  disableOpenAPIValidation: flag,
  disableSchemaValidation: flag,
  disableTakeOwnership: flag,
  crds: z.enum(['Skip', 'Create', 'CreateReplace']).optional(),
  strategy: z
    .strictObject({ name: z.enum(['RemediateOnFailure', 'RetryOnFailure']), retryInterval: duration.optional() })
    .optional(),
};
const remediation = {
  retries: z.int().optional().describe('Negative for no end.'),
  ignoreTestFailures: flag,
  remediateLastFailure: flag,
};
const serverSideApply = z.enum(['enabled', 'disabled', 'auto']).optional();

const operation = z.strictObject({
  op: z.enum(['test', 'remove', 'add', 'replace', 'move', 'copy']),
  path: z.string(),
  from: text,
  value: z.custom<Json>().optional(),
});

const kustomize = z.strictObject({
  patches: z.array(z.strictObject({ patch: z.string(), target: targetSchema().optional() })).optional(),
  patchesStrategicMerge: z.array(freeForm).optional().describe('An older form of patches.'),
  patchesJson6902: z
    .array(z.strictObject({ patch: z.array(operation), target: targetSchema() }))
    .optional()
    .describe('An older form of patches.'),
  images: z.array(z.strictObject({ name: z.string(), newName: text, newTag: text, digest: text })).optional(),
});

export const helmReleaseSpecSchema = z.strictObject({
  chart: chart.optional().describe('A chart in a source. Give this or chartRef.'),
  chartRef: z
    .strictObject({
      apiVersion: text,
      kind: z.enum(['OCIRepository', 'HelmChart', 'ExternalArtifact']),
      name,
      namespace,
    })
    .optional()
    .describe('A source that is itself the chart. Give this or chart.'),
  interval: duration.describe('How often to look for a new chart.'),
  timeout: duration.optional().describe('The time limit of each Helm action that sets none.'),
  suspend: flag,
  releaseName: z.string().min(1, 'must not be empty.').max(53, 'must have at most 53 characters.').optional(),
  targetNamespace: namespace,
  storageNamespace: namespace,
  serviceAccountName: name.optional().describe('The ServiceAccount to act as.'),
  kubeConfig: z
    .strictObject({ secretRef: z.strictObject({ name: z.string(), key: text }).optional(), configMapRef: localRef })
    .optional()
    .describe('Another cluster to release to.'),
  persistentClient: flag,
  maxHistory: z.int().optional().describe('How many revisions Helm keeps; 0 for all.'),
  dependsOn: z
    .array(z.strictObject({ name: z.string(), namespace: text, readyExpr: text }))
    .optional()
    .describe('HelmReleases that must be ready first.'),
  values: freeForm.optional().describe('Merged over valuesFrom.'),
  valuesFrom: z
    .array(
      z.strictObject({
        kind: z.enum(['Secret', 'ConfigMap']),
        name,
        valuesKey: z
          .string()
          .max(253)
          .regex(/^[-._a-zA-Z0-9]+$/, 'may hold only letters, digits, "-", "_" and ".".')
          .optional(),
        targetPath: z.string().max(250).optional(),
        optional: flag,
        literal: flag,
      }),
    )
    .optional()
    .describe('Merged in order.'),
  commonMetadata: metadata.describe('Set on every object of the release.'),
  postRenderers: z.array(z.strictObject({ kustomize: kustomize.optional() })).optional(),
  postRenderStrategy: z.enum(['nohooks', 'combined', 'separate']).optional(),
  driftDetection: driftDetectionSchema().optional(),
  waitStrategy: z.strictObject({ name: z.enum(['poller', 'legacy']) }).optional(),
  healthCheckExprs: z
    .array(z.strictObject({ apiVersion: z.string(), kind: text, current: z.string(), inProgress: text, failed: text }))
    .optional(),
  install: z
    .strictObject({
      ...release,
      remediation: z.strictObject(remediation).optional(),
      createNamespace: flag,
      replace: flag,
      skipCRDs: flag,
      serverSideApply: flag,
    })
    .optional(),
  upgrade: z
    .strictObject({
      ...release,
      remediation: z
        .strictObject({ ...remediation, strategy: z.enum(['rollback', 'uninstall']).optional() })
        .optional(),
      force: flag,
      cleanupOnFail: flag,
      preserveValues: flag,
      serverSideApply,
      chartNameChangeStrategy: z.enum(['InPlaceUpdate', 'Reinstall']).optional(),
    })
    .optional(),
  test: z
    .strictObject({
      enable: flag,
      timeout: duration.optional(),
      ignoreFailures: flag,
      filters: z.array(z.strictObject({ name, exclude: flag })).optional(),
    })
    .optional(),
  rollback: z
    .strictObject({
      ...action,
      disableWaitForJobs: flag,
      force: flag,
      recreate: flag,
      cleanupOnFail: flag,
      serverSideApply,
    })
    .optional(),
  uninstall: z
    .strictObject({
      ...action,
      keepHistory: flag,
      deletionPropagation: z.enum(['background', 'foreground', 'orphan']).optional(),
    })
    .optional(),
});

export type HelmReleaseSpec = z.infer<typeof helmReleaseSpecSchema>;

/** Below these keys a null means "remove". */
const FREE_FORM = ['values', 'value', 'patchesStrategicMerge'];

/** Invalid ignore rules are left out: they stop healing, which `policyOfHelmRelease` sees to, but not releasing. */
export function parseHelmReleaseSpec(object: JsonObject): Validated<HelmReleaseSpec> {
  const spec = objectAt(withoutNulls(objectAt(object, 'spec'), FREE_FORM));
  const rulesAreValid = driftDetectionSchema().shape.ignore.safeParse(dig(spec, 'driftDetection', 'ignore')).success;
  const { ignore: _invalid, ...driftDetection } = objectAt(spec, 'driftDetection');
  const result = validate(helmReleaseSpecSchema, rulesAreValid ? spec : { ...spec, driftDetection }, ['spec']);
  const problems = [...(result.ok ? [] : result.problems), ...chartProblems(spec), ...kubeConfigProblems(spec)];
  return problems.length > 0 ? { ok: false, problems } : result;
}

function kubeConfigProblems(spec: JsonObject): Problem[] {
  const { secretRef, configMapRef } = objectAt(spec, 'kubeConfig');
  const path = ['spec', 'kubeConfig'];
  if (secretRef && configMapRef)
    return [{ path: [...path, 'configMapRef'], message: 'cannot be used with secretRef. Remove one.' }];
  return !spec.kubeConfig || secretRef || configMapRef
    ? []
    : [required([...path, 'secretRef'], ', unless configMapRef is given')];
}

function chartProblems({ chart, chartRef }: JsonObject): Problem[] {
  if (chart && chartRef) return [{ path: ['spec', 'chartRef'], message: 'cannot be used with chart. Remove one.' }];
  return chart || chartRef ? [] : [required(['spec', 'chart'], ', unless chartRef is given')];
}
