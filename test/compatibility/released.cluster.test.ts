import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { dig, entriesOf, type Json, listAt, stringAt } from '../../src/common/json.js';
import { KEELSON_CRDS } from '../../src/controller/publish/crds.js';
import * as library from '../../src/index.js';
import type { TestCluster } from '../support/cluster.js';
import { type ControlPlane, startControlPlane } from '../support/control-plane.js';
import { configMap } from '../support/manifests.js';
import { expectReport } from '../support/owner-fixtures.js';
import { TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';
import { startWatch } from '../support/watching.js';

// Each folder holds what one released commit stored and printed. Never edit one: add another for the next release.
const RELEASES = ['2913a4d', 'e7c16e9'];
const scope = { release: 'app', namespace: 'released' };

type Schema = { items?: Schema; properties?: Record<string, Schema> };

function fieldsOf(schema: Json | undefined, path = ''): string[] {
  const inner = entriesOf(dig(schema, 'properties')).flatMap(([name, value]) => fieldsOf(value, `${path}.${name}`));
  return [path, ...inner, ...(dig(schema, 'items') ? fieldsOf(dig(schema, 'items'), path) : [])];
}

describe.each(RELEASES)('what commit %s', (commit) => {
  const fixture = (name: string) =>
    JSON.parse(readFileSync(new URL(`${commit}/${name}.json`, import.meta.url), 'utf8'));
  const [objects, history, offered] = ['objects', 'history', 'interface'].map(fixture);
  const stored = (kind: string) => objects.find((object: { kind: string }) => object.kind === kind);
  let plane: ControlPlane;
  let cluster: TestCluster;
  let keelson: library.Keelson;

  beforeAll(async () => {
    plane = await startControlPlane({ controllers: false });
    cluster = plane.cluster;
    await cluster.kubectl('create', 'namespace', scope.namespace);
    await cluster.apply((await cluster.keelson(['crds'])).stdout);
    await cluster.crdsEstablished();
    for (const object of objects) {
      const { apiVersion, kind, metadata } = object;
      const root = apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`;
      const plural = `${kind.toLowerCase().replace(/y$/, 'ie')}s`;
      const collection = `${root}${metadata.namespace ? `/namespaces/${metadata.namespace}` : ''}/${plural}`;
      expect((await cluster.api('POST', `${collection}?fieldValidation=Strict`, object)).status).toBe(201);
      // Creating it made the test the owner of every field.
      await cluster.api('PATCH', `${collection}/${metadata.name}`, {
        metadata: { managedFields: metadata.managedFields },
      });
    }
    // The pause has to be in force.
    const then = Date.parse(history.entries[0].at);
    keelson = await library.connect({ kubeconfig: cluster.kubeconfig, env: {}, now: () => then });
  });
  afterAll(() => Promise.all([keelson?.close(), plane?.stop()]));

  async function undo(id: number): Promise<void> {
    const plan = await keelson.planUndo({ ...scope, id });
    if (!plan.possible) throw new Error(plan.reason);
    await plan.apply();
  }

  // One test, since each step changes what the ones before it read.
  it('stored still opens: the journal, pauses, policies, the archive and the report', async ({ onTestFinished }) => {
    expect(JSON.parse(library.renderJson(await keelson.history(scope)))).toMatchObject(history);

    // Pauses, policies and what it remembered still count.
    const report = await keelson.diff({ namespace: scope.namespace });
    const printed = fixture('diff');
    // A stray is as old as its object, which the server has only just created.
    for (const { strays = [] } of printed.releases) for (const stray of strays) stray.at = expect.any(String);
    // e7c16e9 hid the risk of this paused NodePort. It counts, and puts its release and its object first.
    const hidden = printed.releases.findIndex(({ name }: { name: string }) => commit === 'e7c16e9' && name === 'side');
    if (hidden >= 0) {
      printed.releases.unshift(...printed.releases.splice(hidden, 1));
      printed.releases[0].objects.reverse();
      printed.summary.risks += 1;
    }
    expect(JSON.parse(library.renderJson(report))).toMatchObject(printed);

    // An entry can be undone, and new ones are saved beside it.
    await undo(1);
    const password = await cluster.kubectl('-n', scope.namespace, 'get', 'secret/app', '-o=jsonpath={.data.password}');
    expect(atob(password)).toBe('second-passphrase');
    await keelson.resume({ ...scope, object: 'secret/app' });
    await keelson.heal({ namespace: scope.namespace });
    const { entries } = await keelson.history(scope);
    expect(entries.map(({ id }) => id)).toEqual(entries.map((_, i) => history.entries.length + 1 - i));
    expect(entries.slice(1)).toMatchObject(history.entries);

    // Undo brings a pruned stray back from the archive.
    const pruned = history.entries.find(
      ({ action, undoneAt }: library.HistoryEntry) => action === 'delete' && !undoneAt,
    );
    if (pruned) {
      await undo(pruned.id);
      const target = `configmap/${pruned.object.name}`;
      expect(await cluster.kubectl('-n', scope.namespace, 'get', target, '-o=jsonpath={.data.hello}')).toBe('world');
    }

    // The last correction in a DriftReport is carried on.
    await cluster.kubectl('-n', scope.namespace, 'label', 'configmap/app', 'edited=yes');
    const watching = await startWatch(cluster, ['-n', scope.namespace, '--mode=warn']);
    onTestFinished(async () => void (await watching.stop()));
    const { lastCorrection } = stored('DriftReport').status;
    await expectReport({ cluster, ...scope }, { state: 'drifted', lastCorrection });
    const served = await (await fetch(`${watching.url}/metrics`)).text();
    for (const metric of offered.metrics) expect(served).toContain(`# TYPE ${metric}`);
  });

  it.runIf(commit === '2913a4d')('installed as its CRD makes watch say what to run', async ({ onTestFinished }) => {
    const old = new Set<string>(offered.crdFields.DriftReport);
    const crd = JSON.parse(await cluster.kubectl('get', 'crd/driftreports.keelson.dev', '-o=json'));
    const dropNewFields = (schema: Schema, path: string) => {
      const { properties = {} } = schema.items ?? schema;
      for (const [name, field] of Object.entries(properties)) {
        dropNewFields(field, `${path}.${name}`);
        if (![...old].some((one) => `${one}.`.startsWith(`${path}.${name}.`))) delete properties[name];
      }
    };
    dropNewFields(crd.spec.versions[0].schema.openAPIV3Schema, '');
    await cluster.api('PUT', `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${crd.metadata.name}`, crd);

    const app = await TestRelease.install(cluster, configMap());
    const report = { cluster, namespace: app.namespace, release: 'app' };
    const watching = await startWatch(cluster, ['-n', app.namespace, '--mode=heal']);
    onTestFinished(async () => void (await watching.stop()));
    await until('it says what to run', () => watching.output().includes('keelson crds | kubectl apply --server-side'));
    await expectReport(report, { state: 'in-sync' });

    const copy = JSON.parse(await app.kubectl('get', 'configmap/app', '-o=json'));
    const { labels, annotations } = copy.metadata;
    const stray = { ...copy, metadata: { name: 'app-copy', labels, annotations } };
    await app.kubectl('create', '-f', `${cluster.folder({ 'copy.json': JSON.stringify(stray) })}/copy.json`);
    await expectReport(report, { state: 'error', truncated: true });
    await app.merge('configmap/app', { data: { hello: 'moon' } });
    await until('it heals', async () => (await app.read('configmap/app', '.data.hello')) === 'world');

    const crds = `${cluster.folder({ 'crds.yaml': (await cluster.keelson(['crds'])).stdout })}/crds.yaml`;
    await cluster.kubectl('apply', '--server-side', '--force-conflicts', '-f', crds);
    await expectReport(report, { state: 'in-sync', strays: [expect.objectContaining({ name: 'app-copy' })] });
    expect(watching.output().match(/CRD is older/g)).toHaveLength(1);
  });

  describe('offered is still there:', () => {
    it.concurrent.for(Object.entries<string[]>(offered.flags))('the flags of %s', async ([command, flags]) => {
      const { stdout } = await cluster.keelson([command, '--help']);
      expect(stdout.split(/[\s,]+/)).toEqual(expect.arrayContaining(flags));
    });

    it('exports', () => {
      expect(Object.keys(library)).toEqual(expect.arrayContaining(offered.exports));
    });

    it.each(Object.entries<string[]>(offered.crdFields))('the fields of %s', (kind, fields) => {
      const crd = KEELSON_CRDS.find((one) => stringAt(one, 'spec', 'names', 'kind') === kind);
      const schema = dig(listAt(crd, 'spec', 'versions')[0], 'schema', 'openAPIV3Schema');
      expect(fieldsOf(schema)).toEqual(expect.arrayContaining(fields));
    });
  });
});
