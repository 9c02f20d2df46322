import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import {
  findHelm,
  type HelmProgram,
  knowsFlag,
  parseHelmVersion,
  requireFlag,
  runHelm,
} from '../../src/helm/program.js';

function helmThatSays(version: string): Promise<HelmProgram> {
  const folder = mkdtempSync(join(tmpdir(), 'keelson-helm-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, 'helm'), `#!/bin/sh\necho '${version}'\n`, { mode: 0o755 });
  return findHelm({ command: join(folder, 'helm'), env: {} });
}

it.each([
  ['v3.14+unreleased+g820aa0c', 'reuse-values', true],
  ['v3.15.4+gfa9efb0', 'hide-notes', false],
  ['v3.16.0-rc.1', 'hide-notes', true],
  ['v3.16.4', 'take-ownership', false],
  ['v3.19.0', 'server-side', false],
  ['v4.0.0+conda-forge', 'take-ownership', true],
  ['v4.0.0', 'server-side', true],
])('whether Helm %s knows --%s is %s', (said, flag, known) => {
  const version = parseHelmVersion(said);
  expect(version && knowsFlag(version, flag)).toBe(known);
});

it.each(['v3.9.0', 'v3.13.3', 'v2.17.0', 'v5.0.0', 'hello'])('refuses a helm that says %s', async (said) => {
  await expect(helmThatSays(said)).rejects.toThrow(`is version ${said}. Keelson needs Helm 4, or 3.14 or later`);
});

it('takes an old Helm, and refuses it only for what needs a younger flag', async () => {
  const helm = await helmThatSays('v3.14.0');
  expect(() => requireFlag(helm, 'take-ownership', '--manage')).toThrow('--manage needs Helm 3.17 or later');
  expect(() => requireFlag(helm, 'server-side')).toThrow('Leave it out, or name Helm 4.0 or later with --helm.');
});

it("gives a shim the user's home and its own settings, but helm none of the user's", async () => {
  const folder = mkdtempSync(join(tmpdir(), 'keelson-helm-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const script = `[ "$1" = version ] && echo v4.0.0 || echo "$HOME $ASDF_DATA_DIR $HELM_CONFIG_HOME $DOCKER_CONFIG $HELM_PLUGINS$TOKEN"`;
  writeFileSync(join(folder, 'helm'), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  const env = {
    HOME: '/home/me',
    ASDF_DATA_DIR: '/asdf',
    HELM_CONFIG_HOME: '/mine',
    HELM_PLUGINS: '/plugins',
    TOKEN: 'secret',
  };
  const helm = await findHelm({ command: join(folder, 'helm'), env });
  expect((await runHelm(helm, ['env'], { folder, timeoutMs: 10_000 })).trim()).toBe(
    `/home/me /asdf ${folder}/config ${folder}/docker`,
  );
});

it("gives the user's own helm their settings, but no way to another cluster", async () => {
  const folder = mkdtempSync(join(tmpdir(), 'keelson-helm-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const env = { HELM_PLUGINS: '/plugins', KUBECONFIG: '/mine', HELM_KUBETOKEN: 'secret', HELM_DEBUG: '1' };
  const args = ['-c', 'echo "$HELM_PLUGINS $KUBECONFIG $HELM_KUBETOKEN$HELM_DEBUG"'];
  const said = await runHelm({ command: '/bin/sh', env, asUser: true }, args, { folder, timeoutMs: 10_000 });
  expect(said.trim()).toBe(`/plugins ${folder}/kubeconfig`);
});
