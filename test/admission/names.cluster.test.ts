import { expect, it } from 'vitest';
import { startDenying } from '../support/admission.js';
import { deployment } from '../support/manifests.js';
import { cluster } from '../support/shared-cluster.js';
import { TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';

it("keeps a person's name on a container inside which a program has written", async () => {
  const app = await TestRelease.install(cluster, deployment());
  const keelson = (...args: string[]) => cluster.keelson([...args, 'app', '-n', app.namespace]);
  const add = (user: string, manager: string, path: string, value: unknown) => {
    const patch = JSON.stringify([{ op: 'add', path: `/spec/template/spec/containers/${path}`, value }]);
    const as = [`--as=${user}`, '--as-group=system:masters', `--field-manager=${manager}`];
    return app.kubectl('patch', 'deployment/app', '--type=json', '-p', patch, ...as);
  };
  await keelson('pause', '--for=10m');
  await startDenying(cluster, app, { flags: ['--mode=heal'] });
  await add('oncall', 'kubectl-patch', '-', { name: 'debug', image: 'example.test/shell' });
  await add('system:serviceaccount:ctl:operator', 'operator', '1/workingDir', '/srv');
  await keelson('resume');
  const healed = await until('the heal', async () => (await keelson('history')).stdout.match(/\[debug\] added .*/));
  expect(healed[0]).toContain('by oncall with kubectl-patch');
});
