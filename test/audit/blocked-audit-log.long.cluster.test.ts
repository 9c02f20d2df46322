import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, type TestContext } from 'vitest';
import { configMap } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';
import { startWatch } from '../support/watching.js';

function newPath({ onTestFinished }: TestContext): string {
  const folder = mkdtempSync(join(tmpdir(), 'keelson-trail-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return join(folder, 'audit.jsonl');
}

it('heals and stops while the audit log is blocked, and tells of the lost line', async (context) => {
  const path = newPath(context);
  const app = await TestRelease.install(cluster, configMap('{colour: blue}'));
  const watch = await startWatch(cluster, ['-n', app.namespace, '--mode=heal', '--audit-log', path]);
  rmSync(path);
  execFileSync('mkfifo', [path]);
  await app.merge('configmap/app', { data: { colour: 'red' } });
  await until('the heal', async () => (await watch.metric('keelson_corrections_total')) > 0);
  expect([await watch.stop(), watch.fatalSignal()]).toEqual([null, 'SIGTERM']);
  expect(watch.output()).toContain('1 line could not be written to the audit log: it was still blocked');
});

it('does not wait for ever for an audit log that is blocked at the start', async (context) => {
  const path = newPath(context);
  execFileSync('mkfifo', [path]);
  const { stderr } = await cluster.keelson(['watch', '--listen=127.0.0.1:0', '--audit-log', path]);
  expect(stderr).toContain(`The audit log ${path} cannot be opened: it is blocked`);
});
