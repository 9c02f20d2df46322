import { expect, it } from 'vitest';
import type { JsonObject } from '../../src/common/json.js';
import { compare } from '../../src/drift/compare.js';
import { judgeCommand } from '../../src/drift/controller-settings.js';
import { UNKNOWN_SCHEMA } from '../../src/drift/schema.js';

const annotated = (key: string, value = 'true') => ({ metadata: { annotations: { [key]: value } } });
const TRIGGER = { kind: 'exempt', cause: 'bookkeeping' };
const PAUSE = { kind: 'drift', hold: { neverDenied: true } };

it.for<[string, JsonObject, object | undefined]>([
  ['Rollout.argoproj.io', { spec: { restartAt: '2030-01-01T00:00:00Z' } }, TRIGGER],
  ['Rollout.argoproj.io', { spec: { paused: true } }, PAUSE],
  ['Rollout.argoproj.io', { spec: { paused: false } }, TRIGGER],
  ['Rollout.argoproj.io', { spec: { minReadySeconds: 9 } }, undefined],
  ['Application.argoproj.io', { operation: { sync: { revision: 'HEAD' } } }, TRIGGER],
  ['Canary.flagger.app', { spec: { suspend: true } }, PAUSE],
  ['ExternalSecret.external-secrets.io', annotated('force-sync'), TRIGGER],
  ['ScaledObject.keda.sh', annotated('autoscaling.keda.sh/paused'), PAUSE],
  ['ScaledJob.keda.sh', annotated('autoscaling.keda.sh/paused'), PAUSE],
  ['ScaledObject.keda.sh', annotated('autoscaling.keda.sh/paused-replicas', '0'), PAUSE],
  ['HelmRelease.helm.toolkit.fluxcd.io', annotated('reconcile.fluxcd.io/requestedAt'), TRIGGER],
  ['HelmRelease.helm.toolkit.fluxcd.io', { spec: { suspend: true } }, PAUSE],
  ['Bucket.s3.example.test', annotated('crossplane.io/paused'), PAUSE],
  ['Prometheus.monitoring.coreos.com', { spec: { paused: true } }, PAUSE],
  ['Deployment.apps', { spec: { paused: true } }, undefined],
  ['Deployment.apps', annotated('force-sync'), undefined],
])('judges %s with %j', ([groupKind, edit, expected]) => {
  const [kind, ...group] = groupKind.split('.');
  const declared = { apiVersion: `${group.join('.')}/v1`, kind };
  const verdicts = compare(declared, { ...declared, ...edit }, UNKNOWN_SCHEMA, () => false).map((one) =>
    judgeCommand(one, declared),
  );
  expect(verdicts).toMatchObject([expected]);
});
