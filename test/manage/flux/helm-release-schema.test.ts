import { describe, expect, it } from 'vitest';
import { parseHelmReleaseSpec } from '../../../src/manage/flux/helm-release-schema.js';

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

  it('needs exactly one way to reach another cluster', () => {
    const [secretRef, configMapRef] = [{ name: 'a' }, { name: 'b' }];
    const ways = [{}, { secretRef }, { configMapRef }, { secretRef, configMapRef }];
    expect(ways.map((kubeConfig) => parseHelmReleaseSpec({ spec: { ...base, kubeConfig } }).ok)).toEqual([
      false,
      true,
      true,
      false,
    ]);
  });

  it('survives an invalid ignore rule', () => {
    const result = parseHelmReleaseSpec({ spec: { ...base, driftDetection: { mode: 'warn', ignore: [{ pth: 1 }] } } });
    expect(result).toEqual({ ok: true, value: { ...base, driftDetection: { mode: 'warn' } } });
  });
});
