import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, type TestContext } from 'vitest';
import type { AuditLine } from '../../src/index.js';
import { startDenying } from '../support/admission.js';
import { configMap } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';
import { startWatch } from '../support/watching.js';

const PASSWORDS = ['first-passphrase', 'second-passphrase'] as const;
const SECRET = `\n---\napiVersion: v1\nkind: Secret\nmetadata: {name: app}\nstringData: {password: ${PASSWORDS[0]}}\n`;

async function audited({ onTestFinished }: TestContext, app: TestRelease, mode: string) {
  const folder = mkdtempSync(join(tmpdir(), 'keelson-trail-'));
  const path = join(folder, 'audit.jsonl');
  const policy = join(folder, 'policy.yaml');
  writeFileSync(policy, '{apiVersion: keelson.dev/v1alpha1, kind: DriftPolicy, spec: {unattended: [secret]}}');
  const flags = [`--mode=${mode}`, '--resync=1s', '--audit-log', path, '--policy', policy];
  const watch = await startWatch(cluster, ['-n', app.namespace, ...flags]);
  onTestFinished(async () => {
    await watch.stop();
    rmSync(folder, { recursive: true });
  });
  const text = () => readFileSync(path, 'utf8');
  const lines = (): AuditLine[] =>
    text()
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  let told = 0;
  /** The lines since the last call, which must be exactly these. */
  const next = async (...events: string[]) => {
    await until(`the log says ${events}`, () => lines().length >= told + events.length);
    const fresh = lines().slice(told, told + events.length);
    told += events.length;
    expect(fresh.map(({ event }) => event).sort()).toEqual(events.sort());
    return fresh;
  };
  /** The next heal. On a busy machine it takes over a second, and a line then tells of its drift first. */
  const nextHeal = async () => {
    await until('the log tells of a heal', () =>
      lines()
        .slice(told)
        .some(({ event }) => event === 'healed'),
    );
    if (lines()[told]?.event === 'drift') await next('drift');
    return next('healed');
  };
  return { text, next, nextHeal };
}

const paint = (app: TestRelease, colour: string) => app.merge('configmap/app', { data: { colour } });

describe.concurrent('the audit log', () => {
  it('tells each thing once in warn mode, with who ran each command', async (context) => {
    const app = await TestRelease.install(cluster, configMap());
    const scope = { release: 'app', namespace: app.namespace };
    const { next } = await audited(context, app, 'warn');
    await paint(app, 'red');
    await next('drift');
    await paint(app, 'blue');
    await next('resolved');
    await paint(app, 'green');
    await next('drift');
    await app.heal();
    const user = await cluster.kubectl('auth', 'whoami', '-o=jsonpath={.status.userInfo.username}');
    expect(await next('healed')).toMatchObject([{ user, manual: true, id: '1', changes: [{ actual: 'green' }] }]);
    await app.using(async (keelson) => {
      const plan = await keelson.planUndo(scope);
      if (plan.possible) await plan.apply();
    });
    expect(await next('paused', 'drift', 'undone')).toContainEqual(
      expect.objectContaining({ event: 'undone', user, id: '1' }),
    );
    await cluster.keelson(['resume', 'app', '-n', app.namespace, '--as=ann', '--as-group=system:masters']);
    expect(await next('resumed')).toMatchObject([{ user: 'ann', object: { name: 'app' } }]);
    await app.using((keelson) => keelson.pause({ ...scope, forMs: 3000, reason: 'INC-42' }));
    expect(await next('paused', 'expiring', 'resumed')).toMatchObject([
      { user, reason: 'INC-42' },
      { changes: [{ actual: 'green' }] },
      { reason: 'the pause expired' },
    ]);
    await app.merge('configmap/app', { metadata: { annotations: { 'keelson.dev/drift': 'disabled' } } });
    expect((await next('opted-out'))[0]?.changes).toHaveLength(2);
    await app.helm('uninstall', 'app');
    expect((await next('uninstalled'))[0]?.journal).toMatchObject([{ healedBy: user, undoneBy: user }]);
  });

  it('keeps the journal of an uninstalled release, without Secret values', async (context) => {
    const app = await TestRelease.install(cluster, configMap() + SECRET);
    const { next, nextHeal, text } = await audited(context, app, 'heal');
    await app.merge('secret/app', { stringData: { password: PASSWORDS[1] } });
    await nextHeal();
    await paint(app, `red ${PASSWORDS.join(' ')}`);
    expect(await nextHeal()).toMatchObject([{ id: '2' }]);
    await app.helm('uninstall', 'app');
    expect((await next('uninstalled'))[0]?.journal).toMatchObject([
      { id: 2, changes: [{ actual: 'red (hidden) (hidden)' }] },
      { id: 1 },
    ]);
    for (const password of PASSWORDS) expect(text()).not.toMatch(new RegExp(`${password}|${btoa(password)}`));
  });

  it('tells of a release that was uninstalled before the start, and shows none of its values', async (context) => {
    const app = await TestRelease.install(cluster, configMap() + SECRET);
    await paint(app, PASSWORDS[0]);
    await app.heal();
    await app.helm('uninstall', 'app');
    const { next } = await audited(context, app, 'heal');
    expect((await next('uninstalled'))[0]?.journal).toMatchObject([{ changes: [{ actual: '(hidden)' }] }]);
  });
});

it('the audit log is printed with "-", and tells who was refused', async () => {
  const app = await TestRelease.install(cluster, configMap());
  const watch = await startDenying(cluster, app, { flags: ['--audit-log=-'] });
  await expect(paint(app, 'red')).rejects.toThrow('keelson pause');
  const [line] = await until('the refusal is told', () => /^\{.*"event":.*\}$/m.exec(watch.output()));
  expect(JSON.parse(line)).toMatchObject({ event: 'denied', user: 'admin', changes: [{ actual: 'red' }] });

  await expect(app.kubectl('delete', 'namespace', app.namespace, '--wait=false')).rejects.toThrow('keelson pause');
  const [whole] = await until('the deletion is told', () => /^\{.*"event":.*"reason":.*\}$/m.exec(watch.output()));
  expect(JSON.parse(whole)).toEqual({
    time: expect.any(String),
    event: 'denied',
    release: { namespace: app.namespace, name: 'app' },
    changes: [],
    user: 'admin',
    reason: `deleting Namespace ${app.namespace} would have deleted objects of the release`,
  });
});
