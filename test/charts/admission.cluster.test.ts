import { fileURLToPath } from 'node:url';
import { describe, expect, onTestFinished, test } from 'vitest';
import { type Json, listAt, objectAt, stringAt, stringsAt } from '../../src/common/json.js';
import { parseYaml } from '../../src/common/yaml/reader.js';
import { isRegistered, refusesEdit } from '../support/admission.js';
import { freePort } from '../support/free-port.js';
import { configMap } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';
import { startWatch, type Watching } from '../support/watching.js';

const CHART = fileURLToPath(new URL('../../charts/keelson', import.meta.url));
const IMAGE = '--set=image.repository=example.invalid/keelson';

async function render(values: string): Promise<(kind: string) => Json[]> {
  const objects = parseYaml(await cluster.helm(3, 'template', 'keelson', CHART, '-n=home', IMAGE, `--set=${values}`));
  return (kind) => objects.filter((one) => stringAt(one, 'kind') === kind);
}

const podOf = (deployment: Json | undefined) => objectAt(deployment, 'spec', 'template', 'spec');
const argsOf = (deployment: Json | undefined): string[] =>
  stringsAt(listAt(podOf(deployment), 'containers')[0], 'args');

describe('the chart', () => {
  test('gives each shard its own Service and registration, and no such right without admission.mode', async () => {
    const sharded = await render('admission.mode=off,shards=2');
    for (const shard of [0, 1]) {
      const name = `keelson-admission-${shard}`;
      expect(argsOf(sharded('Deployment')[shard])).toContain(`--admission-service=home/${name}`);
      expect(sharded('Service').map((one) => stringAt(one, 'metadata', 'name'))).toContain(name);
      expect(JSON.stringify(sharded('ClusterRole'))).toContain(`"keelson.home.${name}"`);
    }
    const plain = await render('mode=warn');
    expect(JSON.stringify(['ClusterRole', 'Role', 'Deployment', 'Service'].map(plain))).not.toContain('admission');
    const rules = ['ClusterRole', 'Role'].flatMap(plain).flatMap((role) => listAt(role, 'rules'));
    const onPods = rules.filter((rule) => stringsAt(rule, 'resources').includes('pods'));
    expect(onPods.flatMap((rule) => stringsAt(rule, 'verbs'))).toEqual(['get', 'list', 'watch']);
  });

  test('mounts the receivers from a Secret, and refuses an audit file that cannot be written', async () => {
    const [deployment] = (await render('auditLog=-,notify.secretName=receivers'))('Deployment');
    expect(argsOf(deployment)).toEqual(
      expect.arrayContaining(['--audit-log=-', '--notify=/etc/keelson/notify/notify.yaml']),
    );
    expect(podOf(deployment)).toMatchObject({
      containers: [{ volumeMounts: [{ name: 'notify', mountPath: '/etc/keelson/notify' }] }],
      volumes: [{ name: 'notify', secret: { secretName: 'receivers', items: [{ path: 'notify.yaml' }] } }],
    });
    await expect(render('auditLog=/var/log/audit')).rejects.toThrow('read-only');
  });

  test('names no user and no IPv4 address, and has a NetworkPolicy only if asked', async () => {
    const plain = await render('admission.mode=warn');
    expect(JSON.stringify(plain('Deployment'))).not.toMatch(/runAsUser|0\.0\.0\.0/);
    expect(plain('NetworkPolicy')).toEqual([]);
    const specOf = async (values: string) =>
      objectAt((await render(`networkPolicy.enabled=true,${values}`))('NetworkPolicy')[0], 'spec');
    expect(await specOf('mode=warn')).toEqual({ podSelector: expect.anything(), policyTypes: ['Ingress'] });
    const values =
      'admission.mode=warn,networkPolicy.from[0].ipBlock.cidr=10.0.0.0/8,networkPolicy.egress[0].ports[0].port=443';
    expect(await specOf(values)).toMatchObject({
      policyTypes: ['Ingress', 'Egress'],
      ingress: [
        { ports: [{ port: 'http' }], from: [{ ipBlock: { cidr: '10.0.0.0/8' } }] },
        { ports: [{ port: 'admission' }] },
      ],
      egress: [{ ports: [{ port: 443 }] }],
    });
  });

  test.each([
    ['mode=warn', /in warn mode.*To have drift undone, upgrade with --reuse-values --set mode=policy/s],
    ['mode=policy', /only on releases that a DriftPolicy sets/],
    ['manage={flux}', /manages flux releases.*undone on the managed releases, unless their objects/s],
    ['manage={flux},mode=warn', /No drift is undone/],
  ])('has notes that hold for %s', async (values, notes) => {
    expect(await cluster.helm(3, 'install', 'notes', CHART, '--dry-run=client', IMAGE, `--set=${values}`)).toMatch(
      notes,
    );
  });

  test('routes to the replica that leads, and an uninstall removes the registration of a killed one', async () => {
    const [{ namespace }, home] = await Promise.all([TestRelease.install(cluster, configMap()), cluster.namespace()]);
    const values = `--set=admission.mode=deny,replicas=2,watchNamespace=${namespace},extraArgs={--lease-duration=5s}`;
    await cluster.helm(4, 'install', 'keelson', CHART, '-n', home, '--skip-crds', IMAGE, values);
    const read = async (path: string): Promise<Json> => (await cluster.api<Json>('GET', path)).body;
    const service = `/api/v1/namespaces/${home}/services/keelson-admission`;
    const { selector, publishNotReadyAddresses } = objectAt(await read(service), 'spec');
    expect(publishNotReadyAddresses).toBe(true);
    const pods = async (labels: Json = {}): Promise<string[]> => {
      const query = Object.entries(objectAt(labels)).map((pair) => pair.join('='));
      const list = await read(`/api/v1/namespaces/${home}/pods?labelSelector=${query}`);
      return listAt(list, 'items').flatMap((one) => stringAt(one, 'metadata', 'name') ?? []);
    };

    // There is no kubelet or kube-proxy: the Service leads to loopback, and each process has a port of its own.
    await cluster.api('PATCH', service, { spec: { type: 'ExternalName', externalName: 'localhost' } });
    const args = argsOf(await read(`/apis/apps/v1/namespaces/${home}/deployments/keelson`)).slice(1);
    const kubeconfig = await cluster.kubeconfigFor(home, 'keelson');
    const run = async (pod: string): Promise<Watching> => {
      const port = await freePort();
      const local = [`--admission-listen=127.0.0.1:${port}`, `--admission-service=${home}/keelson-admission:${port}`];
      const given = args.map((arg) => arg.replace('$(POD_NAME)', pod));
      const watching = await startWatch(cluster, [...given, ...local], { kubeconfig });
      onTestFinished(async () => void (await watching.stop('SIGKILL')));
      return watching;
    };
    const leads = async (pod: string, watching: Watching): Promise<void> => {
      await until(`${pod} is called`, () => watching.output().includes('The webhook is in force.'));
      await until(`only ${pod} is selected`, async () => `${await pods(selector)}` === pod);
      expect(await refusesEdit(cluster, namespace)).toBe(true);
      expect(watching.output()).not.toMatch(/HTTP 403|forbidden/i);
    };

    await until('there are two pods', async () => (await pods()).length === 2);
    const [one = '', two = ''] = await pods();
    const first = await run(one);
    await leads(one, first);
    const second = await run(two);
    await first.stop('SIGKILL');
    await leads(two, second);

    await second.stop('SIGKILL');
    const name = `keelson.${home}.keelson-admission`;
    expect(await isRegistered(cluster, name)).toBe(true);
    await cluster.helm(4, 'uninstall', 'keelson', '-n', home);
    await until('the registration is gone', async () => !(await isRegistered(cluster, name)));
  });
});
