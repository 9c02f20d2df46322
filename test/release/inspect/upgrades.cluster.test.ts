import { describe, expect, it } from 'vitest';
import { configMap, deployment, object } from '../../support/manifests.js';
import { cluster } from '../../support/shared-cluster.js';
import { fieldsOf, nextSecond, objectsOf, TestRelease } from '../../support/test-release.js';
import { until } from '../../support/until.js';
import { startWatch } from '../../support/watching.js';

const secret = (data: string): string => object('v1', 'Secret', `stringData: ${data}`);

describe.concurrent("items with one merge key, which Helm 3's patch mixes up", () => {
  const [TCP, UDP] = ['name: tcp, port: 53', 'name: udp, port: 53, protocol: UDP'];
  const ports = (...all: string[]) => object('v1', 'Service', `spec: {ports: [{${all.join('}, {')}}]}`);
  const env = (...values: string[]) =>
    deployment({ container: `env: [${values.map((value) => `{name: A, value: ${value}}`)}],` });
  const PORTS = ['service/app', ".spec.ports[*]['name', 'protocol', 'targetPort']"] as const;

  it.each([
    ['an added UDP port', ports(TCP), ports(TCP, UDP), PORTS, 'tcp udp TCP UDP 53 53'],
    ['a target port', ports(TCP, UDP), ports(TCP, `${UDP}, targetPort: 5353`), PORTS, 'tcp udp TCP UDP 53 5353'],
    ['a dropped one', ports(TCP, `${UDP}, targetPort: 5353`), ports(TCP, UDP), PORTS, 'tcp udp TCP UDP 53 53'],
    ['a repeated variable', env('a'), env('a', 'b'), ['deployment/app', '..env[*].value'], 'a b'],
  ] as const)('are drift, and are healed: %s', async (_name, before, after, [target, path], healed) => {
    const app = await TestRelease.install(cluster, before, 3);
    const reader = await app.reader();
    expect(objectsOf(await app.diff({}, reader))).toEqual([]);
    await app.deploy(after);
    expect(await app.read(target, path)).not.toBe(healed);
    expect(fieldsOf(await app.diff({}, reader))).not.toEqual([]);
    await app.heal();
    expect(await app.read(target, path)).toBe(healed);
    expect(objectsOf(await app.diff())).toEqual([]);
  });

  it.each([
    ['UDP after TCP', TCP, [TCP, UDP]],
    ['UDP before TCP', TCP, [UDP, TCP]],
    ['TCP after UDP', UDP, [UDP, TCP]],
  ])('leave the older port its node port: %s', async (_name, older, both) => {
    const exposed = (...all: string[]) => ports(...all).replace('spec: {', 'spec: {type: NodePort, ');
    const app = await TestRelease.install(cluster, exposed(older), 3);
    const nodePort = await app.read('service/app', '.spec.ports[0].nodePort');
    await app.deploy(exposed(...both));
    await app.heal();
    expect(await app.read('service/app', '.spec.ports[*].nodePort')).toBe(`${nodePort} ${nodePort}`);
    expect(objectsOf(await app.diff())).toEqual([]);
  });
});

describe.concurrent.each([3, 4] as const)('under Helm %i', (major) => {
  it('what an upgrade left behind is reported by watch and mended by heal', async () => {
    const first = secret('{a: first, type: second}') + deployment({ pod: 'serviceAccountName: admin,' }) + configMap();
    const app = await TestRelease.install(cluster, first, major);
    await app.merge('secret/app', { stringData: { issued: 'third' } }, 'issuer');
    for (const hello of ['moon', 'mars'])
      await app.deploy(secret('{a: first}') + deployment() + configMap(`{hello: ${hello}}`));
    const left = ['data.type', 'spec.template.spec.serviceAccountName'];
    expect(fieldsOf(await app.diff({}, await app.reader())).sort()).toEqual(left);

    const watching = await startWatch(cluster, ['-n', app.namespace, '--mode', 'heal', '--trust', app.namespace]);
    try {
      await app.merge('secret/app', { data: { a: null } });
      await until('the edit is undone', async () => (await app.get('secret/app')).data?.a === btoa('first'));
    } finally {
      await watching.stop();
    }
    expect(fieldsOf(await app.diff()).sort()).toEqual(left);

    expect((await app.heal()).summary).toMatchObject({ healedObjects: 2, changes: 0 });
    expect(Object.keys((await app.get('secret/app')).data ?? {})).toEqual(['a', 'issued']);
    expect(JSON.stringify((await app.get('deployment/app')).spec)).not.toContain('admin');
  });

  it('another installer keeps its fields, and gets back those of edited and recreated objects', async () => {
    const names = ['edited', 'deleted', 'replaced', 'untouched'];
    const app = await TestRelease.install(
      cluster,
      names.map((name) => configMap(undefined, `name: ${name}`)).join(''),
      major,
    );
    for (const name of names)
      await app.patch(`configmap/${name}`, [['replace', '/metadata/managedFields/0/manager', 'packager']]);
    expect(objectsOf(await app.diff())).toEqual([]);

    await nextSecond();
    await nextSecond();
    await app.merge('configmap/edited', { data: { added: 'x' } }, 'GoogleCloudConsole');
    const saved = cluster.folder({ saved: await app.kubectl('get', 'configmap/replaced', '-o=yaml') });
    await app.kubectl('replace', '--force', '-f', `${saved}/saved`, '--field-manager=script');
    await app.kubectl('delete', 'configmap/deleted');
    expect((await app.heal()).summary).toMatchObject({ healedObjects: 2, changes: 0 });
    for (const name of names) {
      const managers = await app.managers(`configmap/${name}`);
      expect(managers.filter((one) => one !== 'script/Update')).toEqual([
        `packager/${major === 4 ? 'Apply' : 'Update'}`,
      ]);
    }
  });
});
