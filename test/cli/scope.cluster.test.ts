import { describe, expect, it } from 'vitest';
import { configMap } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { TestRelease } from '../support/test-release.js';

describe.concurrent('a namespace', () => {
  it.for([['diff'], ['diff', 'app'], ['heal', '--yes'], ['history', 'nosuch']])(
    'that does not exist is an error for %s',
    async (args) => {
      const { code, stderr } = await cluster.keelson([...args, '-n', 'nosuch']);
      expect([code, stderr]).toEqual([2, expect.stringMatching(/namespace nosuch/)]);
    },
  );

  it('without releases says so, and names the one that stores those whose objects are there', async () => {
    const [app, target] = await Promise.all([TestRelease.prepare(cluster), cluster.namespace()]);
    const diff = () => cluster.keelson(['diff', '-n', target, '--request-timeout=30d']);
    const said = `warning: The namespace ${target} stores no Helm release.`;
    expect(await diff()).toMatchObject({ code: 0, stderr: `${said}\n` });
    await app.deploy(configMap(undefined, `name: app, namespace: ${target}`));
    expect((await diff()).stderr).toBe(
      `${said} It has objects of app, stored in ${app.namespace}: use -n ${app.namespace}.\n`,
    );
  });
});
