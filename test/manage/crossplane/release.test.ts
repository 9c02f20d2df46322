import { describe, expect, it } from 'vitest';
import type { JsonObject } from '../../../src/common/json.js';
import { checkProviderConfig, checkRelease } from '../../../src/manage/crossplane/check.js';
import { desiredOf, removalOf, targetOf } from '../../../src/manage/crossplane/desired.js';
import { releaseStatusSchema } from '../../../src/manage/crossplane/schemas.js';
import { progressOf, recordOf, statusOf } from '../../../src/manage/crossplane/status.js';
import type { Inputs } from '../../../src/manage/lifecycle/managed-api.js';
import type { Snapshot, StatusUpdate } from '../../../src/manage/lifecycle/status.js';
import type { ChartSource } from '../../../src/manage/sources/chart-request.js';
import { describeProblem } from '../../../src/policy/validate.js';

const DIGEST = `sha256:${'a'.repeat(64)}`;
const HEAD: Snapshot = {
  revision: 2,
  status: 'deployed',
  description: 'Upgrade complete',
  chartName: 'app',
  chartVersion: '1.0.0',
  valuesDigest: 'values',
  manifestDigest: 'sha256:made',
  firstDeployedAt: 0,
  lastDeployedAt: 0,
  tests: [],
};

function release(forProvider: JsonObject = {}, spec: JsonObject = {}): JsonObject {
  return {
    apiVersion: 'helm.m.crossplane.io/v1beta1',
    kind: 'Release',
    metadata: { name: 'app', namespace: 'team', generation: 1 },
    spec: { forProvider: { chart: { repository: 'https://example.test', name: 'app' }, ...forProvider }, ...spec },
  };
}

function inputs(overrides: Partial<Inputs> = {}, sources: ChartSource[] = []): Inputs {
  return {
    read: async () => ({ metadata: { name: 'default' }, spec: { credentials: { source: 'InjectedIdentity' } } }),
    setStatus: async () => {},
    async chart({ source }) {
      sources.push(source);
      return { path: '', name: 'app', version: '1.0.0', identity: 'app@1.0.0' };
    },
    noCrossNamespaceRefs: false,
    trust: { trusted: true },
    now: () => 0,
    ...overrides,
  };
}

async function sourceOf(object: JsonObject): Promise<ChartSource | undefined> {
  const sources: ChartSource[] = [];
  await desiredOf(object, inputs({}, sources));
  return sources[0];
}

describe('checking', () => {
  it.each<[string, JsonObject]>([
    ['chart.repository: is required', release({ chart: {} })],
    ['chart.digest: works only', release({ chart: { url: 'https://example.test/a.tgz', digest: DIGEST } })],
    ['valuesFrom[0]: needs configMapKeyRef or', release({ valuesFrom: [{}] })],
    ['secretKeyRef.namespace: unknown', release({ valuesFrom: [{ secretKeyRef: { name: 'a', namespace: 'b' } }] })],
    ['set[0]: needs value', release({ set: [{ name: 'a' }] })],
    ['waitTimeout: must be a duration', release({ waitTimeout: 'soon' })],
    ['managementPolicies: must include Observe', release({}, { managementPolicies: ['Create'] })],
    ['[0].namespace: must be team', release({}, { connectionDetails: [{ namespace: 'other' }] })],
    ['[0].fieldPath: is malformed', release({}, { connectionDetails: [{ fieldPath: 'a..b' }] })],
  ])('reports %s', (says, object) => {
    expect(checkRelease(object).map(describeProblem).join('\n')).toContain(says);
  });

  it.each<[string, JsonObject]>([
    ['helm.crossplane.io/v1beta1', { name: '', namespace: '' }],
    ['helm.m.crossplane.io/v1beta1', { name: '' }],
  ])(
    'takes a %s Release as provider-helm writes it back, and pulls without a login',
    async (apiVersion, pullSecretRef) => {
      const chart = { repository: 'https://example.test', name: 'app', pullSecretRef };
      const object = { ...release({ chart, namespace: 'team', values: null, waitTimeout: '5m0s' }), apiVersion };
      expect(checkRelease(object)).toEqual([]);
      expect(await sourceOf(object)).toMatchObject({ auth: undefined });
    },
  );

  it('warns of a field that changes nothing', async () => {
    const { warnings } = await desiredOf(release({ ssaForceConflicts: false }), inputs({ helmMajor: 3 }));
    expect(warnings).toEqual([expect.stringContaining('ssaForceConflicts')]);
  });

  it('refuses credentials from the environment, and cloud identities', () => {
    const spec = { credentials: { source: 'Environment' }, identity: { type: 'UpboundTokens', source: 'None' } };
    expect(checkProviderConfig({ spec }).map(({ path }) => path.join('.'))).toEqual([
      'spec.identity',
      'spec.credentials.source',
    ]);
  });
});

