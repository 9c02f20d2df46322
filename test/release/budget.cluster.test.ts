import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { longConfigMap, storeRecord } from '../support/forged.js';
import { configMap } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';
import { startWatch } from '../support/watching.js';

/** A namespace gets 2 MiB of it, which is two of the large releases. */
const env = { KEELSON_RELEASE_MEMORY: '5Mi' };
const LARGE = ['one', 'two', 'three'];

describe('a namespace over its budget', () => {
  let app: TestRelease;
  const secrets = (): string => `/api/v1/namespaces/${app.namespace}/secrets`;

  beforeAll(async () => {
    app = await TestRelease.install(cluster, configMap());
    for (const name of LARGE)
      await storeRecord(cluster, app.namespace, name, { manifest: longConfigMap(name, 900_000) });
  });
  // Other tests look at every namespace.
  afterAll(async () => {
    await cluster.api('DELETE', secrets());
    await cluster.api('DELETE', `/api/v1/namespaces/${app.namespace}/configmaps`);
  });

  it('has an error for the release that does not fit, which watch guards once another makes room', async ({
    onTestFinished,
  }) => {
    const { code, stdout } = await cluster.keelson(['diff', '-n', app.namespace, '-o=json'], { env });
    const releases: { state: string; errors: string[] }[] = JSON.parse(stdout).releases;
    expect(releases.map(({ state }) => state).sort()).toEqual(['drifted', 'drifted', 'error', 'in-sync']);
    expect(releases.flatMap(({ errors }) => errors)).toEqual([expect.stringContaining('more than their 2 MiB')]);
    expect(code).toBe(2);

    const watch = await startWatch(cluster, ['-n', app.namespace, '--mode=heal'], { env });
    onTestFinished(async () => void (await watch.stop()));
    const [, refused] = /release \S+\/(\w+) cannot be checked/.exec(watch.output()) ?? [];
    const exists = async () => (await app.read(`configmap/${refused}`, '.metadata.name')) !== '';
    expect([LARGE.includes(refused ?? ''), await exists()]).toEqual([true, false]);
    await cluster.api('DELETE', `${secrets()}/sh.helm.release.v1.${LARGE.find((name) => name !== refused)}.v1`);
    await until('its object is restored', exists);
  });
});
