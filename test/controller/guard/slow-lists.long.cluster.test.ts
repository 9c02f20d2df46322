import { setTimeout as delay } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { Scene } from '../../support/scene.js';

it('becomes ready although each list takes longer than the time between resyncs', async (context) => {
  const scene = await Scene.start(context);
  scene.proxy.rule = ({ url }) => (url.searchParams.has('limit') ? delay(1500, undefined) : undefined);
  const watch = await scene.watch('--resync=1s');
  await expect.poll(() => watch.output()).toContain('Guarding 1 release.');
});
