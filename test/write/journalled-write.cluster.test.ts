import { describe, type TestContext, test } from 'vitest';
import type { Exchange, Fault } from '../support/faulty-proxy.js';
import { configMap } from '../support/manifests.js';
import { Scene } from '../support/scene.js';
import { cluster } from '../support/shared-cluster.js';
import { journalOf } from '../support/state.js';

const isWrite = ({ writes, method, url }: Exchange) =>
  writes && method !== 'PATCH' && url.pathname.includes('/configmaps');

/** Each prepares one kind of write, and gives the command that makes it. */
const WRITES = {
  async heal(scene: Scene) {
    await scene.edit({ colour: 'red' });
    return ['heal'];
  },
  async prune({ release }: Scene) {
    await release.deploy(configMap() + configMap('{a: b}', 'name: old, annotations: {helm.sh/resource-policy: keep}'));
    await release.deploy(configMap());
    await release.kubectl('annotate', 'configmap/old', 'helm.sh/resource-policy-');
    return ['heal', '--prune'];
  },
  async undo(scene: Scene) {
    await scene.edit({ colour: 'red' });
    await scene.release.heal();
    return ['undo'];
  },
};

async function runWith(context: TestContext, kind: keyof typeof WRITES, fault: Fault) {
  const scene = await Scene.start(context);
  const { proxy, release } = scene;
  const command = await WRITES[kind](scene);
  proxy.rule = (exchange) => (isWrite(exchange) ? fault : undefined);
  const args = [...command, 'app', '-n', release.namespace, '--yes'];
  const { code } = await cluster.keelson(args, { kubeconfig: proxy.kubeconfig });
  context.expect(proxy.seen.filter(isWrite)).toHaveLength(1);
  const journal = (await journalOf(release)).map(({ confirmed, undoneAt }) =>
    undoneAt ? 'undone' : confirmed ? 'confirmed' : 'unconfirmed',
  );
  return { succeeded: code === 0, journal };
}

describe.concurrent('a journalled write', () => {
  test.for<[keyof typeof WRITES, Fault, boolean, string[]]>([
    ['heal', 'lose', true, ['confirmed']],
    ['prune', 'lose', true, ['confirmed']],
    ['undo', 'lose', true, ['undone']],
    ['heal', 'drop', false, ['unconfirmed']],
    ['prune', 'drop', false, ['unconfirmed']],
    ['undo', 'drop', false, ['confirmed']],
    ['heal', 403, false, []],
    ['prune', 403, false, []],
    ['undo', 403, false, ['confirmed']],
  ])('of %s that meets the fault %s', async ([kind, fault, succeeded, journal], context) => {
    context.expect(await runWith(context, kind, fault)).toEqual({ succeeded, journal });
  });
});
