import { describe, expect, it } from 'vitest';
import { parseHelmReleaseSpec } from '../../../src/owners/flux/helm-release-schema.js';
import { checkReadyExpression, evaluateReady } from '../../../src/owners/flux/ready-expression.js';

describe('a HelmRelease spec', () => {
  const base = { interval: '1m', chartRef: { kind: 'OCIRepository', name: 'app' } };

  it('keeps nulls only in values', () => {
    const result = parseHelmReleaseSpec({ spec: { ...base, install: null, values: { a: { b: null } } } });
    expect(result).toEqual({ ok: true, value: { ...base, values: { a: { b: null } } } });
  });

  it('needs exactly one of chart and chartRef', () => {
    const chart = { spec: { chart: 'app', sourceRef: { kind: 'HelmRepository', name: 'app' } } };
    expect(parseHelmReleaseSpec({ spec: { ...base, chart } }).ok).toBe(false);
    expect(parseHelmReleaseSpec({ spec: { interval: '1m' } }).ok).toBe(false);
  });

  it('survives an invalid ignore rule', () => {
    const result = parseHelmReleaseSpec({ spec: { ...base, driftDetection: { mode: 'warn', ignore: [{ pth: 1 }] } } });
    expect(result).toEqual({ ok: true, value: { ...base, driftDetection: { mode: 'warn' } } });
  });
});

describe('readyExpr', () => {
  const dep = { metadata: { generation: 2, name: `${'a'.repeat(60)}!` }, status: { conditions: [{ type: 'Ready' }] } };

  it.each([
    ['dep.metadata.generation + 1 == self.spec.n', true],
    ["dep.status.conditions.filter(c, c.type == 'Ready').all(c, c.type.matches('(?i)^ready'))", true],
    ["(dep.metadata.name).matches('^(a+)+$') || 'matches'.matches('x')", false],
    ['has(dep.status.absent)', false],
  ])('evaluates %s', (expression, expected) => {
    expect(evaluateReady(expression, dep, { spec: { n: 3 } })).toBe(expected);
  });

  it.each(['dep.', 'other.x', '1 + 1', `[[1]]${'.map(a, a + a)'.repeat(3)} == []`])('refuses %s', (expression) => {
    expect(() => checkReadyExpression(expression)).toThrow('Cannot use readyExpr');
  });

  it('fails on an absent field, on a result that is no boolean, and on endless work', () => {
    expect(() => evaluateReady('dep.absent == 1', dep, {})).toThrow('absent');
    expect(() => evaluateReady('dep.metadata', dep, {})).toThrow('neither true nor false');
    const list = Array.from({ length: 1000 }, (_, i) => i);
    const endless = 'dep.list.all(a, dep.list.all(b, dep.list.all(c, dep.list.all(d, true))))';
    expect(() => evaluateReady(endless, { list }, {})).toThrow('timed out');
  });
});
