import { beforeAll, expect, it } from 'vitest';
import * as keelson from '../../src/index.js';
import { storeRecord } from '../support/forged.js';
import { freePort } from '../support/free-port.js';
import { configMap } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { TestRelease } from '../support/test-release.js';

let app: TestRelease;
let scope: { release: string; namespace: string };

beforeAll(async () => {
  app = await TestRelease.install(cluster, configMap());
  scope = { release: 'app', namespace: app.namespace };
});

const write = (name: string, text: string) => `${cluster.chart({ [name]: text })}/${name}`;
const kubeconfigFor = (server: string) =>
  write(
    'kubeconfig',
    JSON.stringify({
      'current-context': 'a',
      contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
      clusters: [{ name: 'a', cluster: { server, 'insecure-skip-tls-verify': true } }],
      users: [{ name: 'a', user: { token: 'wrong' } }],
    }),
  );

it.each<[keelson.ErrorCode, new (...args: never[]) => Error, () => Promise<unknown>]>([
  ['INVALID_INPUT', keelson.InputError, () => app.diff({ allNamespaces: true })],
  ['INVALID_INPUT', keelson.InputError, () => app.using((one) => one.pause({ ...scope, forMs: -1 }))],
  ['INVALID_INPUT', keelson.InputError, () => app.using((one) => one.heal({ ...scope, releases: [] }))],
  ['INVALID_INPUT', keelson.InputError, () => app.using((one) => one.heal({ ...scope, only: [] }))],
  ['INVALID_INPUT', keelson.InputError, () => app.using((one) => one.heal({ ...scope, prune: 'no' as never }))],
  ['INVALID_INPUT', keelson.InputError, () => app.using((one) => one.keep({ ...scope, as: 'other' as never }))],
  ['INVALID_INPUT', keelson.InputError, () => app.using((one) => one.watch({ mode: 'Heal' } as never))],
  ['INVALID_INPUT', keelson.InputError, () => keelson.connect({ kubeconfig: cluster.kubeconfig, timeoutMs: -1 })],
  [
    'HELM',
    keelson.KeelsonError,
    () => app.using((one) => one.plan({ ...scope, chart: cluster.chart({ 'templates/a.yaml': '{{ fail "no" }}' }) })),
  ],
  ['INVALID_POLICY', keelson.PolicyError, () => keelson.loadPolicies([write('policy.yaml', 'kind: [')])],
  ['LOGIN', keelson.LoginError, () => keelson.connect({ kubeconfig: cluster.kubeconfig, context: 'other', env: {} })],
  ['LOGIN', keelson.ApiError, () => app.diff({}, kubeconfigFor(cluster.server))],
  [
    'CONNECTION',
    keelson.ConnectionError,
    async () => app.diff({}, kubeconfigFor(`https://127.0.0.1:${await freePort()}`)),
  ],
  ['FORBIDDEN', keelson.KeelsonError, async () => app.diff({}, await cluster.kubeconfigFor(app.namespace, 'nobody'))],
  ['NOT_FOUND', keelson.NotFoundError, () => app.diff({ releases: ['other'] })],
  ['NOT_FOUND', keelson.NotFoundError, () => app.using((one) => one.planUndo({ ...scope, id: 7 }))],
  ['HELM', keelson.HelmError, () => app.using((one) => one.plan({ ...scope, helm: '/no/such/helm' }))],
  [
    'DAMAGED',
    keelson.DamagedError,
    async () => {
      const namespace = await cluster.namespace();
      await storeRecord(cluster, namespace, 'broken', Buffer.from('no record'));
      return app.using((one) => one.history({ release: 'broken', namespace }));
    },
  ],
])('a call rejects with the code %s (%#)', async (code, type, call) => {
  const error = await call().catch((thrown) => thrown);
  expect(error).toMatchObject({ code });
  expect(error).toBeInstanceOf(type);
  expect(error).toBeInstanceOf(keelson.KeelsonError);
});
