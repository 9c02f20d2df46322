import { setTimeout as sleep } from 'node:timers/promises';
import { test } from 'vitest';
import { startControlPlane } from '../../support/control-plane.js';
import type { Fault } from '../../support/faulty-proxy.js';
import { configMap, object } from '../../support/manifests.js';
import { isObjectWrite, Scene } from '../../support/scene.js';
import { seeded } from '../../support/seeded.js';
import { until } from '../../support/until.js';

const SEED = 6;
const ROUNDS = 5;
const EDITS = 4;
const FAULTS: Fault[] = [429, 500, 503, 'drop', 'reset', 'lose'];
/** Every Secret value starts with this. Its length is a multiple of three, so its base64 is a prefix too. */
const MARK = 'hush-hush';

function manifest(revision: number): string {
  const secret = object('v1', 'Secret', `data: {password: ${btoa(`${MARK}-chart-${revision}`)}}`);
  return configMap(`{colour: blue, revision: r${revision}}`) + secret;
}

test('under faults, edits and upgrades, watch converges, loses no value and shows no Secret', async (context) => {
  const { expect } = context;
  // Its own, since other tests count on the shared one having no CRDs of Keelson's.
  const { cluster, stop } = await startControlPlane({ controllers: false });
  context.onTestFinished(stop);
  await cluster.apply((await cluster.keelson(['crds'])).stdout);
  const scene = await Scene.start(context, manifest(0), 4, cluster);
  const { proxy, release } = scene;
  const policy = object('keelson.dev/v1alpha1', 'DriftPolicy', 'spec: {unattended: [secret]}');
  const watching = await scene.watch('--log-level=debug', '--policy', cluster.folder({ 'policy.yaml': policy }));
  const [forFaults, forEdits] = [seeded(SEED), seeded(SEED + 1)];
  proxy.rule = ({ url }) => {
    const fault = forFaults() < 0.1 ? FAULTS[Math.floor(forFaults() * FAULTS.length)] : undefined;
    return fault === 'reset' && url.searchParams.has('watch') ? 'drop' : fault;
  };

  let edits = 0;
  const editSome = async (): Promise<void> => {
    for (let i = 0; i < EDITS; i++) {
      const roll = forEdits();
      if (roll < 0.5) await scene.edit({ colour: `edit-${++edits}` });
      else await scene.edit({ password: btoa(`${MARK}-edit-${++edits}`) }, 'secrets');
      await sleep(forEdits() * 60);
    }
  };
  const converged = async (revision: number): Promise<boolean> =>
    (await scene.live())?.data?.revision === `r${revision}` &&
    (await scene.live('secrets'))?.data?.password === btoa(`${MARK}-chart-${revision}`) &&
    (await scene.isHealed()) &&
    scene.isHelmsAlone('secrets');

  const start = { configmaps: await scene.live(), secrets: await scene.live('secrets') };
  for (let revision = 1; revision <= ROUNDS; revision++) {
    await Promise.all([release.deploy(manifest(revision), '--force-conflicts'), editSome()]);
    if (revision % 2 === 0) proxy.cutWatches();
    if (revision === 3) proxy.rotateToken();
    await editSome();
    await until(`revision ${revision} stands`, () => converged(revision), 60_000);
  }

  // The server's own history says what Keelson overwrote: each state that was followed by one with its name on the field.
  const overwritten: unknown[] = [];
  for (const [plural, key] of [
    ['configmaps', 'colour'],
    ['secrets', 'password'],
  ] as const) {
    const query = `watch=1&timeoutSeconds=2&fieldSelector=metadata.name=app&resourceVersion=${start[plural]?.metadata.resourceVersion}`;
    const path = `/api/v1/namespaces/${release.namespace}/${plural}?${query}`;
    const states = (await release.kubectl('get', '--raw', path))
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).object);
    for (const [i, state] of states.entries()) {
      const [before, after] = [states[i - 1]?.data[key], state.data[key]];
      const writer = state.metadata.managedFields.find((entry: object) => JSON.stringify(entry).includes(`"f:${key}"`));
      if (before === undefined || before === after || writer.manager !== 'keelson') continue;
      overwritten.push(before);
      // An edit is all that Keelson may replace, never what an upgrade wrote.
      expect(plural === 'secrets' ? atob(before) : before).toContain('edit-');
    }
  }
  expect(overwritten.length).toBeGreaterThanOrEqual(ROUNDS);
  expect(await scene.saved()).toEqual(expect.arrayContaining(overwritten));
  expect(proxy.seen.some(isObjectWrite) && proxy.seen.some(({ fault }) => fault)).toBe(true);

  const metrics = await (await fetch(`${watching.url}/metrics`)).text();
  expect(await watching.stop()).toBe(0);
  await scene.edit({ password: btoa(`${MARK}-last`) }, 'secrets');
  const scope = ['app', '-n', release.namespace];
  const [events, diff, history] = await Promise.all([
    release.kubectl('get', 'events', '-o=json'),
    cluster.keelson(['diff', ...scope, '-o', 'json']),
    cluster.keelson(['history', ...scope]),
  ]);
  const reports = await cluster.api('GET', `/apis/keelson.dev/v1alpha1/namespaces/${release.namespace}/driftreports`);
  for (const output of [watching.output(), events, diff.stdout]) expect(output).toContain('password');
  expect(reports.body).toMatchObject({ items: [{ kind: 'DriftReport' }] });
  for (const output of [watching.output(), metrics, events, diff, history, reports]) {
    expect(JSON.stringify(output)).not.toContain(MARK);
    expect(JSON.stringify(output)).not.toContain(btoa(MARK));
  }
}, 300_000);
