import { describe, expect, test } from 'vitest';
import type { Autoscaler } from '../../src/drift/autoscaling.js';
import type { Finding } from '../../src/drift/finding.js';
import { type Conditions, objectionTo } from '../../src/write/preflight.js';

const ref = { apiVersion: 'apps/v1', kind: 'Deployment', namespace: 'shop', name: 'web' };
const hpa: Autoscaler = { kind: 'HorizontalPodAutoscaler', name: 'web', target: '', minReplicas: 1, allowsZero: false };
const keda: Autoscaler = { ...hpa, kind: 'ScaledObject', allowsZero: true };
const scaledTo = (actual: number, by?: string) => ({ type: 'changed', expected: 2, actual, by }) as Finding;
const paused = 'paused until 2030-01-01T00:00:00Z (incident)';

describe('the preflight', () => {
  test.for<[Conditions, string, boolean, string]>([
    [{ releaseMoved: true }, 'moved', false, 'Helm changed the release meanwhile.'],
    [{ policiesChanged: true }, 'policies', true, 'A policy or the owner of the release has just changed.'],
    [{ autoscaler: hpa }, 'autoscaler', true, 'HorizontalPodAutoscaler web has just taken over its replicas.'],
    [{ paused }, 'pause', true, `It has just been ${paused}.`],
    [{ namespaceTerminating: true }, 'namespace', false, 'The namespace shop is being deleted.'],
  ])('objects under %j', ([conditions, cause, stale, refusal]) => {
    const objection = objectionTo({ ref, replicas: scaledTo(5) }, conditions);
    expect(objection).toMatchObject({ cause, refusal: expect.stringContaining(refusal) });
    expect(objection?.stale ?? false).toBe(stale);
  });

  test('gives its objections in a fixed order, and none once all have gone', () => {
    const all = Object.entries({
      releaseMoved: true,
      policiesChanged: true,
      autoscaler: hpa,
      paused,
      namespaceTerminating: true,
    });
    const causes = [0, 1, 2, 3, 4, 5].map(
      (gone) => objectionTo({ ref, replicas: scaledTo(5) }, Object.fromEntries(all.slice(gone)))?.cause,
    );
    expect(causes).toEqual(['moved', 'policies', 'autoscaler', 'pause', 'namespace', undefined]);
  });

  test.for<[string, Finding | undefined, Autoscaler | undefined, boolean]>([
    ['a write that leaves the replicas alone', undefined, hpa, false],
    ['replicas that nothing scales', scaledTo(5, 'kubectl'), undefined, false],
    ['replicas that an autoscaler sets', scaledTo(5, 'kubectl'), hpa, true],
    ['a zero, at which an HPA stops', scaledTo(0), hpa, false],
    ['a zero that KEDA may set', scaledTo(0), keda, true],
    ["a person's count while KEDA is paused at another", scaledTo(5, 'kubectl'), { ...keda, paused: { at: 1 } }, false],
    ['the count at which KEDA is paused', scaledTo(1, 'kubectl'), { ...keda, paused: { at: 1 } }, true],
  ])('judges %s', ([, replicas, autoscaler, objects]) => {
    expect(objectionTo({ ref, replicas }, { autoscaler })?.cause).toBe(objects ? 'autoscaler' : undefined);
  });
});
