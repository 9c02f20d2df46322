import { EventEmitter, once } from 'node:events';
import { type JsonObject, listAt, stringAt } from '../src/common/json.js';
import { refOf } from '../src/common/object.js';
import { KubeClient } from '../src/kube/client.js';
import { loadConnection } from '../src/kube/config/kubeconfig.js';
import { builtIn, CONFIG_MAPS, type Resource } from '../src/kube/resource.js';
import { Watcher } from '../src/kube/runtime/watcher.js';
import type { TestCluster } from '../test/support/cluster.js';
import { call, placeOf, urlOf } from './fleet.js';

/** A field of each release that is declared as `world`. */
interface Field {
  readonly kind: 'ConfigMap' | 'Deployment';
  readonly resource: Resource;
  readonly path: string;
  read(object: JsonObject): string | undefined;
}

const SETTING: Field = {
  kind: 'ConfigMap',
  resource: CONFIG_MAPS,
  path: '/data/hello',
  read: (object) => stringAt(object, 'data', 'hello'),
};

/** Its heal restarts pods, so `watch` looks at them before and after. */
export const VARIABLE: Field = {
  kind: 'Deployment',
  resource: builtIn('apps/v1', 'Deployment'),
  path: '/spec/template/spec/containers/0/env/0/value',
  read: (object) => stringAt(listAt(listAt(object, 'spec', 'template', 'spec', 'containers')[0], 'env')[0], 'value'),
};

export interface Editor {
  set(i: number, hello: string): Promise<void>;
  /** Edits a release's field, and returns when a watch shows it put back. `onSeen` runs when it shows the edit. */
  editUntilHealed(i: number, onSeen?: () => Promise<void>): Promise<void>;
  close(): Promise<void>;
}

export async function startEditor(
  cluster: TestCluster,
  { kind, resource, path, read }: Field = SETTING,
): Promise<Editor> {
  const client = new KubeClient(await loadConnection({ kubeconfig: cluster.kubeconfig, env: {} }));
  const seen = new EventEmitter();
  const watcher = new Watcher(client, { resource }, (event) => {
    if (event.type === 'changed') seen.emit(`${refOf(event.object).name} ${read(event.object)}`);
    if (event.type === 'health') seen.emit(event.health.state);
  });
  watcher.start();
  await once(seen, 'open');
  const set = (i: number, hello: string): Promise<void> =>
    call(
      cluster,
      'PATCH',
      `${urlOf(kind, i)}?fieldManager=kubectl-patch`,
      [{ op: 'replace', path, value: hello }],
      'application/json-patch+json',
    );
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
