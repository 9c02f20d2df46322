import * as z from 'zod';
import { dig, type Json, type JsonObject, objectAt } from '../../common/json.js';
import { targetSchema } from '../../policy/rules.js';
import { type Problem, type Validated, validate, withoutNulls } from '../../policy/validate.js';
import { driftDetectionSchema } from '../../release/owners/flux.js';
import { flag, problemIf, requiredIf, section, sections, text } from '../lifecycle/validation.js';

const DURATION = /^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$/;

const name = z.string().min(1, 'must not be empty.').max(253, 'must have at most 253 characters.');
const namespace = z.string().min(1, 'must not be empty.').max(63, 'must have at most 63 characters.').optional();
const strings = z.record(z.string(), z.string()).optional();
const metadata = section({ labels: strings, annotations: strings });
const localRef = section({ name: z.string() });
const isMap = (value: unknown): boolean => typeof value === 'object' && value !== null && !Array.isArray(value);
const freeForm = z.custom<JsonObject>(isMap, 'must be a map of keys to values.');

export const duration = z.string().regex(DURATION, 'must be a duration, such as 30s or 1h30m.');
export const chartSourceType = { apiVersion: text(), kind: z.enum(['HelmRepository', 'GitRepository', 'Bucket']) };

const chart = z.strictObject({
  metadata,
  spec: z.strictObject({
    chart: z.string().min(1, 'must not be empty.').max(2048).describe('The name of the chart, or its path in Git.'),
    version: text('A version or a semver range. Absent, the newest.'),
    sourceRef: z.strictObject({ ...chartSourceType, name, namespace }),
    interval: duration.optional(),
    reconcileStrategy: z.enum(['ChartVersion', 'Revision']).optional(),
    valuesFiles: z.array(z.string()).optional(),
    valuesFile: text('The older form of valuesFiles. It is merged first.'),
    ignoreMissingValuesFiles: flag(),
    verify: section({ provider: z.enum(['cosign', 'notation']).optional(), secretRef: localRef }),
  }),
});

const action = { timeout: duration.optional(), disableHooks: flag(), disableWait: flag() };
const release = {
  ...action,
  disableWaitForJobs: flag(),
  disableOpenAPIValidation: flag(),
  disableSchemaValidation: flag(),
  disableTakeOwnership: flag(),
  crds: z.enum(['Skip', 'Create', 'CreateReplace']).optional(),
  strategy: section({ name: z.enum(['RemediateOnFailure', 'RetryOnFailure']), retryInterval: duration.optional() }),
};
const remediation = {
  retries: z.int().optional().describe('Negative for no end.'),
  ignoreTestFailures: flag(),
  remediateLastFailure: flag(),
};
const serverSideApply = z.enum(['enabled', 'disabled', 'auto']).optional();

const operation = z.strictObject({
  op: z.enum(['test', 'remove', 'add', 'replace', 'move', 'copy']),
  path: z.string(),
  from: text(),
  value: z.custom<Json>().optional(),
});

const kustomize = z.strictObject({
  patches: sections({ patch: z.string(), target: targetSchema().optional() }),
  patchesStrategicMerge: z.array(freeForm).optional().describe('An older form of patches.'),
  patchesJson6902: sections({ patch: z.array(operation), target: targetSchema() }).describe(
    'An older form of patches.',
  ),
  images: sections({ name: z.string(), newName: text(), newTag: text(), digest: text() }),
});

