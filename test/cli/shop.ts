import type { RunOptions, RunResult } from '../support/run.js';
import { cluster } from '../support/shared-cluster.js';
import { TestRelease } from '../support/test-release.js';

export const SETTINGS = `
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  level: info
  config.yaml: |
    currency: EUR
    sandbox: false
`;

export const WEB = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: "web:1", env: [{name: MODE, value: live}]}]
`;

export const FORMATS = ['text', 'json', 'markdown', 'html'];

export function install(...manifests: string[]): Promise<TestRelease> {
  return TestRelease.install(cluster, manifests.join('\n---\n'));
}

/** A release whose `data.level` has been changed from info to debug. */
export async function drifted(...more: string[]): Promise<TestRelease> {
  const release = await install(SETTINGS, ...more);
  await release.merge('configmap/settings', { data: { level: 'debug' } });
  return release;
}

export function levelOf(release: TestRelease): Promise<string> {
  return release.read('configmap/settings', '.data.level');
}

export function keelson(
  { namespace }: TestRelease,
  args: string[],
  options?: RunOptions & { kubeconfig?: string },
): Promise<RunResult> {
  return cluster.keelson([...args, '-n', namespace], options);
}

export function fileOf(text: string): string {
  return `${cluster.folder({ 'policy.yaml': text })}/policy.yaml`;
}

export function driftPolicy(spec: string): string {
  return fileOf(`apiVersion: keelson.dev/v1alpha1\nkind: DriftPolicy\nmetadata: {name: shop}\nspec:\n${spec}\n`);
}
