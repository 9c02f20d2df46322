import fc from 'fast-check';
import { expect, it } from 'vitest';
import { dig, entriesOf, isObject, type Json, type JsonObject, objectAt } from '../../src/common/json.js';
import { contentOf } from '../../src/drift/overwritten.js';
import { configMap, deployment, object, widgetCrd } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { nextSecond, TestRelease } from '../support/test-release.js';

const container = `args: [a, b, b, c], ports: [{containerPort: 53, protocol: UDP}, {containerPort: 53}], resources: {limits: {cpu: 1000m}},
  env: [{name: A, value: "1"}, {name: B, value: "2"}, {name: C, valueFrom: {fieldRef: {fieldPath: metadata.name}}}],
  livenessProbe: {httpGet: {port: 80}}, securityContext: {runAsUser: 0, privileged: false},`;
const chart = (group: string) =>
  [
    deployment({
      spec: 'replicas: 0,',
      container,
      pod: 'tolerations: [{key: a}, {key: b}], nodeSelector: {disk: ssd}, initContainers: [{name: i, image: "i:1"}, {name: j, image: "j:1"}],',
    }),
    configMap('{hello: world, empty: ""}'),
    object('v1', 'Secret', 'stringData: {a: one, b: two}'),
    object(
      'rbac.authorization.k8s.io/v1',
      'Role',
      'rules: [{apiGroups: [""], resources: [pods, secrets], verbs: [get]}, {apiGroups: [apps], resources: ["*"], verbs: [list]}]',
    ),
    object(
      'networking.k8s.io/v1',
      'NetworkPolicy',
      'spec: {podSelector: {}, ingress: [{from: [{podSelector: {matchLabels: {a: b}}}], ports: [{port: 80}, {port: 81}]}]}',
    ),
    object(
      `${group}/v1`,
      'Widget',
      'spec: {size: 1, tags: [x, z], deep: {parts: [{name: a, spare: false}, {name: b, sizes: [1, 2]}]}}',
    ),
  ].join('');

type Place = { parent: JsonObject | Json[]; key: string | number; value: Json };

function placesIn(value: Json): Place[] {
  const children: Place[] = Array.isArray(value)
    ? value.map((item, key) => ({ parent: value, key, value: item }))
    : entriesOf(value).map(([key, item]) => ({ parent: objectAt(value), key, value: item }));
  return children
    .filter(({ key }) => !['apiVersion', 'kind', 'metadata', 'status'].includes(String(key)))
    .flatMap((place) => [place, ...placesIn(place.value)]);
}

function changed(value: Json, choice: number): Json {
  if (typeof value === 'string') return `${value}abcd`;
  if (typeof value === 'number') return value + 1;
  if (Array.isArray(value)) {
    const [first = 'x'] = value;
    const fresh = isObject(first) && first.name ? { ...first, name: `new${choice}` } : first;
    return choice % 2 ? value.toReversed() : value.toSpliced(choice % (value.length + 1), 0, structuredClone(fresh));
  }
  return isObject(value) ? { ...value, extra: 'abcd' } : !value;
}

function edit(target: JsonObject, [where, how]: [number, number]) {
  const places = placesIn(target);
  const place = places[where % places.length];
  if (!place) return;
  const { parent, key, value } = place;
  if (how % 3 > 0) Object.assign(parent, { [key]: changed(value, how) });
  else if (Array.isArray(parent)) parent.splice(Number(key), 1);
  else delete parent[key];
}

it.concurrent.each([3, 4] as const)(
  'healing undoes random edits exactly and spares the rest (Helm %i)',
  async (major) => {
    const group = `random${major}.example.test`;
    await cluster.apply(widgetCrd(group));
    await cluster.crdsEstablished();
    const app = await TestRelease.install(cluster, chart(group), major);
    await nextSecond();
    const urls = [
      'apis/apps/v1 deployments',
      'apis/apps/v1 deployments',
      'api/v1 configmaps',
      'api/v1 secrets',
      'apis/rbac.authorization.k8s.io/v1 roles',
      'apis/networking.k8s.io/v1 networkpolicies',
      `apis/${group}/v1 widgets`,
    ].map((resource) => `/${resource.replace(' ', `/namespaces/${app.namespace}/`)}/app`);
    const read = async (url: string) => (await cluster.api<JsonObject>('GET', url)).body;
    const content = (live: JsonObject) => {
      delete objectAt(live, 'metadata', 'annotations')['deployment.kubernetes.io/revision'];
      return contentOf(live);
    };
    const stateVersion = async () =>
      dig(await read(`/api/v1/namespaces/${app.namespace}/secrets/keelson.state.app`), 'metadata', 'resourceVersion');
    let accepted = 0;

    const edits = fc.array(fc.tuple(fc.noBias(fc.nat(999)), fc.noBias(fc.nat(99))), { minLength: 1, maxLength: 4 });
    const property = fc.asyncProperty(fc.noBias(fc.constantFrom(...urls)), edits, async (url, steps) => {
      await cluster.api('PATCH', `${url}?fieldManager=operator`, {
        metadata: { annotations: { operator: `${accepted}` } },
      });
      const original = await read(url);
      const target: JsonObject = {
        ...structuredClone(original),
        metadata: {
          ...objectAt(original, 'metadata'),
          resourceVersion: url.includes('widgets') ? dig(original, 'metadata', 'resourceVersion') : undefined,
          managedFields: undefined,
        },
      };
      for (const step of steps) edit(target, step);
      fc.pre((await cluster.api('PUT', `${url}?fieldManager=kubectl-edit`, target)).status === 200);
      accepted += 1;

      expect((await app.heal()).summary).toMatchObject({ changes: 0, errors: 0 });
      expect(content(await read(url))).toEqual(content(original));
      const before = await stateVersion();
      expect(await app.using(async (keelson) => (await keelson.planHeal(app.scope)).writes)).toBe(0);
      await app.heal();
      expect(await stateVersion()).toBe(before);
    });
    await fc.assert(property, { seed: 20_260 + major, numRuns: 25, endOnFailure: true });
  },
);
