import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { type JsonObject, objectAt } from '../../../src/common/json.js';
import type { Report } from '../../../src/index.js';
import { parseDriftPolicy } from '../../../src/policy/drift-policy.js';
import type { TestCluster } from '../../support/cluster.js';
import { startControlPlane } from '../../support/control-plane.js';
import { deployment, object, WEB } from '../../support/manifests.js';
import {
  CUSTOM_KINDS,
  crdOf,
  type Edit,
  NEIGHBOURS,
  type Neighbour,
  OTHER_HOST,
  SERVICE,
  SHIFT,
  VIRTUAL_SERVICE,
} from '../../support/neighbours.js';
import { fieldsOf, objectsOf, TestRelease } from '../../support/test-release.js';
import { until } from '../../support/until.js';
import { startWatch } from '../../support/watching.js';

// Other tests must not find KEDA's kinds installed, so these have a control plane of their own.
let cluster: TestCluster;
let stop: () => Promise<void>;

beforeAll(async () => {
  ({ cluster, stop } = await startControlPlane());
  await cluster.apply(CUSTOM_KINDS.map(crdOf).join(''));
  await cluster.apply((await cluster.keelson(['crds'])).stdout);
  await cluster.crdsEstablished();
}, 180_000);

afterAll(() => stop());

type Target = Pick<Neighbour, 'name' | 'resource' | 'manifest'>;
const PERSON = 'kubectl-edit';
const drifted = (report: Report): string[] =>
  objectsOf(report)
    .filter(({ changes }) => changes.length > 0)
    .map(({ name }) => name.replace(/\..*/, ''))
    .sort();

/** One release that holds all the targets, each under its own name. */
async function install(targets: readonly Target[], major: 3 | 4 = 4) {
  const app = await TestRelease.prepare(cluster, major);
  const isGlobal = ({ resource }: Target): boolean => resource.startsWith('admissionregistration');
  const nameOf = (target: Target): string => (isGlobal(target) ? `${target.name}.${app.namespace}` : target.name);
  await app.deploy(targets.map((one) => one.manifest.replaceAll('name: app', `name: ${nameOf(one)}`)).join(''));
  const urlOf = (target: Target): string =>
    `/${target.resource.startsWith('v1/') ? 'api' : 'apis'}/${target.resource}/${nameOf(target)}`.replace(
      /\/[^/]+\/[^/]+$/,
      isGlobal(target) ? '$&' : `/namespaces/${app.namespace}$&`,
    );
  const get = async (target: Target) => (await cluster.api<JsonObject>('GET', urlOf(target))).body;
  return {
    app,
    get,
    async content(target: Target) {
      const { status: _status, metadata, ...content } = await get(target);
      return { ...content, labels: objectAt(metadata, 'labels') };
    },
    async edit(target: Target, manager: string, edit: Edit = []) {
      const operations = edit.map(([op, path, value]) => ({ op, path, value }));
      const url = `${urlOf(target)}?fieldManager=${manager}`;
      expect(await cluster.api('PATCH', url, operations, 'application/json-patch+json')).toMatchObject({ status: 200 });
    },
  };
}

