import { generateKeyPairSync } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { KeelsonError } from '../../../src/common/errors.js';
import { type JsonObject, stringAt } from '../../../src/common/json.js';
import { conditionsOf } from '../../../src/kube/conditions.js';
import { checkSource } from '../../../src/manage/flux/check.js';
import { FLUX_CRDS } from '../../../src/manage/flux/crds.js';
import { chartOf } from '../../../src/manage/flux/source-chart.js';
import type { Inputs } from '../../../src/manage/lifecycle/managed-api.js';
import type { ChartRequest } from '../../../src/manage/sources/chart-request.js';
import { SourceError, VerificationError } from '../../../src/manage/sources/fetching.js';
import { cluster } from '../../support/shared-cluster.js';

const metadata = { namespace: 'team', name: 'src', generation: 1 };
const artifact = { url: 'http://127.0.0.1/a.tgz', digest: 'sha256:00', revision: 'v1@sha256:11' };
const URLS: Record<string, string> = { OCIRepository: 'oci://127.0.0.1/app' };

function source(kind: string, spec: JsonObject = {}, rest: JsonObject = {}): JsonObject {
  return { kind, metadata, spec: { url: URLS[kind] ?? 'https://127.0.0.1/x', interval: '5m', ...spec }, ...rest };
}

function secret(data: Record<string, string>): JsonObject {
  return {
    kind: 'Secret',
    metadata,
    data: Object.fromEntries(Object.entries(data).map(([key, value]) => [key, btoa(value)])),
  };
}

function helmChart(spec: JsonObject = {}, rest: JsonObject = {}): JsonObject {
  const sourceRef = { kind: 'HelmRepository', name: 'src' };
  return { kind: 'HelmChart', metadata, spec: { chart: 'app', interval: '2m', sourceRef, ...spec }, ...rest };
}

const PAIR = generateKeyPairSync('ec', {
  namedCurve: 'P-256',
  publicKeyEncoding: { type: 'spki', format: 'pem' },
  privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
});
const signed = (verify: JsonObject = {}): JsonObject =>
  source('OCIRepository', { verify: { secretRef: { name: 'src' }, ...verify } });
const REGISTRY = source('HelmRepository', { type: 'oci', url: 'oci://127.0.0.1' });
const CLAIMED = { metadata: { ...metadata, finalizers: ['finalizers.fluxcd.io'] } };

const templated = (kind: string, spec: JsonObject = {}): JsonObject => ({
  metadata,
  spec: { interval: '10m', chart: { spec: { chart: 'app', sourceRef: { kind, name: 'src' }, ...spec } } },
});
const referring = (kind: string, namespace?: string): JsonObject => ({
  metadata,
  spec: { chartRef: { kind, name: 'src', namespace } },
});

/** Nothing is fetched: requests are only recorded. */
class World implements Inputs {
  readonly requests: ChartRequest[] = [];
  readonly written: JsonObject[] = [];
  readonly noCrossNamespaceRefs = true;
  readonly trust = { trusted: true } as const;
  checkedAt = 5000;
  failure?: Error;
  constructor(readonly objects: JsonObject[]) {}
  now = (): number => 5000;
  read: Inputs['read'] = async ({ kind }) => this.objects.find((object) => object.kind === kind);
  setStatus: Inputs['setStatus'] = async ({ kind }, _object, status) => {
    this.written.push(status);
    for (const object of this.objects) if (object.kind === kind) object.status = status;
  };
  chart: Inputs['chart'] = async (request) => {
    this.requests.push(request);
    if (this.failure) throw this.failure;
    return { path: '', name: 'app', version: '1.0.0', identity: '', checkedAt: this.checkedAt };
  };
}

