import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { CONFIG_MAPS } from '../../src/kube/resource.js';
import { refOf } from '../../src/manifest/object.js';
import { Informer } from '../../src/runtime/informer.js';
import { Watches } from '../../src/runtime/watches.js';
import { ADMIN, configFile, connect } from '../kube/access.js';
import { cluster } from '../support/shared-cluster.js';
import { until } from '../support/until.js';

/** An informer whose handler throws, at `where`, on the ConfigMap `bad`. */
async function fragile(where: 'project' | 'onChange', vital = false) {
  const namespace = await cluster.namespace();
  const [told, logged, state] = [[] as string[], [] as string[], { broken: true }];
  const note = (_: object, message: string) => void logged.push(message);
  const log = { debug: note, info: note, warn: note, error: note };
  const watches = new Watches(await connect(configFile(ADMIN)), log, () => undefined);
  onTestFinished(() => watches.closeAll());
  const pass = (at: string, name = '') => {
    if (state.broken && at === where && name === 'bad') throw new TypeError('a-secret-value');
    return name;
  };
  const { watcher } = new Informer<string>(
    watches,
    { resource: CONFIG_MAPS, namespace, labelSelector: 'a=b', vital },
    { project: (one) => pass('project', refOf(one).name), onChange: (now) => told.push(pass('onChange', now)) },
  );
  const create = (name: string) =>
    cluster.api('POST', `/api/v1/namespaces/${namespace}/configmaps`, { metadata: { name, labels: { a: 'b' } } });
  await until('it watches', () => watcher.health.state === 'open');
  await create('bad');
  await until('the trouble shows', () => watches.problems.length > 0);
  return { watches, watcher, told, logged, state, create };
}

describe('a handler that throws', () => {
  it.for(['project', 'onChange'] as const)('in %s loses no event, and holds up no other object', async (where) => {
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

  it('leaves a vital watch unsettled, so that a policy is not taken as absent', async () => {
    const { watches, watcher } = await fragile('project', true);
    expect([watcher.settled, watches.vitalProblems.length]).toEqual([false, 1]);
  });
});

it('tells whoever waits for a watch that it was closed before it opened', async () => {
  const log = { debug: vi.fn(), info: vi.fn(), warn: vi.fn(), error: vi.fn() };
  const tried: boolean[] = [];
  const watches: Watches = new Watches(await connect(configFile(ADMIN)), log, () => tried.push(watches.tried));
  onTestFinished(() => watches.closeAll());
  new Informer(watches, { resource: CONFIG_MAPS }, { project: refOf, onChange: vi.fn() }).close();
  expect(tried).toEqual([true]);
});
