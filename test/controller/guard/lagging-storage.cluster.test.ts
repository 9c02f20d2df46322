import { expect, it } from 'vitest';
import { object } from '../../support/manifests.js';
import { isReleaseRead, Scene } from '../../support/scene.js';
import { until } from '../../support/until.js';

const secret = (password: string) => object('v1', 'Secret', `stringData: {password: ${password}}`);

it("does not report an upgrade's write as held drift, if the news of the upgrade comes later", async (context) => {
  const scene = await Scene.start(context, secret('first'), 3);
  const { release, proxy } = scene;
  const watching = await scene.watch();
  proxy.holdWatches('owner');
  const before = proxy.seen.length;
  await release.deploy(secret('second'));
  await until(
    'watch has judged the write',
    () => proxy.seen.slice(before).some(isReleaseRead) || watching.output().includes('waits for'),
  );
  await watching.stop();
  expect(watching.output()).not.toContain('waits for a person');
});

it('says that an upgrade wiped a held change, if the news of the upgrade comes later', async (context) => {
  const scene = await Scene.start(context, secret('first'), 3);
  const { release, proxy } = scene;
  const watching = await scene.watch('--audit-log=-');
  await scene.edit({ password: btoa('hotfix') }, 'secrets');
  await until('the change is held', () => watching.output().includes('"event":"held"'));
  proxy.holdWatches('owner');
  const before = proxy.seen.length;
  await release.deploy(secret('first'));
  await until('watch has seen the write', () => proxy.seen.slice(before).some(isReleaseRead));
  proxy.cutWatches();
  await until('the wipe is told', () => watching.output().includes('"event":"wiped"'));
  expect(watching.output()).not.toContain('"event":"resolved"');
  expect(await scene.saved()).toEqual([btoa('hotfix')]);
});