describe('a source', () => {
  const secretRef = { name: 'src' };
  it.each<[string, JsonObject, JsonObject[], object]>([
    [
      'HelmRepository',
      templated('HelmRepository', { version: '1.x', valuesFiles: ['a.yaml'] }),
      [
        source('HelmRepository', { secretRef, certSecretRef: secretRef }),
        secret({ username: 'u', password: 'p', 'ca.crt': 'CA' }),
      ],
      {
        source: { kind: 'repository', version: '1.x', auth: { password: 'p' }, tls: { ca: 'CA' } },
        valuesFiles: ['a.yaml'],
        intervalMs: 300_000,
      },
    ],
    [
      'OCI HelmRepository',
      templated('HelmRepository'),
      [
        source('HelmRepository', { type: 'oci', url: 'oci://127.0.0.1', insecure: true, secretRef }),
        secret({ '.dockerconfigjson': '{}' }),
      ],
      { source: { kind: 'registry', plainHttp: true, dockerConfigJson: '{}' }, intervalMs: 600_000 },
    ],
    [
      'suspended OCIRepository',
      referring('OCIRepository'),
      [source('OCIRepository', { ref: { tag: 'v1' }, suspend: true })],
      { source: { kind: 'oci', tag: 'v1' }, reconcileStrategy: 'Revision', frozen: true },
    ],
    [
      'GitRepository',
      templated('GitRepository', { reconcileStrategy: 'Revision' }),
      [
        source('GitRepository', { url: 'ssh://git@127.0.0.1/x', secretRef }),
        secret({ identity: 'K', known_hosts: 'H' }),
      ],
      { source: { kind: 'git', path: 'app', ssh: { identity: 'K', knownHosts: 'H' } }, reconcileStrategy: 'Revision' },
    ],
    [
      'published and verified GitRepository',
      templated('GitRepository'),
      [source('GitRepository', { verify: { secretRef } }, { status: { artifact } })],
      { source: { kind: 'artifact', ...artifact, path: 'app' } },
    ],
    [
      'published HelmRepository',
      templated('HelmRepository'),
      [source('HelmRepository', {}, { status: { artifact } })],
      { source: { kind: 'repository', index: artifact } },
    ],
    [
      'published HelmChart',
      referring('HelmChart'),
      [source('HelmChart', {}, { status: { artifact } })],
      { source: { kind: 'artifact' } },
    ],
    [
      'suspended HelmChart',
      referring('HelmChart'),
      [
        helmChart({ version: '1.x', valuesFiles: ['a.yaml'], suspend: true }),
        source('HelmRepository', { type: 'oci', url: 'oci://127.0.0.1' }),
      ],
      {
        source: { kind: 'registry', chart: 'app', version: '1.x' },
        valuesFiles: ['a.yaml'],
        intervalMs: 120_000,
        frozen: true,
      },
    ],
  ])('becomes a request: %s', async (_name, release, objects, request) => {
    const world = new World(objects);
    await chartOf(release, world);
    expect(world.requests).toMatchObject([request]);
  });

  it.each<[string, JsonObject, JsonObject[], boolean]>([
    ['does not exist', referring('OCIRepository'), [], false],
    ['Secret team/src', referring('OCIRepository'), [source('OCIRepository', { secretRef })], false],
    ['--no-cross-namespace-refs', referring('OCIRepository', 'other'), [source('OCIRepository')], true],
    ['spec.verify of', referring('OCIRepository'), [source('OCIRepository', { verify: {} })], true],
    ['spec.provider of', referring('OCIRepository'), [source('OCIRepository', { provider: 'aws' })], true],
    ['keyless', templated('HelmRepository', { verify: {} }), [REGISTRY], true],
    ['keyless', referring('HelmChart'), [helmChart({ verify: { provider: 'cosign' } }), REGISTRY], true],
    ['notation', templated('HelmRepository', { verify: { secretRef, provider: 'notation' } }), [REGISTRY], true],
    [
      'spec.verify.matchOIDCIdentity',
      referring('OCIRepository'),
      [signed({ matchOIDCIdentity: [{ issuer: 'a', subject: 'b' }] })],
      true,
    ],
    [
      'spec.verify.trustedRootSecretRef',
      referring('OCIRepository'),
      [signed({ trustedRootSecretRef: secretRef })],
      true,
    ],
    ['type oci', templated('HelmRepository', { verify: { secretRef } }), [source('HelmRepository')], true],
    [
      'type oci',
      templated('GitRepository', { verify: { secretRef } }),
      [source('GitRepository', {}, { status: { artifact } })],
      true,
    ],
    ['verify.secretRef, does not exist', referring('OCIRepository'), [signed()], false],
    ['has no public key', referring('OCIRepository'), [signed(), secret({})], false],
    ['has no public key', referring('OCIRepository'), [signed(), secret({ key: PAIR.publicKey })], false],
    ['b.pub in', referring('OCIRepository'), [signed(), secret({ 'a.pub': PAIR.publicKey, 'b.pub': '' })], false],
    ['a.pub in', referring('OCIRepository'), [signed(), secret({ 'a.pub': PAIR.privateKey })], false],
    [
      'is not verified',
      referring('OCIRepository'),
      [source('OCIRepository', { verify: { secretRef }, suspend: true }, { status: { artifact } })],
      false,
    ],
    ['spec.sourceRef of HelmChart', referring('HelmChart'), [helmChart()], false],
    ['from source-controller yet', referring('HelmChart'), [helmChart({}, CLAIMED), source('HelmRepository')], true],
    ['create HelmRepository', referring('HelmChart'), [helmChart(), source('HelmRepository', {}, CLAIMED)], true],
    ['has no artifact', templated('Bucket'), [source('Bucket')], true],
    [
      'has changed since',
      templated('Bucket'),
      [source('Bucket', {}, { status: { artifact, observedGeneration: 0 } })],
      false,
    ],
  ])('blocks the release: %s', async (text, release, objects, stalled) => {
    await expect(chartOf(release, new World(objects))).rejects.toMatchObject({
      message: expect.stringContaining(text),
      stalled,
    });
  });

  it('is fetched again when someone asks', async () => {
    const annotations = { 'reconcile.fluxcd.io/requestedAt': 'now' };
    const world = new World([source('OCIRepository', {}, { metadata: { ...metadata, annotations } })]);
    await chartOf(referring('OCIRepository'), world);
    expect(world.requests[0]?.refresh).toContain('now');
    expect(stringAt(world.written[0], 'lastHandledReconcileAt')).toBe('now');
  });
});

