import { describe, expect, it, onTestFinished, vi } from 'vitest';
import type { Logger } from '../../../src/common/logger.js';
import { refOf } from '../../../src/common/object.js';
import { Discovery } from '../../../src/kube/discovery.js';
import { CONFIG_MAPS } from '../../../src/kube/resource.js';
import { Informer } from '../../../src/kube/runtime/informer.js';
import { Watches } from '../../../src/kube/runtime/watches.js';
import { cluster } from '../../support/shared-cluster.js';
import { until } from '../../support/until.js';
import { ADMIN, configFile, connect } from '../access.js';

async function openWatches(log: Logger, onChange: () => void) {
  const client = await connect(configFile(ADMIN));
  const watches = new Watches(client, new Discovery(client), log, undefined, onChange);
  onTestFinished(() => watches.stop());
  return watches;
}

/** An informer whose listener throws, at `where`, on the ConfigMap `bad`. */
async function fragile(where: 'project' | 'listener', vital = false) {
  const namespace = await cluster.namespace();
  const [told, logged, state] = [[] as string[], [] as string[], { broken: true }];
  const note = (_: object, message: string) => void logged.push(message);
  const log = { debug: note, info: note, warn: note, error: note };
  const watches = await openWatches(log, () => undefined);
  const pass = (at: string, name = '') => {
    if (state.broken && at === where && name === 'bad') throw new TypeError('a-secret-value');
    return name;
  };
  const open = vi.spyOn(watches, 'open');
  const informer = new Informer<string>(
    watches,
    { resource: CONFIG_MAPS, namespace, labelSelector: 'a=b', vital },
    (one) => pass('project', refOf(one).name),
    (event) => event.type === 'changed' && told.push(pass('listener', event.now)),
  );
  informer.start();
  const watcher = open.mock.results[0]?.value;
  const create = (name: string) =>
    cluster.api('POST', `/api/v1/namespaces/${namespace}/configmaps`, { metadata: { name, labels: { a: 'b' } } });
  await until('it watches', () => watcher.health.state === 'open');
  await create('bad');
  await until('the trouble shows', () => watches.problems.length > 0);
  return { watches, informer, watcher, told, logged, state, create };
}

describe('a listener that throws', () => {
  it.for(['project', 'listener'] as const)('in %s loses no event, and holds up no other object', async (where) => {
    const { watches, watcher, told, logged, state, create } = await fragile(where);
    await create('good');
    await watcher.catchUp(performance.now());
    expect(told).toEqual(['good']);
    expect(watches.problems).toEqual([expect.stringMatching(/failed to process .* \(TypeError\)/)]);
    expect(logged).toEqual([expect.stringMatching(/failed to process ConfigMap.*bad \(TypeError\)/)]);

    state.broken = false;
    watcher.relist();
    await until('it watches again', () => watcher.health.state === 'open');
    expect([told, watches.problems]).toEqual([['good', 'bad'], []]);
  });

  it('leaves a vital watch not ready, so that a policy is not taken as absent', async () => {
    const { watches, informer } = await fragile('project', true);
    expect([informer.ready, watches.vitalProblems.length]).toEqual([false, 1]);
  });
});

it('tells whoever waits for a watch that it was closed before it opened', async () => {
  const log = { debug: vi.fn(), info: vi.fn(), warn: vi.fn(), error: vi.fn() };
  const ready: boolean[] = [];
  const watches: Watches = await openWatches(log, () => ready.push(watches.ready));
  const informer = new Informer(watches, { resource: CONFIG_MAPS }, refOf, vi.fn());
  informer.start();
  informer.stop();
  expect(ready).toEqual([true]);
});