describe.concurrent('controllers that share an object', () => {
  it.each([3, 4] as const)("keep their values, also through the heal of a person's edit (Helm %i)", async (major) => {
    const { app, edit, content } = await install(NEIGHBOURS, major);
    for (const one of NEIGHBOURS) await edit(one, one.manager, one.edit);
    const shared = await Promise.all(NEIGHBOURS.map(content));
    expect(objectsOf(await app.heal()).filter(({ heal, changes }) => heal || changes.length > 0)).toEqual([]);

    const edited = NEIGHBOURS.filter(({ beside }) => beside);
    for (const one of edited) await edit(one, PERSON, one.beside);
    expect(drifted(await app.diff())).toEqual(edited.map(({ name }) => name).sort());
    await app.heal();
    expect(await Promise.all(NEIGHBOURS.map(content))).toEqual(shared);
    const after = objectsOf(await app.diff());
    expect(after.flatMap(({ changes, notes }) => [...changes, ...notes])).toEqual([]);
    const reasons = after.flatMap(({ exempt }) => exempt.map(({ reason }) => reason));
    expect(reasons.filter((reason) => reason.startsWith('taken to be') && !reason.includes('respelled'))).toEqual([]);
  });

  it('opt out only their own fields, as Flagger does with what it takes over', async () => {
    const [web, routes] = [
      { name: 'web', ...SERVICE },
      { name: 'routes', ...VIRTUAL_SERVICE },
    ];
    const { app, edit, content } = await install([web, routes]);
    const optOut = { 'helm.toolkit.fluxcd.io/driftDetection': 'disabled' };
    await app.merge(
      'service/web',
      { metadata: { annotations: optOut }, spec: { selector: { app: 'web-primary' } } },
      'flagger',
    );
    await edit(routes, 'flagger', [
      ...SHIFT,
      ['replace', '/metadata/annotations', optOut],
      ['remove', '/metadata/labels'],
    ]);
    const takenOver = await Promise.all([web, routes].map(content));
    expect(objectsOf(await app.heal()).filter(({ heal, changes }) => heal || changes.length > 0)).toEqual([]);

    await edit(web, PERSON, [['add', '/spec/externalIPs', ['192.0.2.1']]]);
    await edit(routes, PERSON, [['add', '/spec/exportTo', ['*']]]);
    expect(drifted(await app.diff())).toEqual(['routes', 'web']);
    await app.heal();
    expect(await Promise.all([web, routes].map(content))).toEqual(takenOver);
    expect(drifted(await app.diff())).toEqual([]);

    await edit(web, PERSON, [
      ['add', '/metadata/labels/keelson.dev~1drift', 'disabled'],
      ['add', '/spec/sessionAffinity', 'ClientIP'],
    ]);
    expect(drifted(await app.diff())).toEqual([]);
  });

  describe('that have opted an object out', () => {
    const OPT_OUT: Edit = [['add', '/metadata/annotations/helm.toolkit.fluxcd.io~1driftDetection', 'disabled']];
    const PRIMARY: Edit = [...OPT_OUT, ['replace', '/spec/selector', { app: 'web-primary' }]];
    const NO_SELECTOR: Edit = [['remove', '/spec/selector']];
    const service = (name: string, selector: string, more = '') => ({
      ...SERVICE,
      name,
      manifest: object(
        'v1',
        'Service',
        `spec: {${more} selector: ${selector}, ports: [{name: one, port: 80}, {name: two, port: 90}]}`,
      ),
    });

    it("excuse only removals that they make, and no heal writes the chart's value over theirs", async () => {
      const cases: [Target, Edit, Edit][] = [
        [service('selector', '{app: web, tier: a}'), [...PRIMARY, ['remove', '/spec/ports/1']], NO_SELECTOR],
        [service('changed', '{app: web}'), PRIMARY, [['replace', '/spec/selector', { other: 'pods' }]]],
        [service('renumbered', '{app: web}'), PRIMARY, [['replace', '/spec/ports/0/port', 81]]],
        [service('ports', '{app: web}', 'clusterIP: None,'), PRIMARY, [['remove', '/spec/ports']]],
        [
          { name: 'routes', ...VIRTUAL_SERVICE },
          [...OPT_OUT, ...SHIFT, ['add', '/spec/hosts', ['a']]],
          [['remove', '/spec/http']],
        ],
      ];
      const targets = cases.map(([target]) => target);
      const { app, edit, content } = await install(targets);
      for (const [target, takeOver] of cases) await edit(target, 'flagger', takeOver);
      expect(drifted(await app.diff())).toEqual([]);
      for (const [target, , removal] of cases) await edit(target, PERSON, removal);
      const edited = await Promise.all(targets.map(content));
      const report = await app.heal();
      expect(drifted(report)).toEqual(['changed', 'ports', 'renumbered', 'routes', 'selector']);
      for (const { heal } of objectsOf(report))
        expect(heal).toMatchObject({ result: 'refused', reason: expect.stringContaining('flagger has taken it over') });
      expect(await Promise.all(targets.map(content))).toEqual(edited);
    });

    it('get their selector back from watch, which reports the loss of one that it cannot restore', async ({
      onTestFinished,
    }) => {
      const [web, other] = [service('web', '{app: web, tier: a}'), service('other', '{tier: a}')];
      const { app, edit } = await install([web, other]);
      for (const target of [web, other]) await edit(target, 'flagger', PRIMARY);
      const watching = await startWatch(cluster, ['-n', app.namespace, '--mode', 'heal', '--trust', app.namespace]);
      onTestFinished(async () => void (await watching.stop()));
      for (const target of [web, other]) await edit(target, PERSON, NO_SELECTOR);
      await until(
        'it is back',
        async () => (await app.read('service/web', '.spec.selector')) === '{"app":"web-primary"}',
      );
      await until('the other is held', () => watching.output().includes('flagger has taken it over'));
      await until('only that is drift', async () => String(drifted(await app.diff())) === 'other');
      expect(await app.read('service/other', '.spec.selector')).toBe('');
    });
  });

  it("do not hide a person's addition from watch by respelling it, even after a restart", async ({
    onTestFinished,
  }) => {
    const manifest = object('example.test/v1', 'Widget', 'spec: {containers: [{name: web}]}');
    const widget = { name: 'widget', resource: 'example.test/v1/widgets', manifest };
    const { app, edit } = await install([widget]);
    const watch = async () => {
      const watching = await startWatch(cluster, ['-n', app.namespace]);
      onTestFinished(async () => void (await watching.stop('SIGKILL')));
      return watching;
    };
    const reported = (text: string) =>
      until(
        `the report says ${text}`,
        async () => (await app.read('driftreport/app', "..changes[*]['by', 'actual']")) === text,
      );
    const first = await watch();
    // The edit and its respelling then both arrive while it is confirming an earlier edit.
    process.kill(first.pid, 'SIGSTOP');
    await edit(widget, PERSON, [['add', '/spec/debug', 'off']]);
    await edit(widget, PERSON, [['add', '/spec/containers/0/resources', { limits: { cpu: 0.5 } }]]);
    await edit(widget, 'rollouts-controller', [['replace', '/spec/containers/0/resources/limits/cpu', '500m']]);
    process.kill(first.pid, 'SIGCONT');
    await reported(`${PERSON} ${PERSON} 500m off`);
    await first.stop();
    expect(fieldsOf(await app.diff())).toEqual(['spec.containers[web].resources.limits.cpu', 'spec.debug']);
    await watch();
    await edit(widget, PERSON, [['add', '/spec/debug', 'on']]);
    await reported(`${PERSON} ${PERSON} 500m on`);
  });

  it('do not pass for the remover of a zero value that protects', async () => {
    const pod = '{containers: [{name: web, stdin: false, securityContext: {allowPrivilegeEscalation: false}}]}';
    const manifest = object('argoproj.io/v1alpha1', 'Rollout', `spec: {template: {spec: ${pod}}}`);
    const rollout = { name: 'web', resource: 'argoproj.io/v1alpha1/rollouts', manifest };
    const { app, edit } = await install([rollout]);
    await edit(rollout, 'rollouts-controller', [['remove', `${WEB}/stdin`]]);
    expect(drifted(await app.diff())).toEqual([]);
    await edit(rollout, PERSON, [['remove', `${WEB}/securityContext/allowPrivilegeEscalation`]]);
    await edit(rollout, 'rollouts-controller', [['add', '/metadata/annotations/revision', '2']]);
    expect(fieldsOf(await app.diff())).toEqual([expect.stringContaining('allowPrivilegeEscalation')]);
  });

  it('give no cover to the same edit by a person', async () => {
    const { app, edit, content } = await install(NEIGHBOURS);
    // No heal removes a key of Argo CD's.
    const healable = NEIGHBOURS.filter(({ name }) => name !== 'argocd-secret');
    const installed = await Promise.all(healable.map(content));
    for (const one of NEIGHBOURS) await edit(one, PERSON, one.edit);
    expect(drifted(await app.diff())).toEqual(NEIGHBOURS.map(({ name }) => name).sort());
    await app.heal();
    expect(await Promise.all(healable.map(content))).toEqual(installed);
  });

  it("give no cover to a person's edit that their own write took over, and keep a field they set back", async () => {
    const routes = { name: 'routes', ...VIRTUAL_SERVICE };
    const { app, edit, get } = await install([routes]);
    await edit(routes, PERSON, OTHER_HOST);
    await edit(routes, 'rollouts-controller', SHIFT);
    expect(fieldsOf(await app.diff())).toEqual(['spec.http[main].route[0].destination.host']);
    await app.heal();
    expect(objectsOf(await app.diff())).toMatchObject([
      { changes: [], exempt: [{ cause: 'shared' }, { cause: 'shared' }] },
    ]);

    await edit(routes, 'rollouts-controller', [
      ['replace', '/spec/http/0/route/0/weight', 100],
      ['remove', '/spec/http/0/route/1/weight'],
    ]);
    const before = await get(routes);
    await app.heal();
    expect(await get(routes)).toEqual(before);
  });

  it("make watch wait for a person where a value may be theirs or a person's", async () => {
    const web = { name: 'web', ...SERVICE };
    const { app, edit, content } = await install([web]);
    await edit(web, 'rollouts-controller', [
      ['add', '/metadata/annotations/managed-by-rollouts', 'web'],
      ['add', '/spec/selector/rollouts-pod-template-hash', 'abc'],
    ]);
    const pinned = await content(web);
    for (const value of ['other', 'web']) await edit(web, PERSON, [['replace', '/spec/selector/app', value]]);
    const watching = await startWatch(cluster, ['-n', app.namespace, '--mode', 'heal', '--trust', app.namespace]);
    try {
      await until('the doubt is told', () => watching.output().includes('rollouts-controller may have set it'));
    } finally {
      await watching.stop();
    }
    expect(await content(web)).toEqual(pinned);
  });

  it('are added and switched off by a policy', async () => {
    const web = { name: 'web', resource: 'apps/v1/deployments', manifest: deployment() };
    const { app, edit } = await install([web]);
    await edit(web, 'flagger', [['replace', '/spec/replicas', 0]]);
    await edit(web, 'updater', [['replace', '/spec/template/spec/containers/0/image', 'example.test/web:2']]);
    const { policy } = parseDriftPolicy({
      apiVersion: 'keelson.dev/v1alpha1',
      kind: 'DriftPolicy',
      spec: {
        disableSharedFields: ['flagger-*'],
        sharedFields: [{ name: 'images', managers: ['updater'], paths: ['/spec/template/spec/containers/*/image'] }],
      },
    });
    expect(fieldsOf(await app.diff())).toEqual(['spec.template.spec.containers[web].image']);
    expect(fieldsOf(await app.diff({ policies: [policy] }))).toEqual(['spec.replicas']);
  });

  it('are remembered by watch, with or without a row', async () => {
    const targets = [
      { name: 'routes', ...VIRTUAL_SERVICE },
      { name: 'web', ...SERVICE },
    ] as const;
    const [routes, web] = targets;
    const { app, edit, content } = await install(targets);
    await edit(routes, 'rollouts-controller', SHIFT);
    await edit(web, 'zone-operator', [['add', '/spec/selector/zone', 'a']]);
    const shared = await Promise.all(targets.map(content));
    const watching = await startWatch(cluster, ['-n', app.namespace, '--mode', 'heal', '--trust', app.namespace]);
    const becomes = (what: string, wanted: unknown) =>
      until(what, async () => JSON.stringify(await Promise.all(targets.map(content))) === JSON.stringify(wanted));
    try {
      await edit(routes, PERSON, OTHER_HOST);
      await edit(web, PERSON, [['replace', '/spec/selector/app', 'other']]);
      await becomes("only the person's edits are undone", shared);
      await until('a later reader can tell whose the values are', async () => {
        const authors = objectsOf(await app.diff()).flatMap(({ notes, exempt }) =>
          [...notes, ...exempt].map(({ by }) => by),
        );
        return String([...new Set(authors)].sort()) === 'rollouts-controller,zone-operator';
      });
      await edit(routes, PERSON, [
        ['replace', '/spec/http/0/route/0/weight', 10],
        ['replace', '/spec/http/0/route/1/weight', 90],
      ]);
      await becomes("the controller's weights are back", shared);
    } finally {
      await watching.stop();
    }
  });
});