export const helmReleaseSpecSchema = z.strictObject({
  chart: chart.optional().describe('A chart in a source. Give this or chartRef.'),
  chartRef: section({
    apiVersion: text(),
    kind: z.enum(['OCIRepository', 'HelmChart', 'ExternalArtifact']),
    name,
    namespace,
  }).describe('A source that is itself the chart. Give this or chart.'),
  interval: duration.describe('How often to look for a new chart.'),
  timeout: duration.optional().describe('The time limit of each Helm action that sets none.'),
  suspend: flag(),
  releaseName: z.string().min(1, 'must not be empty.').max(53, 'must have at most 53 characters.').optional(),
  targetNamespace: namespace,
  storageNamespace: namespace,
  serviceAccountName: name.optional().describe('The ServiceAccount to act as.'),
  kubeConfig: section({ secretRef: section({ name: z.string(), key: text() }), configMapRef: localRef }).describe(
    'Another cluster to release to.',
  ),
  persistentClient: flag(),
  maxHistory: z.int().optional().describe('How many revisions Helm keeps; 0 for all.'),
  dependsOn: sections({ name: z.string(), namespace: text(), readyExpr: text() }).describe(
    'HelmReleases that must be ready first.',
  ),
  values: freeForm.optional().describe('Merged over valuesFrom.'),
  valuesFrom: sections({
    kind: z.enum(['Secret', 'ConfigMap']),
    name,
    valuesKey: z
      .string()
      .max(253)
      .regex(/^[-._a-zA-Z0-9]+$/, 'may hold only letters, digits, "-", "_" and ".".')
      .optional(),
    targetPath: z.string().max(250).optional(),
    optional: flag(),
    literal: flag(),
  }).describe('Merged in order.'),
  commonMetadata: metadata.describe('Set on every object of the release.'),
  postRenderers: sections({ kustomize: kustomize.optional() }),
  postRenderStrategy: z.enum(['nohooks', 'combined', 'separate']).optional(),
  driftDetection: driftDetectionSchema().optional(),
  waitStrategy: section({ name: z.enum(['poller', 'legacy']) }),
  healthCheckExprs: sections({
    apiVersion: z.string(),
    kind: text(),
    current: z.string(),
    inProgress: text(),
    failed: text(),
  }),
  install: section({
    ...release,
    remediation: section(remediation),
    createNamespace: flag(),
    replace: flag(),
    skipCRDs: flag(),
    serverSideApply: flag(),
  }),
  upgrade: section({
    ...release,
    remediation: section({ ...remediation, strategy: z.enum(['rollback', 'uninstall']).optional() }),
    force: flag(),
    cleanupOnFail: flag(),
    preserveValues: flag(),
    serverSideApply,
    chartNameChangeStrategy: z.enum(['InPlaceUpdate', 'Reinstall']).optional(),
  }),
  test: section({
    enable: flag(),
    timeout: duration.optional(),
    ignoreFailures: flag(),
    filters: sections({ name, exclude: flag() }),
  }),
  rollback: section({
    ...action,
    disableWaitForJobs: flag(),
    force: flag(),
    recreate: flag(),
    cleanupOnFail: flag(),
    serverSideApply,
  }),
  uninstall: section({
    ...action,
    keepHistory: flag(),
    deletionPropagation: z.enum(['background', 'foreground', 'orphan']).optional(),
  }),
});

export type HelmReleaseSpec = z.infer<typeof helmReleaseSpecSchema>;

/** Below these keys a null means "remove". */
const FREE_FORM = ['values', 'value', 'patchesStrategicMerge'];

/** Validates a HelmRelease's spec. It leaves out invalid ignore rules, since those stop healing but not releasing. */
export function parseHelmReleaseSpec(object: JsonObject): Validated<HelmReleaseSpec> {
  const spec = objectAt(withoutNulls(objectAt(object, 'spec'), FREE_FORM));
  const rulesAreValid = driftDetectionSchema().shape.ignore.safeParse(dig(spec, 'driftDetection', 'ignore')).success;
  const { ignore: _invalid, ...driftDetection } = objectAt(spec, 'driftDetection');
  const result = validate(helmReleaseSpecSchema, rulesAreValid ? spec : { ...spec, driftDetection }, ['spec']);
  const problems = [
    ...(result.ok ? [] : result.problems),
    ...exactlyOne(spec, ['spec'], 'chart', 'chartRef'),
    ...(spec.kubeConfig
      ? exactlyOne(objectAt(spec, 'kubeConfig'), ['spec', 'kubeConfig'], 'secretRef', 'configMapRef')
      : []),
  ];
  return problems.length > 0 ? { ok: false, problems } : result;
}

function exactlyOne(parent: JsonObject, at: readonly string[], first: string, second: string): Problem[] {
  return [
    ...problemIf(parent[first] && parent[second], [...at, second], `cannot be used with ${first}. Remove one.`),
    ...requiredIf(!parent[first] && !parent[second], [...at, first], `, unless ${second} is given`),
  ];
}