describe('a Release', () => {
  it.each<[string, object]>([
    ['oci://host:5000/a/app:1.0.0+b', { kind: 'oci', url: 'oci://host:5000/a/app', tag: '1.0.0_b' }],
    [`oci://host:5000/app@${DIGEST}`, { kind: 'registry', url: 'oci://host:5000', chart: 'app', digest: DIGEST }],
  ])('reads the URL %s', async (url, source) => {
    expect(await sourceOf(release({ chart: { url } }))).toMatchObject(source);
  });

  it('is confined on a shared cluster', async () => {
    const shared = inputs({ defaultServiceAccount: 'deployer', noCrossNamespaceRefs: true });
    expect(await targetOf(release(), shared)).toMatchObject({ actAs: 'system:serviceaccount:team:deployer' });
    await expect(targetOf(release({ namespace: 'other' }), shared)).rejects.toThrow('--no-cross-namespace-refs');
  });

  it('keeps its release if either policy says so', () => {
    expect(removalOf(release())).toBeDefined();
    expect(removalOf(release({}, { deletionPolicy: 'Orphan' }))).toBeUndefined();
    expect(removalOf(release({}, { managementPolicies: ['Observe', 'Create'] }))).toBeUndefined();
  });

  it("keeps progress and its own manifests in provider-helm's fields, stably", async () => {
    const desired = await desiredOf(release(), inputs());
    const progress = { installFailures: 0, upgradeFailures: 2, lastAction: 'upgrade' } as const;
    const update: StatusUpdate = {
      phase: { kind: 'exhausted', message: 'Failed.' },
      attempt: { action: 'upgrade', ok: false, durationMs: 1, message: 'Helm said no.', made: HEAD },
      head: HEAD,
      desired,
      progress,
      warnings: [],
    };
    const status = statusOf(release(), update, 0);
    const object = { ...release(), status };
    expect(releaseStatusSchema.parse(status)).toEqual(status);
    expect(statusOf(object, update, 60_000)).toEqual(status);
    expect(statusOf(object, { ...update, attempt: undefined }, 60_000)).toEqual(status);
    expect(recordOf(object).manifests).toEqual([HEAD.manifestDigest]);
    expect(progressOf(object, desired)).toEqual(progress);
    expect(progressOf(object, { ...desired, values: { a: 1 } })).toMatchObject({ upgradeFailures: 0 });
  });

  it('stays at the version that it first chose, and takes ownership only once', async () => {
    const fresh = release({ takeOwnership: true });
    const desired = await desiredOf(fresh, inputs());
    const progress = progressOf(fresh, desired);
    const status = statusOf(fresh, { phase: { kind: 'ready' }, head: HEAD, desired, progress, warnings: [] }, 0);
    expect(desired.install.takeOwnership).toBe(true);
    expect((await desiredOf({ ...fresh, status }, inputs())).upgrade.takeOwnership).toBe(false);
    expect(await sourceOf(fresh)).toMatchObject({ version: undefined });
    expect(await sourceOf({ ...fresh, status })).toMatchObject({ version: '1.0.0' });
  });
});
