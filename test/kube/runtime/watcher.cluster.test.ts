import { expect, it, onTestFinished } from 'vitest';
import { refOf } from '../../../src/common/object.js';
import { CONFIG_MAPS } from '../../../src/kube/resource.js';
import { Watcher } from '../../../src/kube/runtime/watcher.js';
import { cluster } from '../../support/shared-cluster.js';
import { until } from '../../support/until.js';
import { ADMIN, configFile, connect } from '../access.js';
import { front } from '../loopback.js';

it('misses nothing through a 410, a reset and a connection that falls silent', async () => {
  const namespace = await cluster.namespace();
  const create = (name: string) =>
    cluster.api('POST', `/api/v1/namespaces/${namespace}/configmaps`, { metadata: { name, labels: { a: 'b' } } });
  let watches = 0;
  const { keys } = await front(async ({ request, response, forward }) => {
    if (!request.url?.includes('watch=true') || ++watches > 3) return forward();
    await create(`during-${watches}`);
    response.writeHead(200, { 'content-type': 'application/json' }).flushHeaders();
    if (watches === 1)
      response.end(`${JSON.stringify({ type: 'ERROR', object: { kind: 'Status', code: 410, message: 'too old' } })}\n`);
    if (watches === 2) response.write('{"type": "ADD', () => response.destroy());
  });
  const story: string[] = [];
  const watcher = new Watcher(
    await connect(configFile(ADMIN, keys), { timeoutMs: 3000 }),
    { resource: CONFIG_MAPS, namespace, labelSelector: 'a=b', renewSeconds: 1 },
    (event) => {
      if (event.type === 'list-started') story.push('list');
      if (event.type === 'list-ended') story.push('end');
      if ('object' in event) story.push(refOf(event.object).name);
    },
  );
  onTestFinished(() => watcher.stop());
  watcher.start();
  await until('the last object is seen', () => story.includes('during-3'), 60_000);
  const lists = story.join(' ').split(/ ?list ?/);
  expect(lists.slice(1, 3)).toEqual(['end', 'during-1 end']);
  expect(lists.at(-1)).toMatch(/^during-1 during-2 during-3/);
});
