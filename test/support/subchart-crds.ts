import { expect } from 'vitest';
import type { TestCluster } from './cluster.js';
import { ManagedApp } from './managed-app.js';
import { widgetCrd } from './manifests.js';

const NEEDS_ITS_CRD = '{{ if not (.Capabilities.APIVersions.Has "on.example.test/v1") }}{{ fail "no CRD" }}{{ end }}';

/** The same under both Helms. */
export async function expectOnlyCrdsOfEnabledSubcharts(cluster: TestCluster): Promise<void> {
  const dependencies = ['on', 'off'].map((name) => ({ name, version: '1.0.0', condition: `${name}.enabled` }));
  const files: Record<string, string> = {
    'Chart.yaml': JSON.stringify({
      apiVersion: 'v2',
      name: 'app',
      version: '1.0.0',
      kubeVersion: '>=1.27.0-0',
      dependencies,
    }),
    'values.yaml': '"off": {enabled: true}\n',
  };
  for (const { name, version } of dependencies) {
    files[`charts/${name}/Chart.yaml`] = JSON.stringify({ apiVersion: 'v2', name, version });
    files[`charts/${name}/crds/widgets.yaml`] = widgetCrd(`${name}.example.test`);
    files[`charts/${name}/templates/check.yaml`] = NEEDS_ITS_CRD;
  }
  const app = await ManagedApp.fromRepository(cluster, NEEDS_ITS_CRD, { values: { off: { enabled: false } } }, files);
  await app.reaches({ Ready: 'True/InstallSucceeded' });
  const crds = await cluster.kubectl('get', 'crds', '-o=name');
  expect(crds).toContain('widgets.on.example.test');
  expect(crds).not.toContain('widgets.off.example.test');
}