describe.concurrent('a ScaledObject without its autoscaler', () => {
  const scaled = (spec: string, metadata?: string): string =>
    object('keda.sh/v1alpha1', 'ScaledObject', `spec: {scaleTargetRef: {name: app}, ${spec}}`, metadata);

  it('holds a workload at zero while it is paused there, but not at a count that a person chose', async () => {
    const app = await TestRelease.install(cluster, deployment());
    const paused = 'name: app, annotations: {autoscaling.keda.sh/paused-replicas: "0"}';
    await cluster.apply(scaled('minReplicaCount: 1', paused), app.namespace);
    await app.kubectl('scale', 'deployment/app', '--replicas=0');
    expect(objectsOf(await app.diff())).toMatchObject([{ changes: [], exempt: [{ cause: 'autoscaler' }] }]);
    await app.merge('deployment/app', { spec: { replicas: 5 } });
    expect((await app.heal()).summary).toMatchObject({ healedObjects: 1 });
  });

  it('does not excuse a zero below its minimum', async () => {
    const app = await TestRelease.install(cluster, deployment() + scaled('minReplicaCount: 1'));
    await app.kubectl('scale', 'deployment/app', '--replicas=0');
    expect(fieldsOf(await app.diff())).toEqual(['spec.replicas']);
  });
});
