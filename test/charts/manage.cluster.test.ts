import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { describe, expect, it } from 'vitest';
import { crdsOf } from '../../src/api/crds.js';
import { checkFile, loadPolicies } from '../../src/api/policy-files.js';
import { dig, isObject, type JsonObject, listAt } from '../../src/common/json.js';
import { parseYaml } from '../../src/common/yaml/reader.js';
import { object } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';

const CHART = fileURLToPath(new URL('../../charts/keelson', import.meta.url));

describe('the chart with manage', () => {
  async function render(major: 3 | 4, ...values: string[]): Promise<(kind: string) => JsonObject[]> {
    const flags = ['image.repository=example.invalid/keelson', ...values].map((value) => `--set=${value}`);
    const objects = parseYaml(await cluster.helm(major, 'template', CHART, '--include-crds', ...flags));
    return (kind) => objects.filter(isObject).filter((one) => one.kind === kind);
  }

  it.each([3, 4] as const)('passes the flags, and gives rights, CRDs and a place to write (Helm %i)', async (major) => {
    const values = [
      'manage={flux,crossplane}',
      'crds.flux=true',
      'defaultServiceAccount=app',
      'noCrossNamespaceRefs=true',
    ];
    const all = await render(major, ...values);
    const pod = dig(all('Deployment')[0], 'spec', 'template', 'spec');
    expect(pod).toMatchObject({ containers: [{ volumeMounts: [{ mountPath: '/tmp' }] }], volumes: [{ emptyDir: {} }] });
    const args = listAt(listAt(pod, 'containers')[0], 'args').join(' ');
    expect(args).toContain('--manage=flux,crossplane --no-cross-namespace-refs --default-service-account=app');
    expect(args).not.toContain('--mode');
    expect(all('ClusterRole').map(({ rules }) => rules)).toContainEqual([
      { apiGroups: ['*'], resources: ['*'], verbs: ['*'] },
    ]);
    expect(all('CustomResourceDefinition')).toEqual(await crdsOf(['keelson', 'flux']));
  });

  it('has none of that by default, and refuses options that need manage', async () => {
    const all = await render(4);
    expect(all('CustomResourceDefinition')).toEqual(await crdsOf(['keelson']));
    expect(JSON.stringify(all('Deployment'))).toContain('--mode=warn');
    expect(JSON.stringify(all('ClusterRole'))).not.toContain('"verbs":["*"]');
    await expect(render(4, 'noCrossNamespaceRefs=true')).rejects.toThrow('only with manage');
  });

  it('passes a default account and the namespaces that may name other clusters, without manage', async () => {
    const all = await render(4, 'defaultServiceAccount=app', 'remoteClusters={fleet,edge-*}');
    expect(listAt(listAt(all('Deployment')[0], 'spec', 'template', 'spec', 'containers')[0], 'args')).toEqual(
      expect.arrayContaining(['--default-service-account=app', '--remote-clusters=fleet', '--remote-clusters=edge-*']),
    );
  });

  it('holds the CRDs that `keelson crds` prints (else run `npm run crds`)', async () => {
    const files = ['crds/keelson', 'charts/flux-crds/crds/flux', 'charts/crossplane-crds/crds/crossplane'];
    const { stdout } = await cluster.keelson(['crds', '--flux', '--crossplane']);
    expect(files.map((file) => readFileSync(`${CHART}/${file}.yaml`, 'utf8')).join('') === stdout).toBe(true);
  });
});

describe('checking managed objects', () => {
  const fileOf = (text: string): string => `${cluster.folder({ 'a.yaml': text })}/a.yaml`;
  const helmRelease = (spec: string): string => object('helm.toolkit.fluxcd.io/v2', 'HelmRelease', `spec: {${spec}}`);

  it('finds problems beyond the drift fields, which --policy passes over', async () => {
    const file = fileOf(
      helmRelease(
        'interval: soon, chartRef: {kind: OCIRepository, name: a}, dependsOn: [{name: b, readyExpr: "dep."}]',
      ) +
        object('source.toolkit.fluxcd.io/v1', 'HelmRepository', 'spec: {url: "https://example.test", intervl: 1m}') +
        object('source.toolkit.fluxcd.io/v1', 'Bucket', 'spec: {}') +
        object(
          'helm.crossplane.io/v1beta1',
          'Release',
          'spec: {forProvider: {namespace: a, chart: {url: "ftp://a"}}}',
        ) +
        object('helm.crossplane.io/v1beta1', 'ProviderConfig', 'spec: {credentials: {source: Secrit}}'),
    );
    const { problems, skipped } = await checkFile(file);
    expect(problems.map(({ message }) => message.split(':')[0])).toEqual([
      'spec.interval',
      'spec.dependsOn[0].readyExpr',
      'spec.intervl',
      'spec.forProvider.chart.url',
      'spec.credentials.source',
    ]);
    expect(skipped).toBe(1);
    expect(await loadPolicies([file])).toHaveLength(2);
  });

  it('only warns of what a kustomize patch leaves out', async () => {
    const { code, stderr } = await cluster.keelson(['check', fileOf(helmRelease('chart: {spec: {version: 1.x}}'))]);
    expect(stderr).toMatch(/warning: .*spec\.interval: is required/);
    expect(code).toBe(0);
  });
});
