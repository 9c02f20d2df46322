import { describe, it } from 'vitest';
import { cluster } from '../../support/shared-cluster.js';
import { until } from '../../support/until.js';
import { CarefulRelease, withTag } from './careful-release.js';

const DENY = ['--admission=deny', '--admission-listen=127.0.0.1:0'];

describe.concurrent('a careful heal', () => {
  it('holds a rescue, which deny lets through, until a person heals it', async (context) => {
    const { expect } = context;
    const release = await CarefulRelease.install(context, cluster, withTag('crash'));
    const { app } = release;
    await release.fails();
    const first = await release.watch(DENY);
    const risk = JSON.stringify({ spec: { template: { spec: { hostPID: true } } } });
    expect(await release.answerTo('patch', 'deployment/app', '-p', risk)).toMatch(/Keelson refuses that/);
    expect(await release.answerTo('set', 'image', 'deployment/app', 'web=example.test/web:fixed')).toMatch(
      /^Warning: .* The release is failing, so Keelson holds that as a rescue/,
    );
    await release.setTag('fixed');
    const { reason } = await release.line('held');
    expect(reason).toMatch(/while the release was failing \(the container web .* CrashLoopBackOff\)/);
    expect(reason).toContain(`"keelson heal app -n ${app.namespace}" to undo it, or "keelson keep app -n`);
    expect(await first.metric('keelson_held_objects')).toBe(1);
    await first.stop('SIGKILL');

    await release.kubelet.ready(2, 'fixed');
    await release.watch();
    await release.passes();
    expect([await release.tag(), release.lines('failed')]).toEqual(['fixed', []]);
    expect(release.lines('held').map(({ atStart }) => atStart)).toEqual([undefined, true]);
    expect((await release.keelson('heal', '--yes')).stderr).toMatch(/watch holds .*image, since it was changed while/);
    await release.fails();
    await release.passes();
    expect([await release.tag(), release.lines('taken-back')]).toEqual(['crash', []]);
    expect(await app.read('secret/keelson.state.app', '.data.held')).toBe('');
  });

  it('takes back a heal whose pods fail, but not the risk that it removed', async (context) => {
    const { expect } = context;
    const release = await CarefulRelease.install(context, cluster, withTag('crash'));
    await release.app.patch('deployment/app', [['add', '/spec/template/spec/hostPID', true]]);
    await release.hotfix();
    const watching = await release.watch();
    expect(await release.line('taken-back')).toMatchObject({ id: '1', reason: expect.stringMatching(/CrashLoop/) });
    expect((await release.line('held')).reason).toMatch(/its heal was taken back/);
    await release.kubelet.ready(2, 'fixed');
    await release.passes();
    expect(await release.app.read('deployment/app', '.spec.template.spec.hostPID')).toBe('');
    expect(await watching.metric('keelson_corrections_taken_back_total')).toBe(1);
    expect((await release.keelson('history')).stdout).toMatch(/heal #1 taken back: the container web/);
  });

  it('lets drift stand for healAfter, says until when, and removes a risk at once', async (context) => {
    const { expect } = context;
    const release = await CarefulRelease.install(context, cluster, withTag('1'));
    const { app } = release;
    await release.watch([release.policy({ healAfter: '1h' }), '--admission=warn', '--admission-listen=127.0.0.1:0']);
    const warning = await release.answerTo('scale', 'deployment/app', '--replicas=3');
    expect(warning).toMatch(/At 20\S+Z, Keelson will undo that\. To make room/);
    await app.merge('deployment/app', { spec: { replicas: 3 } });
    const { until: due = '' } = await release.line('drift');
    expect(Date.parse(due) - Date.now()).toBeGreaterThan(3_000_000);
    // The volume is the risk, and the server refuses a mount without it.
    await app.patch('deployment/app', [
      ['add', '/spec/template/spec/volumes', [{ name: 'host', hostPath: { path: '/' } }]],
      ['add', '/spec/template/spec/containers/0/volumeMounts', [{ name: 'host', mountPath: '/host' }]],
    ]);
    await until(
      'the risk is gone',
      async () => (await app.read('deployment/app', '.spec.template.spec.volumes')) === '',
    );
    expect(await app.read('deployment/app', '.spec.replicas')).toBe('3');
    expect([...release.lines('held'), ...release.lines('failed')]).toEqual([]);
  });

  it('does not overrule a person who insists, until the change ends', async (context) => {
    const { expect } = context;
    const release = await CarefulRelease.install(context, cluster, withTag('1'));
    const { app } = release;
    await release.watch(['--fight-limit=1', '--fight-pause=1s', '--fight-window=1h']);
    const hello = async () => (await app.get('configmap/app')).data?.hello;
    await app.merge('configmap/app', { data: { hello: 'moon' } });
    await release.line('healed');
    await app.merge('configmap/app', { data: { hello: 'moon' } });
    expect((await release.line('contested')).until).toBeUndefined();
    expect((await release.line('held')).reason).toMatch(/a person has made this change again and again/);
    // The second of these is a program's fight, and is healed once the same timer has run out.
    await release.passes();
    await release.passes();
    expect(await hello()).toBe('moon');
    await app.merge('configmap/app', { data: { hello: 'world' } });
    await until('the hold ends', async () => (await app.read('secret/keelson.state.app', '.data.held')) === '');
  });
});
