import { describe, it } from 'vitest';
import {
  renderHtml,
  renderMarkdown,
  renderPlanHtml,
  renderPlanMarkdown,
  renderPlanText,
  renderText,
} from '../../src/index.js';
import { hasRisk } from '../../src/report/summary.js';
import { cluster } from '../support/shared-cluster.js';
import type { TestRelease } from '../support/test-release.js';
import { until } from '../support/until.js';
import { startWatch } from '../support/watching.js';
import { drifted, driftPolicy, install, keelson, WEB } from './shop.js';

const HOST_PID = { spec: { template: { spec: { hostPID: true } } } };
const OPT_OUT = { metadata: { annotations: { 'keelson.dev/drift': 'disabled' } } };
const CLOSED =
  'apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: closed}\nspec: {podSelector: {}}';
const HOOK = `apiVersion: v1
kind: Service
metadata: {name: hook, annotations: {helm.sh/hook: post-install}}
spec: {ports: [{port: 80}]}`;

const pause = (release: TestRelease) =>
  release.using((one) => one.pause({ release: 'app', namespace: release.namespace, forMs: 600_000 }));
const codeOf = async (release: TestRelease, ...flags: string[]) => (await keelson(release, ['diff', ...flags])).code;

describe.concurrent('what an editor can set hides no risk', () => {
  it.for<[string, (release: TestRelease) => Promise<unknown>]>([
    ['a pause', pause],
    ['an opt-out', (release) => release.merge('deployment/web', OPT_OUT)],
    ['cleared managedFields', (release) => release.merge('deployment/web', { metadata: { managedFields: [{}] } })],
  ])('%s', async ([, excuse], { expect }) => {
    const release = await install(WEB);
    await excuse(release);
    await release.merge('deployment/web', { spec: { minReadySeconds: 5 } });
    expect((await release.diff()).summary.risks).toBe(0);
    await release.merge('deployment/web', HOST_PID);
    const report = await release.heal();
    expect(report).toMatchObject({ releases: [{ state: 'in-sync' }], summary: { risks: 1, changes: 0 } });
    expect(renderText(report)).toMatch(/^RISK .*hostPID: true/);
    expect(renderText(report)).not.toContain('in sync');
    expect(renderMarkdown(report)).toMatch(/\*\*Risk:\*\*.*hostPID/);
    expect(renderMarkdown(report)).toMatch(/```diff\n# spec.template.spec.hostPID added.* RISK\n\+ true\n/);
    expect(renderHtml(report)).toMatch(/data-states="risk[^"]*".*line risk[^<]*hostPID/s);
    const ignoring = driftPolicy('  ignore: [{paths: [/spec/template/spec/hostPID]}]');
    const asked = [[], ['--fail-on=risk'], ['--fail-on=risk', '--policy', ignoring]];
    expect(await Promise.all(asked.map((flags) => codeOf(release, ...flags)))).toEqual([0, 1, 0]);
  });

  it('in a plan, unless a rule accepts it', async ({ expect }) => {
    const release = await install(WEB);
    await pause(release);
    await release.merge('deployment/web', HOST_PID);
    const planWith = async (...flags: string[]) =>
      JSON.parse((await keelson(release, ['plan', 'app', '-ojson', ...flags])).stdout);
    const plan = await planWith();
    expect(plan.objects[0].manual).toMatchObject([{ fate: 'kept', exempt: 'paused', risk: { level: 'high' } }]);
    expect(renderPlanText(plan)).toMatch(
      /^RISK Deployment web .*hostPID: true .*paused; manual change kept\)\n.* RISK\n/s,
    );
    expect(renderPlanMarkdown(plan)).toMatch(/\*\*Risk:\*\*.*hostPID: true.*###.*\*\*Risk\*\*/s);
    expect(renderPlanHtml(plan)).toMatch(/badge risk.*hostPID: true.*<h2/s);
    const ignored = await planWith('--policy', driftPolicy('  ignore: [{paths: [/spec/template/spec/hostPID]}]'));
    expect(ignored.objects[0].manual.map(hasRisk)).toEqual([false]);
  });

  it('nor does the heal that brings managedFields back', async ({ expect }) => {
    const release = await install(WEB);
    await release.merge('deployment/web', { metadata: { managedFields: [{}] } });
    const shell = { name: 'shell', image: 'shell:1', securityContext: { privileged: true } };
    await release.patch('deployment/web', [['add', '/spec/template/spec/containers/-', shell]]);
    await release.heal();
    expect((await release.diff()).summary).toMatchObject({ risks: 1, changes: 0, conflictingObjects: 0 });
  });

  it('nor does a client name with which an empty value counts as filled in', async ({ expect }) => {
    const release = await install(WEB.replace('env:', 'securityContext: {capabilities: {add: []}}, env:'));
    const path = '/spec/template/spec/containers/0/securityContext/capabilities/add';
    await release.patch('deployment/web', [['add', path, ['SYS_ADMIN']]], 'script');
    expect((await release.diff()).summary).toMatchObject({ risks: 1, changes: 0, exempt: 1 });
  });

  it('but an opt-out in the chart does', async ({ expect }) => {
    const release = await install(WEB.replace('{name: web}', '{name: web, labels: {keelson.dev/drift: disabled}}'));
    await release.merge('deployment/web', HOST_PID);
    expect((await release.diff()).summary).toMatchObject({ risks: 0, exempt: 1 });
  });

  it('in a stray, which is still not counted or pruned', async ({ expect }) => {
    const release = await install(WEB);
    for (const type of ['NodePort', 'ClusterIP']) {
      await release.kubectl('expose', 'deployment/web', '--port=80', `--type=${type}`, `--name=${type.toLowerCase()}`);
      await release.merge(`service/${type.toLowerCase()}`, OPT_OUT);
    }
    const report = await release.heal({ prune: true });
    expect(report.releases[0]).toMatchObject({ strays: [], exemptRisks: [{ name: 'nodeport', cause: 'opted-out' }] });
    expect(report.summary).toMatchObject({ risks: 1, strays: 0 });
    expect(await release.read('service/nodeport', '.spec.type')).toBe('NodePort');
    expect((await release.diff({ except: ['service/nodeport'] })).summary.risks).toBe(0);
  });

  it("in a deletion, a hook's object and the metrics and page of watch", async ({ expect }) => {
    const release = await drifted(WEB, CLOSED, HOOK);
    await pause(release);
    const watch = await startWatch(cluster, ['-n', release.namespace, '--mode=heal', '--ui']);
    try {
      await release.merge('deployment/web', HOST_PID);
      await release.merge('service/hook', { spec: { type: 'NodePort' } });
      await release.kubectl('delete', 'networkpolicy/closed');
      await release.kubectl('expose', 'deployment/web', '--port=80', '--type=NodePort');
      expect((await release.diff()).summary).toMatchObject({ risks: 4, changes: 0, strays: 0, outside: 0 });
      await until('watch counts them', async () => (await watch.metric('keelson_security_risks')) === 4);
      const page = await (await fetch(watch.url)).text();
      for (const part of ['hostPID: true', 'no longer restricts', 'Service hook', 'Service web'])
        expect(page).toContain(part);
    } finally {
      await watch.stop();
    }
  });
});
