import { setTimeout as sleep } from 'node:timers/promises';
import { expect, type TestContext, test } from 'vitest';
import { startControlPlane } from '../../support/control-plane.js';
import { object } from '../../support/manifests.js';
import { seeded } from '../../support/seeded.js';
import { nextSecond, TestRelease } from '../../support/test-release.js';
import { broughtRiskBack, mustBeHealthy, takenBackTwice } from './invariants.js';
import { heldIn, SEEDS, startKeelson } from './keelson.js';
import { recordVersions } from './versions.js';
import { LISTS, Workload } from './workload.js';

const ROUNDS = 8;
const LEFT_FAILING = 'It was healthy before a write of Keelson, and is left failing.';

type Pick = <T>(items: readonly T[]) => T;

function picker(seed: number): Pick {
  const random = seeded(seed * 7919);
  return <T>(items: readonly T[]) => items[Math.floor(random() * items.length)] as T;
}

/** One `watch` over a release for each type of workload, with the real controllers and a stand-in kubelet. */
async function startScene(context: TestContext, seed: number, types: readonly Workload['type'][]) {
  const { cluster, stop } = await startControlPlane();
  context.onTestFinished(stop);
  await cluster.apply((await cluster.keelson(['crds'])).stdout);
  await cluster.crdsEstablished();
  const versions = await recordVersions(cluster, context, LISTS);
  const pick = picker(seed);
  const workloads = await Promise.all(
    types.map(async (type, i) => {
      const release = await TestRelease.prepare(cluster, (seed + i) % 2 ? 3 : 4);
      const workload = new Workload(context, release, type, versions, () => pick([0, 0, 200, 800]));
      await workload.ship('good');
      await workload.rollout();
      return workload;
    }),
  );
  /** For each workload, where in its history a person last ran `heal`, which overrules all that `watch` did before. */
  const healedAt = new Map<Workload, number>();
  return { cluster, versions, workloads, healedAt, ...(await startKeelson(context, cluster)) };
}
type Scene = Awaited<ReturnType<typeof startScene>>;

function setPolicy({ cluster }: Scene, { namespace }: Workload, settings: string) {
  const spec = `spec: {releases: ["${namespace}/*"], ${settings}}`;
  return cluster.apply(object('keelson.dev/v1alpha1', 'DriftPolicy', spec, `name: ${namespace}`));
}

/** Returns what is wrong with a workload now. Keelson is given time to put each of these right. */
async function faultsOf(scene: Scene, workload: Workload): Promise<string[]> {
  const { template, version, hasDrift, isHealthy } = await workload.read();
  const isHeld = (await heldIn(workload.release)).length > 0;
  const history = workload.history(scene.proxy.seen).slice(scene.healedAt.get(workload));
  return [
    !scene.versions.has(version) && 'Its history is behind.',
    hasDrift && !isHeld && 'It has drift that is not reported as held.',
    template.privileged && 'It is left privileged.',
    mustBeHealthy(history) && !isHealthy && LEFT_FAILING,
    broughtRiskBack(history) && 'Keelson has made it privileged.',
    ...takenBackTwice(history).map((value) => `Keelson has brought back ${value} twice.`),
  ].filter((fault) => typeof fault === 'string');
}

async function expectNoFault(scene: Scene, workload: Workload): Promise<void> {
  try {
    await expect.poll(() => faultsOf(scene, workload), { timeout: 60_000, interval: 300 }).toEqual([]);
  } catch (error) {
    const specs = workload.history(scene.proxy.seen).map((spec) => JSON.stringify(spec));
    const events = scene
      .auditLog()
      .split('\n')
      .filter((line) => line.includes(workload.namespace));
    const pods = await workload.release.kubectl('get', 'pods', '--show-labels');
    console.error(
      [`${workload.type}, under Helm ${workload.release.major}:`, ...specs.slice(-12), ...events.slice(-12), pods].join(
        '\n',
      ),
    );
    throw error;
  }
}

/** Ships an image that crashes, and waits until an edit would come after the failure. */
async function breakRelease(workload: Workload, image: 'crash' | 'root' = 'crash'): Promise<void> {
  await workload.ship(image);
  await workload.rollout();
  await nextSecond();
}

/** `watch` comes back to a healthy workload with no sign of the failure, so it heals the fix. */
async function fixUnseen(
  scene: Scene,
  workload: Workload,
  signal: NodeJS.Signals,
  ...fix: Parameters<Workload['edit']>
) {
  await scene.restart(signal, async () => {
    await workload.edit(...fix);
    await workload.rollout();
  });
}

