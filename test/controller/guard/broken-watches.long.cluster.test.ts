import { afterAll, beforeAll, describe, expect, type TestContext, test } from 'vitest';
import { type ControlPlane, startControlPlane } from '../../support/control-plane.js';
import type { Exchange } from '../../support/faulty-proxy.js';
import { configMap, object } from '../../support/manifests.js';
import { isObjectWrite, Scene } from '../../support/scene.js';
import { TestRelease } from '../../support/test-release.js';
import { until } from '../../support/until.js';
import { startWatch } from '../../support/watching.js';

let plane: ControlPlane;

beforeAll(async () => {
  plane = await startControlPlane({ controllers: false });
  await plane.cluster.apply((await plane.cluster.keelson(['crds'])).stdout);
  await plane.cluster.crdsEstablished();
});
afterAll(() => plane?.stop());

const isWatch = ({ url }: Exchange): boolean => url.searchParams.has('watch');
const start = (context: TestContext) => Scene.start(context, configMap(), 4, plane.cluster);
const readyOf = (release: TestRelease, part: string) =>
  release.read('driftreport/app', `.status.conditions[?(@.type=="Ready")].${part}`);
const reports = (release: TestRelease, reason: string) =>
  until(`the report says ${reason}`, async () => (await readyOf(release, 'reason')) === reason, 45_000);

describe.concurrent('watch', () => {
  test.for([410, 'expire', 403, 500, 'stall'] as const)(
    'heals from lists and says so, while every watch meets %s',
    async (fault, context) => {
      const scene = await start(context);
      const rule = (exchange: Exchange) => (isWatch(exchange) ? fault : undefined);
      // A start waits for three stalls in a row, which takes too long here.
      if (fault !== 'stall') scene.proxy.rule = rule;
      const watching = await scene.watch('--ui');
      scene.proxy.rule = rule;
      scene.proxy.cutWatches();
      await reports(scene.release, 'CheckFailed');
      await scene.edit({ colour: 'red' });
      await until('it is healed', () => scene.isHealed(), 90_000);

      const said = 'not seen as they happen, but only by repeated lists';
      const page = await (await fetch(watching.url)).text();
      for (const text of [await readyOf(scene.release, 'message'), page, watching.output()])
        context.expect(text).toContain(said);
      for (const name of ['keelson_watches_down', 'keelson_check_errors'])
        context.expect(await watching.metric(name)).toBeGreaterThan(0);

      scene.proxy.rule = () => undefined;
      await reports(scene.release, 'Guarded');
    },
  );

  test('does not heal by a policy or a revision that the last poll brought', async (context) => {
    const scene = await start(context);
    const { release, proxy } = scene;
    const isOfObjects = ({ url }: Exchange) => /managed-by=/.test(url.searchParams.get('labelSelector') ?? '');
    proxy.rule = (exchange) => (isWatch(exchange) && !isOfObjects(exchange) ? 'expire' : undefined);
    await scene.watch();
    await reports(release, 'CheckFailed');
    await release.deploy(configMap('{hello: world, colour: green}'));
    await until('it follows', async () => (await release.read('driftreport/app', '.status.revision')) === '2');

    const { namespace } = release;
    const spec = `spec: {mode: warn, releases: [${namespace}/app]}`;
    await plane.cluster.apply(object('keelson.dev/v1alpha1', 'DriftPolicy', spec, `name: ${namespace}`));
    await scene.edit({ colour: 'red' });
    await until('it is reported', async () => (await release.read('driftreport/app', '.status.state')) === 'drifted');
    context.expect([await scene.colour(), proxy.seen.filter(isObjectWrite)]).toEqual(['red', []]);
  });

  test.for([
    ['driftpolicies', 500],
    ['secrets', 403],
  ] as const)('does not stay ready while lists of %s get %i', async ([plural, fault], context) => {
    const scene = await start(context);
    await scene.watch();
    await reports(scene.release, 'Guarded');
    scene.proxy.rule = ({ url }) => (url.pathname.endsWith(plural) ? fault : undefined);
    scene.proxy.cutWatches();
    await until(
      'the report says why',
      async () => (await readyOf(scene.release, 'message')).includes(`${fault}`),
      45_000,
    );
    scene.proxy.rule = () => undefined;
    await reports(scene.release, 'Guarded');
  });
});

test('watch follows the revision that a restore of etcd brings back, and heals edits with lower versions', async (context) => {
  const { cluster } = plane;
  const app = await TestRelease.install(cluster, configMap());
  const colour = (wanted: string) =>
    until(`it is ${wanted}`, async () => (await app.get('configmap/app')).data?.colour === wanted, 60_000);
  const lease = ['--leader-elect', `--leader-elect-namespace=${app.namespace}`];
  const watching = await startWatch(cluster, ['-n', app.namespace, '--mode=heal', ...lease]);
  context.onTestFinished(async () => void (await watching.stop()));
  await reports(app, 'Guarded');
  const restore = plane.backUp();

  // The restored server must not catch up with these versions during the test.
  await app.kubectl('create', 'configmap', 'busy');
  for (let n = 0; n < 500; n++) await app.merge('configmap/busy', { data: { n: `${n}` } });
  await app.deploy(configMap('{hello: world, colour: green}'));
  await app.merge('configmap/app', { data: { colour: 'red' } });
  await colour('green');

  await restore();
  await app.merge('configmap/app', { data: { colour: 'pink' } });
  await colour('blue');
  await reports(app, 'Guarded');
  await app.merge('configmap/app', { data: { colour: 'grey' } });
  await colour('blue');
  expect(await app.read('driftreport/app', '.status.revision')).toBe('1');
  expect(watching.output().match(/Resource versions have gone back/g)).toHaveLength(1);
  expect(await watching.metric('keelson_api_rewound_timestamp_seconds')).toBeGreaterThan(0);
});
