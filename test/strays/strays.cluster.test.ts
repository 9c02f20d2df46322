import { expect, it } from 'vitest';
import type { Report } from '../../src/index.js';
import { configMap, deployment, object, service } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';

const APP = deployment() + service() + object('v1', 'ServiceAccount', '');
const KEPT = 'annotations: {helm.sh/resource-policy: keep}';
const CLAIM = 'accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}';
const POD =
  '{metadata: {labels: {app: app}}, spec: {restartPolicy: Never, containers: [{name: a, image: example.test/a}]}}';

function policy(name: string): string {
  return object(
    'networking.k8s.io/v1',
    'NetworkPolicy',
    'spec: {podSelector: {matchLabels: {app: app}}}',
    `name: ${name}`,
  );
}

function straysIn({ releases }: Report): string[] {
  const strays = releases.flatMap((release) => release.strays ?? []);
  return strays.map(({ kind, name, tie, heal }) => `${kind}/${name} ${heal?.result ?? tie}`).sort();
}

function run(app: TestRelease, command: string, ...flags: string[]) {
  return cluster.keelson([command, 'app', '-n', app.namespace, ...flags]);
}

it.concurrent('finds no stray and no risk in what controllers make for an untouched release', async () => {
  const set = `spec: {serviceName: app, selector: {matchLabels: {app: app}}, template: ${POD.replace('Never', 'Always')},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {${CLAIM}}}]}`;
  const cron = `spec: {schedule: "* * * * *", jobTemplate: {spec: {template: ${POD}}}}`;
  const app = await TestRelease.install(
    cluster,
    APP + object('apps/v1', 'StatefulSet', set) + object('batch/v1', 'CronJob', cron),
  );
  await app.kubectl('create', 'job', 'now', '--from=cronjob/app');
  await until('the controllers have made their objects', async () => {
    const names = await app.kubectl('get', 'replicasets,pods,endpointslices,pvc', '-o=name');
    return [/pod\/app-\w+-/, /pod\/app-0/, /pod\/now-/, /endpointslice/, /data-app-0/].every((name) =>
      name.test(names),
    );
  });
  expect(await app.diff()).toMatchObject({ summary: { strays: 0, risks: 0, changes: 0, errors: 0 }, warnings: [] });
});

it.concurrent('prunes only what was chosen, and undo brings it back, paused and with its values hidden', async () => {
  const app = await TestRelease.install(cluster, APP);
  const claim = `annotations: {meta.helm.sh/release-name: app, meta.helm.sh/release-namespace: ${app.namespace}}`;
  const copy = object('v1', 'Secret', 'stringData: {password: copied-s3cret}', `name: copy, ${claim}`);
  const job = object('batch/v1', 'Job', `spec: {template: ${POD}}`, 'name: once');
  await cluster.apply(policy('block') + copy + job, app.namespace);
  expect(straysIn(await app.heal())).toEqual(['Job/once copy', 'NetworkPolicy/block selects', 'Secret/copy copy']);
  expect(straysIn(await app.heal({ prune: true, only: ['deploy/app'] }))).toEqual([]);
  expect(straysIn(await app.heal({ prune: true, except: ['netpol/block'] }))).toEqual([
    'Job/once healed',
    'Secret/copy healed',
  ]);
  expect(await app.read('secret/copy', '.metadata.name')).toBe('');

  const [undone, history] = [await run(app, 'undo', '--yes'), await run(app, 'history')];
  expect(undone.code).toBe(0);
  expect(history.stdout).toMatch(/Secret .*copy deleted as a stray/);
  const recorded = await app.using((keelson) => keelson.history({ release: 'app', namespace: app.namespace }));
  expect(undone.stdout + history.stdout + JSON.stringify(recorded)).not.toMatch(/s3cret|Y29waWVk/);
  expect(atob((await app.get('secret/copy')).data?.password ?? '')).toBe('copied-s3cret');
  expect((await run(app, 'undo', '--yes')).code).toBe(0);
  expect(await app.read('job/once', '.metadata.name')).toBe('once');
  expect((await run(app, 'pause', 'netpol/block', '--for=1h')).code).toBe(0);
  expect(straysIn(await app.heal({ prune: true }))).toEqual([]);
});

it.concurrent('reports leftovers, and keeps claims and what is shared, untrusted or changed since the plan', async () => {
  const claim = object('v1', 'PersistentVolumeClaim', `spec: {${CLAIM}}`, `name: data, ${KEPT}`);
  const limits = object('v1', 'LimitRange', 'spec: {limits: []}', `name: old, ${KEPT}`);
  const app = await TestRelease.install(cluster, APP + claim + limits + configMap('{}', `name: kept, ${KEPT}`));
  await app.deploy(APP);
  await app.kubectl('annotate', 'pvc/data', 'limitrange/old', 'helm.sh/resource-policy-');
  const account = `--serviceaccount=${app.namespace}:app`;
  await app.kubectl('create', 'rolebinding', 'shared', '--clusterrole=view', account, '--user=ann');
  await app.kubectl('create', 'rolebinding', 'own', '--clusterrole=view', account);
  await cluster.apply(policy('accepted'), app.namespace);
  const untrusted = await app.using(async (keelson) => {
    const plan = await keelson.planHeal({ namespace: app.namespace, prune: true });
    await app.kubectl('label', 'netpol/accepted', 'keelson.dev/drift=disabled');
    return plan.apply();
  });
  expect(straysIn(untrusted).filter((one) => !one.endsWith('refused'))).toEqual([]);
  const trusted = await run(app, 'heal', '--yes', '--prune', '-o=json');
  expect(trusted.code).toBe(1);
  expect(straysIn(JSON.parse(trusted.stdout))).toEqual([
    'LimitRange/old healed',
    'PersistentVolumeClaim/data refused',
    'RoleBinding/own healed',
    'RoleBinding/shared refused',
  ]);
});

it.concurrent("passes over another release's object that a person made again, and names a forbidden kind once", async () => {
  const app = await TestRelease.install(cluster, APP);
  await app.helm('install', 'guard', cluster.chart({ 'templates/all.yaml': policy('guard') }));
  await app.kubectl('delete', 'netpol/guard');
  await cluster.apply(policy('guard'), app.namespace);
  const report = await app.diff({}, await app.reader());
  expect(report.summary).toMatchObject({ strays: 0, errors: 0 });
  expect(report.warnings.filter((warning) => warning.includes('clusterrolebindings'))).toHaveLength(1);
});