function stepsFor(scene: Scene, workload: Workload, pick: Pick): (() => Promise<unknown>)[] {
  const signal = () => pick(['SIGTERM', 'SIGKILL'] as const);
  const fix = () =>
    pick<Parameters<Workload['edit']>>([['hotfix'], ['hotfix'], ['hotfix', 'note'], ['hotfix', 'risk'], ['risk']]);
  const weighted: [number, () => Promise<unknown>][] = [
    [2, () => workload.ship('good').then(() => workload.rollout())],
    [1, () => workload.ship('crash').then(() => workload.edit('hotfix'))],
    [3, () => breakRelease(workload, pick(['crash', 'crash', 'root'])).then(() => workload.edit(...fix()))],
    [
      4,
      async () => {
        await breakRelease(workload, pick(['crash', 'crash', 'root']));
        const fatal = pick(['heal', 'take-back', 'none']);
        if (fatal !== 'none') scene.killAt((request) => workload.writeIn(request) === fatal);
        await fixUnseen(scene, workload, signal(), ...fix());
        // This falls between the heal and its take-back, or soon after.
        if (fatal === 'none') await sleep(pick([0, 200, 600])).then(() => scene.restart(signal()));
      },
    ],
    [
      2,
      async () => {
        await scene.keelson(workload, 'pause', '--for=1h');
        await workload.edit(...fix());
        await workload.rollout();
        await scene.keelson(workload, 'resume');
      },
    ],
    [4, () => workload.edit(pick(['hotfix', 'crash', 'note'] as const))],
    [2, () => workload.edit('risk')],
    [2, () => workload.rollout()],
    [1, () => setPolicy(scene, workload, pick(['unattended: [rescue]', 'healAfter: 2s', 'verify: 5m']))],
    [
      2,
      async () => {
        await expectNoFault(scene, workload);
        scene.healedAt.set(workload, workload.history(scene.proxy.seen).length - 1);
        await scene.keelson(workload, 'heal', '--yes', '--wait', '--timeout=20s');
      },
    ],
    [1, () => scene.restart(signal())],
  ];
  return weighted.flatMap(([weight, step]) => Array<typeof step>(weight).fill(step));
}

test.for(SEEDS)(
  'through bad images, hotfixes, risks and restarts, no healthy workload is left failing, and no heal is taken back twice (seed %i)',
  { timeout: 900_000 },
  async (seed, context) => {
    const scene = await startScene(context, seed, ['rolling', 'recreated', 'stateful']);
    await Promise.all(
      scene.workloads.map(async (workload, i) => {
        const pick = picker(100 * seed + i);
        const steps = stepsFor(scene, workload, pick);
        for (let round = 0; round < ROUNDS; round++) {
          for (let left = pick([1, 2, 3]); left > 0; left--) {
            await pick(steps)();
            await sleep(pick([0, 0, 50, 300, 1000]));
          }
          await expectNoFault(scene, workload);
        }
      }),
    );
    for (const workload of scene.workloads) await expectNoFault(scene, workload);

    const events = scene
      .auditLog()
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    const specs = scene.workloads.flatMap((workload) => workload.history(scene.proxy.seen));
    // A run without either would prove nothing.
    expect(specs.filter(({ by }) => by === 'take-back')).not.toEqual([]);
    expect(events.filter(({ event }) => event === 'held')).not.toEqual([]);
  },
);

test('a StatefulSet recovers although `watch` is killed at its heal, or as it takes that back', async (context) => {
  const scene = await startScene(context, 1, ['stateful']);
  const workload = scene.workloads[0] as Workload;
  const takeBacks = () => workload.history(scene.proxy.seen).filter(({ by }) => by === 'take-back').length;
  for (const [i, fatal] of ['heal', 'take-back'].entries()) {
    await breakRelease(workload);
    scene.killAt((request) => workload.writeIn(request) === fatal);
    await fixUnseen(scene, workload, 'SIGTERM', 'hotfix');
    await expect.poll(takeBacks, { timeout: 60_000 }).toBe(i + 1);
    await expectNoFault(scene, workload);
  }
});

test('the invariant fails where `verify: 0s` keeps a heal from being taken back', async (context) => {
  const scene = await startScene(context, 1, ['rolling']);
  const workload = scene.workloads[0] as Workload;
  await setPolicy(scene, workload, 'verify: 0s');
  await breakRelease(workload);
  await fixUnseen(scene, workload, 'SIGTERM', 'hotfix');
  await workload.rollout();
  // By the time that a later risk has been removed, `watch` has seen the pod fail.
  await workload.edit('risk');
  await expect.poll(() => faultsOf(scene, workload), { timeout: 60_000 }).toEqual([LEFT_FAILING]);
});
