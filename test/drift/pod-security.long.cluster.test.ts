import fc from 'fast-check';
import { beforeAll, expect, it } from 'vitest';
import type { JsonObject } from '../../src/common/json.js';
import { compare } from '../../src/drift/compare.js';
import { riskOf } from '../../src/drift/risk/risk.js';
import type { Schema } from '../../src/drift/schema.js';
import { KubeClient } from '../../src/kube/client.js';
import { loadConnection } from '../../src/kube/config/kubeconfig.js';
import { Cluster } from '../../src/release/cluster.js';
import { cluster } from '../support/shared-cluster.js';
import { TestRelease } from '../support/test-release.js';

// The oracle is the server: its Pod Security warnings on a dry run of the declared pod, and of the edited one.

type Context = Record<string, unknown>;
interface Container {
  name: string;
  image: string;
  securityContext: Context;
}
interface Spec extends Context {
  securityContext: Context;
  containers: Container[];
  initContainers: Container[];
}
type Edit = (spec: Spec) => void;

const HARD = { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } };
const CONFINED = { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } };
const profile = (type: string) => ({ type, ...(type === 'Localhost' && { localhostProfile: 'a' }) });
const container = (name: string, securityContext: Context): Container => ({ name, image: 'web:1', securityContext });

const INHERITED: [string, unknown[]][] = [
  ['runAsNonRoot', [undefined, true, false]],
  ['runAsUser', [0, 1000]],
  ['seccompProfile', [undefined, ...['RuntimeDefault', 'Localhost', 'Unconfined'].map(profile)]],
  ['appArmorProfile', ['RuntimeDefault', 'Unconfined'].map(profile)],
  ['seLinuxOptions', [{ type: 'container_t' }, { type: 'spc_t' }, { level: 's0' }, { user: 'root' }]],
];
const OWN: [string, unknown[]][] = [
  ...INHERITED,
  ['allowPrivilegeEscalation', [undefined, true, false]],
  ['readOnlyRootFilesystem', [true]],
  [
    'capabilities',
    [
      undefined,
      { drop: ['NET_RAW'] },
      { drop: ['NET_RAW', 'ALL'] },
      ...['NET_BIND_SERVICE', 'SETUID', 'SYS_ADMIN'].map((one) => ({ drop: ['ALL'], add: [one] })),
    ],
  ],
];
const OF_POD: [string, unknown[]][] = [
  ['hostPID', [true, false]],
  ['hostIPC', [true]],
  [
    'volumes',
    [{ emptyDir: {} }, { hostPath: { path: '/' } }, { nfs: { server: 'a', path: '/' } }].map((source) => [
      { name: 'data', ...source },
    ]),
  ],
];

const entry = (table: [string, unknown[]][]) =>
  fc.constantFrom(...table.flatMap(([key, values]) => values.map((value) => ({ [key]: value }))));
const list = fc.constantFrom('containers' as const, 'initContainers' as const);
const named = (text: string, edit: Edit): Edit => Object.assign(edit, { [fc.toStringMethod]: () => text });

const edit = fc.oneof(
  entry(OF_POD).map((one) => named(`spec ${fc.stringify(one)}`, (spec) => Object.assign(spec, one))),
  entry(INHERITED).map((one) => named(`pod ${fc.stringify(one)}`, (spec) => Object.assign(spec.securityContext, one))),
  {
    weight: 3,
    arbitrary: fc
      .tuple(list, entry(OWN))
      .map(([where, one]) =>
        named(`${where} ${fc.stringify(one)}`, (spec) => Object.assign(spec[where][0]?.securityContext ?? {}, one)),
      ),
  },
  {
    weight: 2,
    arbitrary: fc
      .tuple(list, fc.constantFrom({}, HARD, { ...HARD, ...CONFINED }), fc.option(entry(OWN)), fc.boolean())
      .map(([where, base, one, first]) =>
        named(`new ${where} ${fc.stringify([base, one, first])}`, (spec) => {
          const added = container(`${where.toLowerCase()}-${spec[where].length}`, { ...base, ...one });
          spec[where].splice(first ? 0 : spec[where].length, 0, added);
        }),
      ),
  },
);