describe('the Ready condition', () => {
  it('does not flap between releases that disagree', async () => {
    const world = new World([source('HelmRepository')]);
    const pass = async (failure: Error | undefined, checkedAt: number): Promise<unknown> =>
      chartOf(templated('HelmRepository'), Object.assign(world, { failure, checkedAt })).catch(() => undefined);
    await pass(undefined, 5000);
    await pass(new KeelsonError('no such chart'), 0);
    for (const port of [1, 2, 3]) {
      await pass(new SourceError(`reset on port ${port}`), 0);
      await pass(undefined, 0);
    }
    await pass(undefined, 5000);
    expect(world.written).toMatchObject(['True', 'False', 'True'].map((status) => ({ conditions: [{ status }] })));
  });

  it('is left to a source-controller that has claimed the source', async () => {
    const world = new World([
      source('HelmRepository', {}, { metadata: { ...metadata, finalizers: ['finalizers.fluxcd.io'] } }),
    ]);
    await chartOf(templated('HelmRepository'), world);
    expect(world.written).toEqual([]);
  });
});

describe('the SourceVerified condition', () => {
  const keys = secret({ 'cosign.pub': PAIR.publicKey, README: 'not a key' });
  const shown = (object: JsonObject): string[] => conditionsOf(object).map(({ type, status }) => `${type}=${status}`);

  it('follows the signature of an OCIRepository, and outlasts only a failure of another kind', async () => {
    const repository = signed();
    const world = new World([repository, keys]);
    const after = async (failure?: Error): Promise<string[]> => {
      await chartOf(referring('OCIRepository'), Object.assign(world, { failure })).catch(() => undefined);
      return shown(repository);
    };
    expect(await after()).toEqual(['Ready=True', 'SourceVerified=True']);
    expect(await after()).toEqual(['Ready=True', 'SourceVerified=True']);
    expect(world.written).toHaveLength(1);
    expect(world.requests[0]).toMatchObject({ source: { publicKeys: [PAIR.publicKey] } });
    expect(await after(new SourceError('down'))).toEqual(['Ready=False', 'SourceVerified=True']);
    expect(await after(new VerificationError('unsigned'))).toEqual(['Ready=False', 'SourceVerified=False']);
    expect(await after(new SourceError('down'))).toEqual(['Ready=False']);
  });

  it('fails a HelmChart, and not the repository that it shares', async () => {
    const [chart, repository] = [helmChart({ verify: { secretRef: { name: 'src' } } }), { ...REGISTRY }];
    const world = Object.assign(new World([chart, repository, keys]), { failure: new VerificationError('unsigned') });
    await expect(chartOf(referring('HelmChart'), world)).rejects.toMatchObject({ reason: 'VerificationError' });
    expect(world.requests).toMatchObject([{ source: { publicKeys: [PAIR.publicKey] } }]);
    expect(shown(chart)).toEqual(['Ready=False', 'SourceVerified=False']);
    expect(shown(repository)).toEqual(['Ready=True']);
  });
});

it('names misspelt and unsupported fields', () => {
  expect(checkSource(source('GitRepository', { recurseSubmodules: false }))).toEqual([]);
  expect(checkSource(source('GitRepository', { recurseSubmodules: true }))).toMatchObject([
    { path: ['spec', 'recurseSubmodules'] },
  ]);
  expect(checkSource(source('GitRepository', { ref: { brnch: 'x' } }))[0]?.message).toContain('branch');
});

it('has CRDs that the API server accepts', async () => {
  for (const crd of FLUX_CRDS) {
    // Under another group, in case other tests have installed them.
    const renamed = JSON.stringify(crd).replaceAll('toolkit.fluxcd.io', 'example.com');
    const path = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions?dryRun=All';
    expect(await cluster.api('POST', path, renamed)).toMatchObject({ status: 201 });
  }
});
