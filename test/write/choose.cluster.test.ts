import { describe, expect, it } from 'vitest';
import { configMap, deployment, object, WEB } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { fieldsOf, objectsOf, TestRelease } from '../support/test-release.js';

const CONTAINER = 'spec.template.spec.containers[web]';

describe.concurrent('choosing changes', () => {
  it('narrows diff, keep and heal to an object or a field, and leaves the rest to its editor', async () => {
    const app = await TestRelease.install(cluster, configMap() + configMap('{a.ini: b}', 'name: other') + deployment());
    await app.merge('configmap/app', { data: { hello: 'moon', colour: 'red' } });
    await app.kubectl('delete', 'configmap/other');
    const fields = async (choices: object) => fieldsOf(await app.diff(choices));
    expect(await fields({ only: ['cm/app:data'] })).toEqual(['data.hello', 'data.colour']);
    expect(await fields({ only: ['ConfigMap/app'], except: ['configmaps/app:/data/hello'] })).toEqual(['data.colour']);
    expect(await fields({ except: ['cm/app'] })).toEqual(['']);
    expect((await app.diff({ only: ['deployments.v1.apps/app:spec.replicas'] })).summary).toMatchObject({
      changes: 0,
      objects: 1,
    });

    const kept = await app.using((keelson) =>
      keelson.keep({ release: 'app', namespace: app.namespace, as: 'ignore', only: ['cm/app:data.colour'] }),
    );
    expect(kept.text.match(/\/data\/\w+|other/g)).toEqual(['/data/colour']);

    const heal = ['heal', '-n', app.namespace, '--yes', '--except=cm/other', '--except=cm/app:data.colour'];
    expect((await cluster.keelson(heal)).code).toBe(0);
    expect(await fields({})).toEqual(['data.colour', '']);
    expect(await app.managers('configmap/app')).toEqual(['helm/Apply', 'kubectl-patch/Update']);

    await expect(app.heal({ except: ['configmap/ap'] })).rejects.toThrow(
      /matches nothing.*Did you mean "configmap\/app"\? The changes are: configmap\/app:data.colour, configmap\/other\./,
    );
    await expect(app.heal({ only: ['cm/app:data.color'] })).rejects.toThrow('matches nothing');
    await expect(app.heal({ except: ['cm/other:data["a.ini"]'] })).rejects.toThrow('Choose configmap/other.');
  });

  it('refuses a limit without the request that is above it', async () => {
    const app = await TestRelease.install(cluster, deployment({ container: 'resources: {limits: {memory: 200Mi}},' }));
    const resources = { limits: { memory: '1Gi' }, requests: { memory: '500Mi' } };
    await app.patch('deployment/app', [['replace', `${WEB}/resources`, resources]]);
    const reason = expect.stringContaining(`valid only together with ${CONTAINER}.resources.requests.memory`);
    expect(objectsOf(await app.heal({ only: [`deploy/app:${CONTAINER}.resources.limits`] }))).toMatchObject([
      { heal: { result: 'refused', reason } },
    ]);
    expect((await app.heal({ only: [`deploy/app:${CONTAINER}.resources`] })).summary.healedObjects).toBe(1);
  });

  it('does not take the item that slides into a chosen position, and takes a name with colons', async () => {
    const rule = (resource: string) => ({ apiGroups: [''], resources: [resource], verbs: ['get'] });
    const role = object(
      'rbac.authorization.k8s.io/v1',
      'Role',
      `rules: [${JSON.stringify(rule('pods'))}]`,
      'name: "app:read"',
    );
    const app = await TestRelease.install(cluster, role);
    await app.merge('role/app:read', { rules: ['pods', 'secrets', 'services'].map(rule) });
    expect((await app.heal({ only: ['role/app:read:rules[1]'] })).summary).toMatchObject({
      healedObjects: 1,
      changes: 0,
    });
    expect(await app.read('role/app:read', '.rules[*].resources[0]')).toBe('pods services');
  });
});
