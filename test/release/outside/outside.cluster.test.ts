import { describe, test } from 'vitest';
import { FaultyProxy } from '../../support/faulty-proxy.js';
import { configMap, crdWith, hook } from '../../support/manifests.js';
import { cluster } from '../../support/shared-cluster.js';
import { TestRelease } from '../../support/test-release.js';

async function outsideOf(app: TestRelease): Promise<string[]> {
  const [release] = (await app.diff()).releases;
  return (release?.outside ?? []).map(({ name, state, changes }) =>
    `${name} ${state} ${changes.map(({ field }) => field)}`.trim(),
  );
}

describe.concurrent('beyond the manifest', () => {
  test.for([3, 4] as const)(
    'hooks are held against the revision that ran them, with Helm %i',
    async (major, { expect }) => {
      const chart = (word: string): string =>
        [
          configMap(),
          hook('once', 'pre-install', `data: {word: ${word}}`),
          hook('always', 'post-install,pre-upgrade', `data: {word: ${word}, token: ""}`),
          hook('login', 'pre-install', 'stringData: {password: first-passphrase}', 'Secret'),
          hook('never', 'test,pre-delete,pre-rollback', 'data: {}'),
          hook('brief', 'pre-install', 'data: {}', 'ConfigMap', 'helm.sh/hook-delete-policy: hook-succeeded'),
        ].join('');
      const app = await TestRelease.install(cluster, chart('one'), major);
      await app.deploy(chart('two'));
      await app.helm('rollback', 'app', '1', '--no-hooks');
      await app.merge('configmap/always', { data: { token: 'filled in' } });
      expect(await outsideOf(app)).toEqual([]);

      await cluster.api('DELETE', `/api/v1/namespaces/${app.namespace}/configmaps/once`);
      await app.merge('secret/login', { stringData: { password: 'second-passphrase' } });
      await app.merge('configmap/always', { data: { word: 'second-passphrase' } });
      expect((await outsideOf(app)).sort()).toEqual([
        'always modified data.word',
        'login modified data.password',
        'once missing',
      ]);
      const healed = await app.heal();
      expect(JSON.stringify(healed)).not.toMatch(/passphrase|c2Vjb25k/);
      expect(healed.releases[0]?.state).toBe('in-sync');
      expect(await outsideOf(app)).toHaveLength(3);
    },
  );

  test('large hooks take no more reads of their revision than small ones', async (context) => {
    const proxy = await FaultyProxy.start(context, cluster);
    const readsWith = async (length: number): Promise<number> => {
      const hooks = ['a', 'b'].map((name) =>
        hook(name, 'pre-install', `data: {text: {{ repeat ${length} "${name}" }} }`),
      );
      const app = await TestRelease.install(cluster, configMap() + hooks.join(''));
      const before = proxy.seen.length;
      context.expect((await app.diff({}, proxy.kubeconfig)).warnings).toEqual([]);
      return proxy.seen.slice(before).filter(({ url }) => url.pathname.endsWith('sh.helm.release.v1.app.v1')).length;
    };
    context.expect([await readsWith(10), await readsWith(700_000)]).toEqual([1, 1]);
  });

  test('a CRD may have more than the chart ships, and one that may not be read is not missing', async ({ expect }) => {
    const app = await TestRelease.prepare(cluster);
    const group = `${app.namespace}.example.test`;
    const install = (fields: string[]): Promise<string> =>
      app.helm(
        'upgrade',
        '--install',
        'app',
        cluster.chart({ 'templates/all.yaml': configMap(), 'crds/cogs.yaml': crdWith(group, fields) }),
      );
    await install(['size', 'teeth']);
    await install(['size']);
    expect(await outsideOf(app)).toEqual([]);
    await install(['size', 'colour']);
    expect(await outsideOf(app)).toEqual([
      `cogs.${group} modified spec.versions[v1].schema.openAPIV3Schema.properties.colour`,
    ]);

    const blind = await app.diff({}, await app.reader());
    expect(blind.releases[0]?.outside).toEqual([]);
    expect(blind.warnings.filter((warning) => warning.includes('CustomResourceDefinition objects'))).toHaveLength(1);
    await app.kubectl('delete', 'crd', `cogs.${group}`);
    expect(await outsideOf(app)).toEqual([`cogs.${group} missing`]);
  });
});
