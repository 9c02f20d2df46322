import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { describe, it } from 'vitest';
import { connect, KeelsonError } from '../../src/index.js';
import { KEELSON_BIN } from '../support/cluster.js';
import { cluster } from '../support/shared-cluster.js';
import type { TestRelease } from '../support/test-release.js';
import { drifted, keelson, levelOf } from './shop.js';

/** Runs `heal` on a pseudo-terminal, and types once it has asked. */
async function answer({ namespace }: TestRelease, keys: string): Promise<{ code: number; screen: string }> {
  const child = spawn('script', ['-qec', `"$NODE" "$KEELSON" heal -n ${namespace}`, '/dev/null'], {
    env: { ...cluster.env, NODE: process.execPath, KEELSON: KEELSON_BIN },
    timeout: 60_000,
  });
  let screen = '';
  child.stdout.setEncoding('utf8').on('data', (text: string) => {
    const asked = screen.includes('[y/N]');
    screen += text;
    if (!asked && screen.includes('[y/N]')) child.stdin.write(keys);
  });
  const [code] = await once(child, 'close');
  return { code, screen };
}

describe.concurrent('heal', () => {
  it('writes nothing in a dry run, even with --yes', async ({ expect }) => {
    const release = await drifted();
    const { code, stdout, stderr } = await keelson(release, ['heal', '--dry-run', '--yes']);
    expect(stdout).toContain('=> will be restored');
    expect(stderr).toContain('this was a dry run');
    expect([code, await levelOf(release)]).toEqual([1, 'debug']);
  });

  it('needs --yes without a terminal, whatever is piped in', async ({ expect }) => {
    const release = await drifted();
    const refused = await keelson(release, ['heal'], { input: 'y\n' });
    expect(refused.stderr).toContain('Pass --yes');
    expect([refused.code, await levelOf(release)]).toEqual([2, 'debug']);

    const { code, stdout } = await keelson(release, ['heal', '--yes', '-o', 'json']);
    expect(JSON.parse(stdout).releases[0]).toMatchObject({
      state: 'healed',
      objects: [{ heal: { result: 'healed' } }],
    });
    expect([code, await levelOf(release)]).toEqual([0, 'info']);
  });

  it.for([
    ['yes', 'y\n', 0, 'info', 'Healed 1 object.'],
    ['Enter', '\n', 1, 'debug', 'Nothing was changed.'],
    ['Ctrl-C', '\x03', 1, 'debug', 'Nothing was changed.'],
    ['Ctrl-D', '\x04', 1, 'debug', 'Nothing was changed.'],
  ] as const)('shows its plan on a terminal and obeys %s', async ([, keys, exit, level, said], { expect }) => {
    const release = await drifted();
    const { code, screen } = await answer(release, keys);
    expect(screen).toMatch(/will be restored.*Write to 1 object in the context \S+\? \[y\/N\]/s);
    expect(screen).toContain(said);
    expect([code, await levelOf(release)]).toEqual([exit, level]);
  });
});

describe('the library', () => {
  it('finds drift, plans without writing, and heals', async ({ expect, onTestFinished }) => {
    const release = await drifted();
    const scope = { namespace: release.namespace };
    const library = await connect({ kubeconfig: cluster.kubeconfig, env: {} });
    onTestFinished(() => library.close());
    expect((await library.diff(scope)).summary.changes).toBe(1);
    expect((await library.planHeal(scope)).writes).toBe(1);
    expect(await levelOf(release)).toBe('debug');
    expect((await library.heal(scope)).summary).toMatchObject({ healedObjects: 1, changes: 0 });
    expect(await levelOf(release)).toBe('info');
    await expect(library.diff({ ...scope, releases: ['other'] })).rejects.toBeInstanceOf(KeelsonError);
  });
});
