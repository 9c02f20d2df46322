import { setTimeout as sleep } from 'node:timers/promises';
import { expect, type TestContext, test } from 'vitest';
import type { JsonObject } from '../../../src/common/json.js';
import { resourceVersionOf } from '../../../src/common/object.js';
import { startControlPlane } from '../../support/control-plane.js';
import type { Exchange } from '../../support/faulty-proxy.js';
import { object, widgetCrd } from '../../support/manifests.js';
import { seeded } from '../../support/seeded.js';
import { journalOf } from '../../support/state.js';
import { TestRelease } from '../../support/test-release.js';
import { heldIn, SEEDS, startKeelson } from './keelson.js';
import { collectionOf, GROUP, KINDS, MARK, PLACES, Subject, valueAt } from './subject.js';
import { recordVersions } from './versions.js';

const STEPS = 300;

/** One `watch` over four releases, in a cluster where no controller runs. */
async function startScene(context: TestContext) {
  const { cluster, stop } = await startControlPlane({ controllers: false });
  context.onTestFinished(stop);
  await cluster.apply((await cluster.keelson(['crds'])).stdout + widgetCrd(GROUP));
  await cluster.crdsEstablished();
  const versions = await recordVersions(
    cluster,
    context,
    KINDS.map((kind) => `${collectionOf(kind)}?fieldSelector=metadata.name%3Dapp`),
  );
  const subjects: Subject[] = [];
  for (const major of [3, 4, 3, 4] as const) subjects.push(new Subject(await TestRelease.prepare(cluster, major)));
  for (const subject of subjects) await subject.finishHelm();

  return { cluster, subjects, versions, ...(await startKeelson(context, cluster)) };
}
type Scene = Awaited<ReturnType<typeof startScene>>;

async function takeRandomSteps(scene: Scene, seed: number): Promise<void> {
  const random = seeded(seed * 7919);
  const pick = <T>(items: readonly T[]) => items[Math.floor(random() * items.length)] as T;
  const holding = ({ namespace }: Subject, impacts: string) =>
    object(
      'keelson.dev/v1alpha1',
      'DriftPolicy',
      `spec: {releases: ["${namespace}/*"], ${impacts}}`,
      `name: ${namespace}`,
    );
  const commands: Promise<unknown>[] = [];
  const run = (subject: Subject, command: string, ...args: string[]) =>
    void commands.push(scene.keelson(subject, command, ...args));
  let serial = 0;
  const edit = (subject: Subject, place = pick(PLACES)) => subject.edit(place, place.value(++serial));
  const weighted: [number, (subject: Subject) => unknown][] = [
    [40, (subject) => edit(subject)],
    [8, (subject) => subject.edit(pick(PLACES.filter(({ required }) => !required)))],
    [8, (subject) => subject.delete(pick(KINDS))],
    [6, (subject) => subject.upgrade(random() < 0.3)],
    [3, (subject) => subject.rollBack()],
    [
      2,
      (subject) =>
        run(subject, 'pause', ...pick([[], ['configmap/app'], ['secret/app']]), `--for=${pick(['2s', '1h'])}`),
    ],
    [4, (subject) => run(subject, 'resume')],
    [3, (subject) => run(subject, 'undo', '--yes', '--trust=*', '--for=3s')],
    [2, (subject) => run(subject, 'heal', '--yes')],
    [2, (subject) => run(subject, pick(['diff', 'history']), '-o', pick(['text', 'json']))],
    [
      3,
      (subject) => scene.cluster.apply(holding(subject, pick(['hold: [restart]', 'hold: []', 'unattended: [secret]']))),
    ],
    [2, () => scene.restart(pick(['SIGTERM', 'SIGKILL'] as const))],
  ];
  const steps = weighted.flatMap(([weight, step]) => Array<typeof step>(weight).fill(step));
  for (let taken = 0; taken < STEPS; taken++) {
    await pick(steps)(pick(scene.subjects));
    await sleep(pick([0, 0, 10, 50, 200, 600]));
  }
  await Promise.all(commands);
}

/** The places where the cluster differs from the last revision, each with its object's kind. */
async function differencesOf(subject: Subject, declared: Map<unknown, JsonObject>) {
  const found = [];
  for (const kind of KINDS) {
    const live = await subject.read(kind);
    const differs = PLACES.filter(
      (place) => place.kind === kind && valueAt(live, place) !== valueAt(declared.get(kind), place),
    );
    if (!live) found.push({ kind, path: '' });
    else if (!subject.wasEditedDuringHook(kind)) found.push(...differs.map(({ path }) => ({ kind, path })));
  }
  return found;
}

async function notReportedAsHeld(subject: Subject, declared: Map<unknown, JsonObject>) {
  const held = await heldIn(subject.release);
  return (await differencesOf(subject, declared)).filter(
    ({ kind, path }) => !held.some((one) => one.kind === kind && one.changes.some((change) => change.path === path)),
  );
}

/** The people's values that a write of Keelson's replaced. Such a write names the version that it replaces. */
function overwrittenBy({ method, url, writes, status, body }: Exchange, subject: Subject, { versions }: Scene) {
  const kind = KINDS.find((one) => url.pathname === subject.urlOf(one));
  if (!kind || method !== 'PUT' || !writes || status !== 200) return [];
  const sent = JSON.parse(String(body));
  const before = versions.get(resourceVersionOf(sent));
  expect(before, `version ${resourceVersionOf(sent)} of ${url.pathname}`).toBeDefined();
  return PLACES.filter((place) => place.kind === kind && valueAt(before, place) !== valueAt(sent, place))
    .map((place) => ({ kind, value: String(valueAt(before, place)) }))
    .filter(({ value }) => /edit-|^1\d{5}$/.test(kind === 'Secret' && value !== 'undefined' ? atob(value) : value));
}

test.for(SEEDS)(
  'after random edits, upgrades, pauses and restarts, only held changes are left, and none is lost or shown (seed %i)',
  { timeout: 600_000 },
  async (seed, context) => {
    const scene = await startScene(context);
    await takeRandomSteps(scene, seed);
    for (const subject of scene.subjects) {
      await subject.finishHelm();
      await scene.keelson(subject, 'resume');
    }

    let overwrites = 0;
    for (const subject of scene.subjects) {
      const about = `${subject.namespace}/app, under Helm ${subject.release.major}`;
      const declared = await subject.declared();
      await expect
        .poll(() => notReportedAsHeld(subject, declared), { timeout: 60_000, interval: 500, message: about })
        .toEqual([]);
      const healed = await scene.keelson(subject, 'heal', '--yes');
      expect(await differencesOf(subject, declared), `${about}: ${healed.stdout}${healed.stderr}`).toEqual([]);

      // The history hides a Secret's values, which undo takes from the journal.
      const history = (await scene.keelson(subject, 'history', '-o', 'json')).stdout;
      const journal = JSON.stringify(await journalOf(subject.release));
      const overwritten = scene.proxy.seen.flatMap((exchange) => overwrittenBy(exchange, subject, scene));
      expect(
        overwritten.filter(({ kind, value }) => !(kind === 'Secret' ? journal : history).includes(value)),
        about,
      ).toEqual([]);
      overwrites += overwritten.length;
    }
    expect(overwrites).toBeGreaterThan(20);
    for (const output of await scene.allOutput()) expect(output).not.toMatch(new RegExp(`${MARK}|${btoa(MARK)}`));
  },
);
