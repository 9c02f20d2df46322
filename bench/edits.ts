import { EventEmitter, once } from 'node:events';
import { stringAt } from '../src/common/json.js';
import { refOf } from '../src/common/object.js';
import { KubeClient } from '../src/kube/client.js';
import { loadConnection } from '../src/kube/config/kubeconfig.js';
import { CONFIG_MAPS } from '../src/kube/resource.js';
import { Watcher } from '../src/kube/runtime/watcher.js';
import type { TestCluster } from '../test/support/cluster.js';
import { call, placeOf, urlOf } from './fleet.js';

export interface Editor {
  set(i: number, hello: string): Promise<void>;
  /** Edits a release's ConfigMap, and returns when a watch shows it put back. `onSeen` runs when it shows the edit. */
  editUntilHealed(i: number, onSeen?: () => Promise<void>): Promise<void>;
  close(): Promise<void>;
}

export async function startEditor(cluster: TestCluster): Promise<Editor> {
  const client = new KubeClient(await loadConnection({ kubeconfig: cluster.kubeconfig, env: {} }));
  const seen = new EventEmitter();
  const watcher = new Watcher(client, { resource: CONFIG_MAPS }, (event) => {
    if (event.type === 'changed') seen.emit(`${refOf(event.object).name} ${stringAt(event.object, 'data', 'hello')}`);
    if (event.type === 'health') seen.emit(event.health.state);
  });
  watcher.start();
  await once(seen, 'open');
  const set = (i: number, hello: string): Promise<void> =>
    call(cluster, 'PATCH', `${urlOf('ConfigMap', i)}?fieldManager=kubectl-patch`, { data: { hello } });
  return {
    set,
    async editUntilHealed(i, onSeen) {
      const { name } = placeOf(i);
      const healed = new Promise((done, fail) => {
        const timer = setTimeout(() => fail(new Error(`${name} was not healed in two minutes`)), 120_000);
        seen.once(`${name} moon`, () => {
          seen.once(`${name} world`, () => done(clearTimeout(timer)));
          onSeen?.().catch(fail);
        });
      });
      await Promise.all([set(i, 'moon'), healed]);
    },
    async close() {
      watcher.stop();
      await client.close();
    },
  };
}
