import { expect, it } from 'vitest';
import type { JsonObject } from '../../../src/common/json.js';
import { objectKey } from '../../../src/common/object.js';
import { State, summaryOf } from '../../../src/release/state/state-format.js';
import { object } from '../../support/manifests.js';
import { cluster } from '../../support/shared-cluster.js';
import { TestRelease } from '../../support/test-release.js';
import { until } from '../../support/until.js';
import { startWatch } from '../../support/watching.js';

it("stores no digest of another namespace's Secret, whatever the release's own state claims", async (context) => {
  const victim = await cluster.namespace();
  const secret = (metadata: string) => object('v1', 'Secret', 'stringData: {password: guess}', metadata);
  const app = await TestRelease.install(cluster, secret('name: app') + secret(`name: db, namespace: ${victim}`));
  await cluster.kubectl('delete', 'secret/db', '-n', victim);
  await cluster.kubectl('create', 'secret', 'generic', 'db', '-n', victim, '--from-literal=password=classified');
  await app.merge('secret/app', { stringData: { password: 'rotated' } });

  for (const command of [['pause', '--for=1h'], ['resume']])
    await cluster.keelson([...command, 'app', '-n', app.namespace]);
  const url = `/api/v1/namespaces/${app.namespace}/secrets/keelson.state.app`;
  const read = async () => {
    const { body } = await cluster.api<JsonObject>('GET', url);
    return new State({ name: 'app', namespace: app.namespace }, summaryOf(body)?.firstDeployedAt ?? 0, body);
  };
  const keyOf = (namespace: string, name: string) => objectKey({ apiVersion: 'v1', kind: 'Secret', namespace, name });
  const forged = await read();
  const claims = [{ object: keyOf(victim, 'db'), release: `${app.namespace}/app` }];
  forged.holds = { revision: 1, fields: [], claims, missingSinceHook: [] };
  expect((await cluster.api('PUT', url, forged.toSecret())).status).toBe(200);

  const watching = await startWatch(cluster, ['-n', app.namespace, '--mode=heal']);
  context.onTestFinished(async () => void (await watching.stop('SIGKILL')));
  await until('authors are stored', async () => (await read()).authors.length > 0);
  expect((await read()).authors.map(({ object }) => object)).toEqual([keyOf(app.namespace, 'app')]);
});