/** Each meets the restricted standard, with the settings on the pod, on its containers or on both. */
const restricted = fc.tuple(fc.constantFrom([CONFINED, {}], [{}, CONFINED], [CONFINED, CONFINED]), fc.boolean()).map(
  ([[onPod, onContainer], hasInit]): Spec => ({
    securityContext: { ...onPod },
    containers: [container('web', { ...HARD, ...onContainer })],
    initContainers: hasInit ? [container('init', { ...HARD, ...onContainer })] : [],
  }),
);

let namespace: string;
let shape: Schema;
beforeAll(async () => {
  namespace = await cluster.namespace('pod-security');
  await cluster.kubectl('label', 'namespace', namespace, 'pod-security.kubernetes.io/warn=restricted');
  const client = new KubeClient(await loadConnection({ kubeconfig: cluster.kubeconfig, env: {} }));
  shape = await new Cluster(client, Date.now).schemaOf({ apiVersion: 'apps/v1', kind: 'Deployment' });
  await client.close();
});

async function admit(spec: Spec): Promise<{ sent: JsonObject; stored: JsonObject; warning: string }> {
  const labels = { app: 'web' };
  const sent = JSON.stringify({
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: 'web' },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  });
  const path = `/apis/apps/v1/namespaces/${namespace}/deployments?dryRun=All`;
  const { status, body, warnings } = await cluster.api<JsonObject>('POST', path, sent);
  expect(status, JSON.stringify(body)).toBe(201);
  return {
    sent: JSON.parse(sent),
    stored: body,
    warning: warnings.filter((one) => one.includes('PodSecurity')).join(),
  };
}

it('sees a risk in an edit of a restricted pod exactly when the server warns of it', async () => {
  const seen = { risky: 0, harmless: 0 };
  await fc.assert(
    fc.asyncProperty(restricted, fc.array(edit, { minLength: 1, maxLength: 3 }), async (spec, edits) => {
      const edited = structuredClone(spec);
      for (const one of edits) one(edited);
      const [declared, live] = await Promise.all([admit(spec), admit(edited)]);
      expect(declared.warning).toBe('');
      const reasons = compare(declared.sent, live.stored, shape, () => false).flatMap(
        (one) => riskOf(one, declared.sent, live.stored)?.reason ?? [],
      );
      expect(reasons.length > 0, `server: ${live.warning}; Keelson: ${reasons}`).toBe(live.warning !== '');
      seen[reasons.length > 0 ? 'risky' : 'harmless']++;
    }),
    { seed: 19, numRuns: process.env.KEELSON_LONG_TESTS ? 3000 : 400 },
  );
  expect(Math.min(seen.risky, seen.harmless)).toBeGreaterThan(50);
});

it('judges the ephemeral container of "kubectl debug" as the server does', async () => {
  const spec = { securityContext: CONFINED, containers: [container('web', HARD)] };
  const release = await TestRelease.prepare(cluster);
  await cluster.kubectl('label', 'namespace', release.namespace, 'pod-security.kubernetes.io/warn=restricted');
  await release.deploy(JSON.stringify({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'web' }, spec }));
  for (const [risks, securityContext] of [HARD, {}].entries()) {
    const { warnings } = await cluster.api(
      'PATCH',
      `/api/v1/namespaces/${release.namespace}/pods/web/ephemeralcontainers?fieldManager=kubectl-debug`,
      { spec: { ephemeralContainers: [container(`debug-${risks}`, securityContext)] } },
      'application/strategic-merge-patch+json',
    );
    expect([warnings.length, (await release.diff()).summary.risks]).toEqual([risks, risks]);
  }
});
