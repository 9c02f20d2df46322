import { randomBytes } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { renderHistory } from '../../../src/index.js';
import { ENTRIES_PER_SECRET, JOURNAL_BYTES } from '../../../src/release/state/state-format.js';
import { MAX_ARCHIVE_SECRETS } from '../../../src/release/state/state-store.js';
import { FaultyProxy } from '../../support/faulty-proxy.js';
import { configMap } from '../../support/manifests.js';
import { cluster } from '../../support/shared-cluster.js';
import { journalOf } from '../../support/state.js';
import { TestRelease } from '../../support/test-release.js';

async function parts(count: number) {
  const names = Array.from({ length: count }, (_, i) => `part-${i}`);
  const app = await TestRelease.install(cluster, names.map((name) => configMap('{a: b}', `name: ${name}`)).join(''));
  const scope = { release: 'app', namespace: app.namespace };
  return {
    app,
    names,
    scope,
    edit: (name: string, a: string) => app.merge(`configmap/${name}`, { data: { a } }),
    history: () => app.using((keelson) => keelson.history(scope)),
    secrets: async () => (await app.kubectl('get', 'secrets', '-o=name')).match(/keelson\..*/g) ?? [],
  };
}

describe.concurrent('the journal', () => {
  it('loses no entry to two writers at once', async () => {
    const names = Array.from({ length: 12 }, (_, i) => `part-${i}`);
    const app = await TestRelease.install(cluster, names.map((name) => configMap('{a: b}', `name: ${name}`)).join(''));
    for (const name of names)
      await cluster.api('PATCH', `/api/v1/namespaces/${app.namespace}/configmaps/${name}`, { data: { a: name } });
    await Promise.all([app.heal(), app.heal()]);
    const journal = await journalOf(app);
    expect(journal.map(({ overwritten }) => overwritten[0]?.before).sort()).toEqual(names.toSorted());
    expect(journal.every(({ confirmed }) => confirmed)).toBe(true);
  });

  const heals = 1000;
  it(`keeps all of ${heals} heals, and its state Secret stays small`, { timeout: 900_000 }, async () => {
    const { app, names, scope, edit, history, secrets } = await parts(50);
    for (let round = 0; round < heals / 50; round++) {
      await Promise.all(names.map((name) => edit(name, `${round}`)));
      expect((await app.heal()).summary.healedObjects).toBe(50);
    }
    const { entries, droppedBefore } = await history();
    expect(entries.map(({ id }) => id)).toEqual(Array.from({ length: heals }, (_, i) => heals - i));
    expect([droppedBefore, entries.every(({ confirmed }) => confirmed)]).toEqual([undefined, true]);
    expect((await journalOf(app)).length).toBeLessThanOrEqual(ENTRIES_PER_SECRET);

    await app.using(async (keelson) => {
      const plan = await keelson.planUndo({ ...scope, id: 1 });
      if (!plan.possible) throw new Error(plan.reason);
      await plan.apply();
    });
    expect((await app.get(`configmap/${entries.at(-1)?.object.name}`)).data).toEqual({ a: '0' });
    expect((await history()).entries.filter(({ undoneAt }) => undoneAt).map(({ id }) => id)).toEqual([1]);

    await app.helm('uninstall', 'app');
    await app.heal({ releases: undefined });
    expect(await secrets()).toEqual([]);
  });

  it('reads no older part of the archive again for the entry to undo', async (context) => {
    const { app, names, scope, edit } = await parts(3);
    // Each fills a Secret by itself.
    for (const name of names) await edit(name, randomBytes(JOURNAL_BYTES.usual).toString('base64'));
    await app.heal();
    const proxy = await FaultyProxy.start(context, cluster);
    const plan = await app.using((keelson) => keelson.planUndo({ ...scope, id: 2 }), proxy.kubeconfig);
    expect(plan.possible).toBe(true);
    expect(proxy.seen.filter(({ url }) => url.pathname.includes('/keelson.journal.app.1-'))).toHaveLength(1);
  });

  it('drops nothing that the running pass wrote, and says what a later pass drops', async () => {
    const count = MAX_ARCHIVE_SECRETS + 3;
    const { app, names, scope, edit, history, secrets } = await parts(count);
    // Each fills a Secret by itself.
    const large = () => randomBytes(JOURNAL_BYTES.usual).toString('base64');
    const values = new Map(names.map((name) => [name, large()]));
    await Promise.all([...values].map(([name, value]) => edit(name, value)));
    expect(await app.heal()).toMatchObject({ warnings: [], summary: { healedObjects: count } });
    expect((await history()).entries).toHaveLength(count);

    await edit('part-0', large());
    expect((await app.heal()).warnings).toEqual([
      expect.stringMatching(/is full, so the entries up to #3, .* dropped/),
    ]);
    const after = await history();
    expect([after.droppedBefore, after.entries.length]).toEqual([4, count - 2]);
    expect(renderHistory(after)).toContain('Those before #4 were dropped');
    expect(await secrets()).toHaveLength(MAX_ARCHIVE_SECRETS + 1);
    const stored = Object.values((await app.get('secret/keelson.state.app')).data ?? {});
    expect(stored.reduce((sum, value) => sum + Buffer.from(value, 'base64').length, 0)).toBeLessThan(
      JOURNAL_BYTES.most,
    );
    expect(await app.using((keelson) => keelson.planUndo({ ...scope, id: 4 }))).toMatchObject({
      changes: [{ actual: values.get(after.entries.at(-1)?.object.name ?? '') }],
    });
  });
});
