import { describe, test } from 'vitest';
import { FaultyProxy, type Rule } from '../support/faulty-proxy.js';
import { configMap } from '../support/manifests.js';
import { isHandBack, isObjectWrite, isReleaseRead, Scene } from '../support/scene.js';
import { until } from '../support/until.js';

const OTHER = configMap('{a: b}', 'name: other');
/** One more than a read is tried by itself. */
const OUTAGE = 6;

describe.concurrent.for(['heal', 'watch'] as const)('%s, with Helm between the release check and the write', (how) => {
  /** Makes the drift, holds Keelson's write while `helm` runs, and returns once the server has answered that write. */
  async function race(scene: Scene, drift: () => Promise<void>, helm: () => Promise<unknown>, rule?: Rule) {
    let raced: Promise<unknown> | undefined;
    scene.proxy.rule = async (exchange) => {
      if (isObjectWrite(exchange) && !raced) {
        raced = helm();
        await raced.catch(() => undefined);
      }
      return rule?.(exchange);
    };
    await drift();
    await (how === 'heal' ? scene.heal() : scene.watch());
    await until('the write is answered', () => scene.written);
    await raced;
  }

  test('a value that the upgrade wrote stays', async (context) => {
    const scene = await Scene.start(context);
    await race(
      scene,
      () => scene.edit({ colour: 'red' }),
      () => scene.release.deploy(configMap('{hello: world, colour: green}'), '--force-conflicts'),
    );
    context.expect(scene.proxy.seen.find(isObjectWrite)?.status).toBe(409);
    context.expect(await scene.colour()).toBe('green');
  });

  // In these Helm finds nothing to write, so no precondition stops Keelson.
  test.for([
    { major: 3, colour: 'red', data: '{hello: world, colour: red}', edit: 'an edit' },
    { major: 4, colour: null, data: '{hello: world}', edit: 'a removal' },
  ] as const)('$edit that a Helm $major upgrade took into the chart stays', async (row, context) => {
    const scene = await Scene.start(context, configMap(), row.major);
    await race(
      scene,
      () => scene.edit({ colour: row.colour }),
      () => scene.release.deploy(configMap(row.data)),
    );
    await until('the upgrade has the last word', async () => ((await scene.colour()) ?? null) === row.colour);
  });

  test('an upgrade that has not reached the object yet succeeds', async (context) => {
    const scene = await Scene.start(context);
    const forHelm = await FaultyProxy.start(context, scene.release.cluster);
    forHelm.rule = async ({ writes, url }) => {
      if (writes && url.pathname.includes('/configmaps'))
        await until('ownership is back', () => scene.proxy.seen.some((one) => isHandBack(one) && one.status));
      return undefined;
    };
    let upgrade: Promise<string> | undefined;
    const begin = (): Promise<unknown> => {
      upgrade = scene.release.deploy(configMap('{hello: world, colour: green}'), '--kubeconfig', forHelm.kubeconfig);
      return until('Helm is about to write', () => forHelm.seen.some((one) => one.writes && isHandBack(one)));
    };
    await race(scene, () => scene.edit({ colour: 'red' }), begin);
    await upgrade;
    context.expect(await scene.colour()).toBe('green');
    context.expect(await scene.saved()).toContain('red');
  });

  test('a create is taken back after an uninstall', async (context) => {
    const scene = await Scene.start(context);
    await race(
      scene,
      () => scene.remove(),
      () => scene.release.helm('uninstall', 'app'),
    );
    await until('it is gone', async () => !(await scene.live()));
  });

  test('an unwanted create is taken back though its reply, the re-reads and the first delete are lost', async (context) => {
    const scene = await Scene.start(context, configMap() + OTHER);
    const tries = new Map<string, number>();
    await race(
      scene,
      () => scene.remove(),
      () => scene.release.deploy(OTHER),
      (exchange) => {
        const { method, url } = exchange;
        if (isObjectWrite(exchange)) return 'lose';
        if (!scene.written || !(isReleaseRead(exchange) || url.pathname.endsWith('/configmaps/app'))) return undefined;
        const count = (tries.get(method + url.pathname) ?? 0) + 1;
        tries.set(method + url.pathname, count);
        return count <= (method === 'GET' ? OUTAGE : 1) ? 'drop' : undefined;
      },
    );
    context.expect(scene.proxy.seen.find(isObjectWrite)?.status).toBe(201);
    await until('it is gone', async () => !(await scene.live()));
  });
});

test.concurrent('a replacement of an object that Helm keeps is not taken back', async (context) => {
  const kept = configMap(undefined, 'name: app, annotations: {helm.sh/resource-policy: keep}');
  const scene = await Scene.start(context, kept);
  await scene.release.merge('configmap/app', { immutable: true, data: { colour: 'red' } });
  scene.proxy.rule = async (exchange) => {
    if (isObjectWrite(exchange) && exchange.method === 'POST') await scene.release.helm('uninstall', 'app');
    return undefined;
  };
  await scene.heal('--recreate');
  context.expect(await scene.colour()).toBe('blue');
});
