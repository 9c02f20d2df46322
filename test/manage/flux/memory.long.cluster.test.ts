import { expect, it } from 'vitest';
import { useFluxPlane } from '../../support/flux-plane.js';
import { GREETING, ManagedApp } from '../../support/managed-app.js';
import { hookPod } from '../../support/manifests.js';
import { startWatch } from '../../support/watching.js';

const plane = useFluxPlane();
const managed = (manifest: string, spec?: object) => ManagedApp.fromRepository(plane.cluster, manifest, spec);
const onLinux = it.runIf(process.platform === 'linux');

onLinux('fails only the release whose chart takes too much memory, until it is mended', async () => {
  const greedy = await managed(`{{ $all := until (int .Values.count) }}\n${GREETING}`, { values: { count: 2e8 } });
  const status = await greedy.reaches({ Ready: 'False/ReconciliationFailed' });
  expect(JSON.stringify(status)).toMatch(/helm install was stopped at \d+ MiB.*raise KEELSON_PROGRAM_MEMORY/);
  await (await managed(GREETING)).reaches({ Ready: 'True/InstallSucceeded' });
  await greedy.change({ values: { count: 1 } });
  await greedy.reaches({ Ready: 'True/InstallSucceeded' });
});

onLinux('unlocks and finishes an upgrade whose helm was stopped to make room, and counts no failure', async () => {
  await plane.watch.stop();
  plane.watch = await startWatch(plane.cluster, ['-A', '--manage=flux', '--trust=*'], {
    env: { KEELSON_PROGRAM_MEMORY: '400Mi' },
  });
  // Go keeps the memory of this text while helm waits for the hook.
  const large = '{{ $text := repeat 280000000 "x" }}';
  const app = await managed(`${GREETING}{{ if eq .Release.Revision 2 }}${large}\n${hookPod('pre-upgrade')}{{ end }}`);
  await app.reaches({ Ready: 'True/InstallSucceeded' });
  await app.change({ values: { hello: 'second' } });
  await app.shows('pod/hook', '.metadata.name', 'hook');

  await managed(
    `{{ $text := repeat 150000000 "x" }}{{ range until 3000 }}{{ range until 3000 }}{{ end }}{{ end }}\n${GREETING}`,
  );
  const status = await app.reaches({ Ready: 'True/UpgradeSucceeded', Reconciling: null });
  expect(status.upgradeFailures ?? 0).toBe(0);
  expect(await app.revisions()).toEqual(['superseded', 'failed', 'deployed']);
});
