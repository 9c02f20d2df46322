import { beforeAll, describe, it } from 'vitest';
import type { JsonObject } from '../../src/common/json.js';
import { revisionRefOf } from '../../src/helm/revision-ref.js';
import { cluster } from '../support/shared-cluster.js';
import { TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';
import { drifted, FORMATS, install, keelson, SETTINGS, WEB } from './shop.js';

describe.concurrent('the output of diff', () => {
  let release: TestRelease;
  beforeAll(async () => {
    release = await drifted(WEB);
    await release.merge('configmap/settings', { data: { 'config.yaml': 'currency: EUR\nsandbox: true\n' } });
    await release.merge('configmap/settings', { metadata: { labels: { team: 'a' } } }, 'labeller');
    await release.kubectl('set', 'env', 'deployment/web', 'DEBUG=1');
  });

  it('names items by key, diffs by line and ends with a summary', async ({ expect }) => {
    const { code, stdout } = await keelson(release, ['diff']);
    expect(code).toBe(1);
    expect(stdout).toMatch(/containers\[web\]\.env\[DEBUG\] added by kubectl-set at or before \d{4}-/);
    expect(stdout).toContain('      currency: EUR\n    - sandbox: false\n    + sandbox: true\n');
    expect(stdout).toContain('1 note (program)');
    expect(stdout).not.toContain('labeller');
    expect(stdout).not.toContain('\x1b');
    expect(stdout).toMatch(/Drift: 3 changes on 2 objects in 1 release\. Checked 2 objects in 1 release\.\n$/);
  });

  it('gives each note its reason with --verbose', async ({ expect }) => {
    expect((await keelson(release, ['diff', '--verbose'])).stdout).toMatch(/note metadata\.labels\.team: .*labeller/);
  });

  it('colours the release red and the cluster green', async ({ expect }) => {
    const { stdout } = await keelson(release, ['diff'], { env: { FORCE_COLOR: '1', NO_COLOR: undefined } });
    expect(stdout).toContain('\x1b[31m- info');
    expect(stdout).toContain('\x1b[32m+ debug');
  });

  it('gives JSON Pointers in JSON', async ({ expect }) => {
    const [report] = JSON.parse((await keelson(release, ['diff', '-o', 'json'])).stdout).releases;
    expect(report).toMatchObject({ name: 'app', namespace: release.namespace, revision: 1, state: 'drifted' });
    expect(report.objects[0].changes).toContainEqual({
      path: '/data/level',
      field: 'data.level',
      type: 'changed',
      expected: 'info',
      actual: 'debug',
      by: 'kubectl-patch',
      at: expect.stringMatching(/Z$/),
    });
  });

  it('fences the changes in Markdown', async ({ expect }) => {
    const { stdout } = await keelson(release, ['diff', '-o', 'markdown']);
    expect(stdout).toContain(`#### \`ConfigMap ${release.namespace}/settings\`: modified\n\n\`\`\`diff\n`);
    expect(stdout).toContain('\n- info\n+ debug\n');
  });

  it('is one line, with exit code 0, when nothing has drifted', async ({ expect }) => {
    const { code, stdout } = await keelson(await install(SETTINGS), ['diff']);
    expect([code, stdout]).toEqual([0, 'No drift. Checked 1 object in 1 release.\n']);
  });
});

describe.concurrent('what diff says of a release without drift', () => {
  it('names a coming Helm 4 conflict in every format, until heal has handed the field back', async ({ expect }) => {
    const release = await drifted();
    await release.merge('configmap/settings', { data: { level: 'info' } });
    for (const format of FORMATS) {
      const { code, stdout } = await keelson(release, ['diff', '-o', format]);
      expect([code, stdout]).toEqual([0, expect.stringMatching(/kubectl-patch holds .* can conflict/)]);
    }
    expect((await keelson(release, ['heal', '--yes'])).stdout.trim().split('\n').at(-1)).not.toContain('conflict');
    expect((await keelson(release, ['diff'])).stdout).not.toContain('conflict');
  });

  it('does not call a failed install that created nothing in sync', async ({ expect }) => {
    const release = await TestRelease.prepare(cluster);
    await expect(release.deploy(SETTINGS.replace('settings', 'Not_A_Name'))).rejects.toThrow();
    const { code, stdout } = await keelson(release, ['diff']);
    expect(code).toBe(0);
    expect(stdout).toMatch(/revision 1 failed\n.*lacks 1 of 1 object.*1 release failed to install/s);
  });

  it('counts the age of a held Helm 4 release from its own revision', async ({ expect }) => {
    const release = await install(SETTINGS);
    await release.merge('secret/sh.helm.release.v1.app.v1', { metadata: { labels: { modifiedAt: '1000000000' } } });
    const upgrade = release.deploy(`${SETTINGS}---${WEB}`, '--wait', '--timeout=60s');
    const held = await until('it is held', async () => (await release.diff()).releases[0]?.heldSince);
    expect(held).toBe(await release.read('secret/sh.helm.release.v1.app.v2', '.metadata.creationTimestamp'));
    await until('the Deployment is there', () => release.read('deployment/web', '.metadata.name'));
    await release.kubectl('scale', 'deployment/web', '--replicas=0');
    await upgrade;
    const { body } = await cluster.api<JsonObject>(
      'GET',
      `/api/v1/namespaces/${release.namespace}/secrets/sh.helm.release.v1.app.v2`,
    );
    expect(revisionRefOf(body, 'secret')?.modifiedAt).toBeGreaterThanOrEqual(Date.parse(held));
  });
});

describe.concurrent('Secret values', () => {
  const [declared, edited, short] = ['declared-hunter2', 'edited-swordfish', 'q7z'];
  const secret = (value: string): string =>
    `{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: ${value}, pin: ${short}}}`;
  const job = (value: string): string => `
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  suspend: true
  template:
    spec:
      restartPolicy: Never
      containers: [{name: job, image: "job:1", env: [{name: PASSWORD, value: ${value}}, {name: PIN, value: ${short}}]}]
`;
  let release: TestRelease;
  beforeAll(async () => {
    release = await install(secret(declared), job(declared), WEB);
    await cluster.apply(secret(edited), release.namespace);
    await release.kubectl('set', 'env', 'deployment/web', `URL=db://me:${edited}@db`, `PIN=${short}`);
    // The server refuses to change a Job's template back, and quotes the template in its answer.
    await release.kubectl('delete', 'job', 'migrate');
    await cluster.apply(job(edited), release.namespace);
  });

  it.for(FORMATS)('stay out of data, annotations, env values and API errors (%s)', async (format, { expect }) => {
    const { stdout, stderr } = await keelson(release, ['heal', '--dry-run', '--verbose', '-o', format]);
    expect(stdout).toContain('data.password');
    expect(stdout).toContain('last-applied-configuration');
    expect(stdout).toContain('db://me:(hidden)@db');
    expect(stdout).toMatch(/The server refuses the correction.*\(hidden\)/);
    for (const value of [declared, edited, short]) {
      expect(stdout + stderr).not.toContain(value);
      expect(stdout + stderr).not.toContain(btoa(value));
    }
  });
});
