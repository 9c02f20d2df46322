import { EventEmitter, once } from 'node:events';
import { expect, it, onTestFinished, vi } from 'vitest';
import { unlessAborted } from '../../../src/common/async.js';
import type { KubeReader } from '../../../src/kube/client.js';
import { CONFIG_MAPS } from '../../../src/kube/resource.js';
import { Watcher } from '../../../src/kube/runtime/watcher.js';

/** Starts a watcher whose requests are answered only when the test says so. */
function slowWatcher() {
  const server = new EventEmitter();
  const requests: string[] = [];
  const ask = (request: string, signal?: AbortSignal) => {
    requests.push(request);
    return once(server, 'answer', { signal });
  };
  const client: Pick<KubeReader, 'pages' | 'watch'> = {
    async *pages(_, options) {
      await ask('list', options?.signal);
      yield { items: [], resourceVersion: '1' };
    },
    async *watch(_, { signal }, onOpen) {
      await ask('watch', signal);
      onOpen?.();
      yield await unlessAborted(new Promise<never>(() => undefined), [signal]);
    },
  };
  const watcher = new Watcher(client as KubeReader, { resource: CONFIG_MAPS }, vi.fn());
  onTestFinished(() => watcher.stop());
  watcher.start();
  return { watcher, requests, answer: () => server.emit('answer') };
}

it('opens although a resync comes during its list and another before its watch is answered', async () => {
  const { watcher, requests, answer } = slowWatcher();
  watcher.relist();
  answer();
  await expect.poll(() => requests).toEqual(['list', 'watch']);
  watcher.relist();
  answer();
  await expect.poll(() => watcher.health.state).toBe('open');
  watcher.relist();
  await expect.poll(() => requests).toEqual(['list', 'watch', 'list']);
});

it('gives up a list under way when it is restarted, as after a restore of etcd', async () => {
  const { watcher, requests } = slowWatcher();
  watcher.restart();
  await expect.poll(() => requests).toEqual(['list', 'list']);
});
