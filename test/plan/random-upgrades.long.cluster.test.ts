import fc from 'fast-check';
import { beforeAll, expect, it } from 'vitest';
import { getAt, parsePointer, stepOf } from '../../src/common/field-path.js';
import { type Json, listAt, stringAt } from '../../src/common/json.js';
import { configMap, deployment, object, service, WEB, widgetCrd } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { TestRelease } from '../support/test-release.js';
import { chartOf, fatesIn, judged, type Objects, plan } from './judged.js';

const GROUP = 'random-plans.example.test';

const values = fc.record({
  level: fc.constantFrom('warn', 'debug'),
  extra: fc.boolean(),
  image: fc.constantFrom('web:1', 'web:fix'),
  replicas: fc.constantFrom(0, 1),
  limit: fc.constantFrom('900Mi', '900Mi', '200Mi'),
  probe: fc.constantFrom('httpGet', 'httpGet', 'tcpSocket'),
  env: fc.shuffledSubarray(['A', 'B', 'C']),
  size: fc.constantFrom(1, 5),
  service: fc.boolean(),
  hook: fc.constantFrom('', 'before-hook-creation', 'before-hook-creation', 'hook-failed'),
});
type Values = typeof values extends fc.Arbitrary<infer Made> ? Made : never;

function manifestOf({
  level,
  extra,
  image,
  replicas,
  limit,
  probe,
  env,
  size,
  service: exposed,
  hook,
}: Values): string {
  const variables = ['FIRST', ...env].map((name) => `{name: ${name}, value: "1"}`);
  const container = `env: [${variables}], args: [a, b], resources: {limits: {memory: ${limit}}}, livenessProbe: {${probe}: {port: 80}},`;
  return [
    configMap(`{level: ${level}, colour: blue${extra ? ', extra: here' : ''}}`),
    configMap('{spare: one}', 'name: spare'),
    object('v1', 'Secret', `stringData: {password: password-${size}}`),
    deployment({ spec: `replicas: ${replicas},`, image, container }),
    object(`${GROUP}/v1`, 'Widget', `spec: {size: ${size}, parts: [x, z]${extra ? ', deep: {a: b}' : ''}}`),
    exposed ? service() : '',
    hook &&
      object(
        'v1',
        'ServiceAccount',
        '',
        `name: hook, labels: {level: ${level}}, annotations: {helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-delete-policy: ${hook}}`,
      ),
  ].join('');
}

/** Each sets or removes one place, which `field` names as a plan does. */
const EDITS: { target: string; path: string; field: string; value?: Json }[] = [
  { target: 'ConfigMap/app', path: '/data/level', field: 'data.level', value: 'debug' },
  { target: 'ConfigMap/app', path: '/data/colour', field: 'data.colour' },
  { target: 'ConfigMap/app', path: '/data/extra', field: 'data.extra', value: 'here' },
  { target: 'Secret/app', path: '/data/password', field: 'data.password', value: btoa('password-5') },
  { target: 'Deployment/app', path: '/spec/replicas', field: 'spec.replicas', value: 1 },
  { target: 'Deployment/app', path: `${WEB}/image`, field: '.image', value: 'web:fix' },
  {
    target: 'Deployment/app',
    path: `${WEB}/resources/requests`,
    field: '.requests.memory',
    value: { memory: '150Mi' },
  },
  { target: 'Deployment/app', path: `${WEB}/resources/limits/memory`, field: '.limits.memory', value: '200Mi' },
  { target: 'Deployment/app', path: `${WEB}/args/2`, field: '.args[2]', value: 'c' },
  { target: 'Deployment/app', path: `${WEB}/env/1`, field: '.env[HOTFIX]', value: { name: 'HOTFIX', value: '1' } },
  { target: 'Widget/app', path: '/spec/size', field: 'spec.size', value: 5 },
  { target: 'Widget/app', path: '/spec/added', field: 'spec.added', value: true },
  { target: 'ConfigMap/spare', path: '', field: '' },
];

function valueAt(objects: Objects, { target, path }: (typeof EDITS)[number]): unknown {
  const found = objects.get(target);
  if (path === '') return found !== undefined;
  if (!path.includes('/env/')) return getAt(found, parsePointer(path).map(stepOf));
  return listAt(getAt(found, parsePointer(`${WEB}/env`).map(stepOf))).find(
    (item) => stringAt(item, 'name') === 'HOTFIX',
  );
}

beforeAll(async () => {
  await cluster.apply(widgetCrd(GROUP));
  await cluster.crdsEstablished();
});

const WAYS: [installer: 3 | 4, upgrader: 3 | 4, flags: string[][]][] = [
  [3, 3, [[], [], [], ['--force']]],
  [4, 4, [[], [], ['--force-conflicts'], ['--server-side=false']]],
  [3, 4, [[], ['--server-side=true'], ['--server-side=true', '--force-conflicts']]],
];

it.concurrent.each(WAYS)(
  'foretells random upgrades of randomly edited releases, from Helm %i to Helm %i',
  async (installer, upgrader, flagSets) => {
    const edits = fc.subarray(EDITS, { minLength: 1, maxLength: 4 });
    const property = fc.asyncProperty(
      values,
      values,
      edits,
      fc.constantFrom(...flagSets),
      async (from, to, chosen, flags) => {
        const release = await TestRelease.install(cluster, manifestOf(from), installer);
        for (const { target, path, value } of chosen) {
          // Other tests have Widgets too.
          const name = target.toLowerCase().replace('widget/', `widgets.${GROUP}/`);
          if (path === '') await release.kubectl('delete', name);
          else await release.patch(name, [[value === undefined ? 'remove' : 'add', path, value]]);
        }
        const untried = await plan(release.namespace, upgrader, chartOf(manifestOf(to)), flags, { readOnly: true });
        const { result, before, after } = await judged(
          release.namespace,
          upgrader,
          chartOf(manifestOf(to)),
          flags,
          GROUP,
        );
        if (result.outcome === 'fails')
          return void expect([...result.objects, ...result.hookObjects].some(({ error }) => error)).toBe(true);
        expect(fatesIn(untried).sort(), 'the fates of a read-only plan').toEqual(fatesIn(result).sort());
        for (const { kind, name, manual } of result.objects) {
          for (const { field, fate } of manual) {
            const edit = chosen.find((one) => one.target === `${kind}/${name}` && field.endsWith(one.field));
            if (!edit) throw new Error(`Nobody changed ${field} of ${kind}/${name}`);
            const survived = JSON.stringify(valueAt(before, edit)) === JSON.stringify(valueAt(after, edit));
            expect(fate, `${kind} ${field}`).toMatch(survived ? /kept|adopted/ : /wiped/);
          }
        }
      },
    );
    await fc.assert(property, { seed: 10 * installer + upgrader, numRuns: 10, endOnFailure: true });
  },
  600_000,
);
