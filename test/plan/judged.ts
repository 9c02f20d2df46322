import { expect } from 'vitest';
import { getAt, parsePointer, stepOf } from '../../src/common/field-path.js';
import { type JsonObject, listAt, objectAt } from '../../src/common/json.js';
import { connect, type PlanOptions, type UpgradePlan } from '../../src/index.js';
import { cluster } from '../support/shared-cluster.js';

export const HELMS = { 3: 'helm3', 4: 'helm' } as const;
const COLLECTIONS = [
  ['/api/v1', 'configmaps', 'ConfigMap'],
  ['/api/v1', 'serviceaccounts', 'ServiceAccount'],
  ['/api/v1', 'secrets', 'Secret'],
  ['/api/v1', 'services', 'Service'],
  ['/apis/apps/v1', 'deployments', 'Deployment'],
];

export type Objects = Map<string, JsonObject>;

export function chartOf(manifest: string, files: Record<string, string> = {}): string {
  return cluster.chart({ 'templates/all.yaml': manifest, ...files });
}

export async function plan(
  namespace: string,
  major: 3 | 4,
  chart: string | undefined,
  flags: string[] = [],
  more: Partial<PlanOptions> = {},
): Promise<UpgradePlan> {
  const keelson = await connect({ kubeconfig: cluster.kubeconfig, env: cluster.env });
  return keelson
    .plan({ release: 'app', namespace, chart, flags, helm: HELMS[major], ...more })
    .finally(() => keelson.close());
}

/** By `Kind/name`, with Helm's records, and without what controllers write. `group` is that of the kind Widget. */
async function objectsIn(namespace: string, group?: string): Promise<Objects> {
  const collections = [...COLLECTIONS, ...(group ? [[`/apis/${group}/v1`, 'widgets', 'Widget']] : [])];
  const lists = collections.map(async ([root, plural, kind]) => {
    const { body } = await cluster.api<JsonObject>('GET', `${root}/namespaces/${namespace}/${plural}`);
    return listAt(body, 'items').map((item): [string, JsonObject] => {
      const { name, labels, annotations, uid, resourceVersion } = objectAt(item, 'metadata');
      const { 'deployment.kubernetes.io/revision': _revision, ...own } = objectAt(annotations);
      const version = kind === 'Deployment' ? undefined : resourceVersion;
      return [
        `${kind}/${name}`,
        { ...objectAt(item), status: undefined, metadata: { labels, annotations: own }, stamp: `${uid} ${version}` },
      ];
    });
  });
  return new Map(
    (await Promise.all(lists))
      .flat()
      .filter(([key]) => !['ConfigMap/kube-root-ca.crt', 'ServiceAccount/default'].includes(key)),
  );
}

function leavesOf(value: unknown, path = ''): string[] {
  if (typeof value !== 'object' || value === null)
    return value === undefined ? [] : [`${path}=${JSON.stringify(value)}`];
  return Object.entries(value).flatMap(([key, inner]) =>
    path === '' && key === 'stamp' ? [] : leavesOf(inner, `${path}/${key.replaceAll('/', '~1')}`),
  );
}

/** Asks for a plan, runs the real upgrade, and checks the one against the other. */
export async function judged(
  namespace: string,
  major: 3 | 4,
  chart: string,
  flags: string[] = [],
  group?: string,
): Promise<{ result: UpgradePlan; before: Objects; after: Objects }> {
  const before = await objectsIn(namespace, group);
  const result = await plan(namespace, major, chart, flags);
  expect(await objectsIn(namespace, group), 'the cluster after the plan').toEqual(before);
  const { code, stderr } = await cluster.run([HELMS[major], 'upgrade', 'app', chart, '-n', namespace, ...flags]);
  expect(result.outcome, `${stderr}\n${JSON.stringify(result)}`).toBe(code === 0 ? 'succeeds' : 'fails');
  const after = await objectsIn(namespace, group);
  const hooks = result.hooks.map(({ kind, name }) => `${kind}/${name}`);
  const keys = [...new Set([...before.keys(), ...after.keys()])].filter(
    (key) => !key.includes('/sh.helm.release.') && !hooks.includes(key),
  );
  if (code !== 0) {
    const written = keys.filter((key) => leavesOf(before.get(key)).join() !== leavesOf(after.get(key)).join());
    const foretold = result.halfDone?.map(({ kind, name }) => `${kind}/${name}`) ?? [];
    expect(foretold.sort(), `half done after ${stderr}`).toEqual(written.sort());
    return { result, before, after };
  }

  for (const key of keys) {
    const [was, is] = [before.get(key), after.get(key)];
    const planned = result.objects.find(({ kind, name }) => `${kind}/${name}` === key);
    const old = new Set(leavesOf(was));
    const fresh = leavesOf(is).filter((leaf) => !old.delete(leaf));
    const action = !was ? 'create' : !is ? 'delete' : fresh.length + old.size > 0 ? 'update' : 'none';
    expect(planned?.action ?? 'none', key).toBe(action);
    if (!is || !planned || key.startsWith('Secret/')) continue;
    for (const { path, after: value } of planned.changes)
      if (value !== undefined && !planned.unverified)
        expect(getAt(is, parsePointer(path).map(stepOf)), `${key} ${path}`).toEqual(value);
    // Positions shift in a list, so there it is enough that the plan names the list.
    const named = planned.changes.map(({ path }) => path.replace(/(\/containers\/\d+.*?|)\/\d+(\/.*)?$/, '$1'));
    const missed = [...fresh, ...old].filter(
      (leaf) => !named.some((path) => leaf.startsWith(path)) && !/nodePort/.test(leaf),
    );
    if (was) expect(missed, `${key}: changes that the plan lacks`).toEqual([]);
  }
  return { result, before, after };
}

export function fatesIn({ objects }: UpgradePlan): string[] {
  return objects.flatMap(({ kind, manual }) => manual.map(({ field, fate }) => `${kind} ${field} ${fate}`));
}

export function errorsIn({ objects }: UpgradePlan): Record<string, string> {
  return Object.fromEntries(objects.flatMap(({ kind, name, error }) => (error ? [[`${kind}/${name}`, error]] : [])));
}
