import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { describe, test } from 'vitest';
import { KEELSON_BIN } from '../support/cluster.js';
import type { Exchange } from '../support/faulty-proxy.js';
import { configMap } from '../support/manifests.js';
import { isHandBack, isJournalWrite, isObjectWrite, isReleaseRead, Scene } from '../support/scene.js';
import { cluster } from '../support/shared-cluster.js';
import { journalOf } from '../support/state.js';
import { until } from '../support/until.js';

interface Point {
  readonly name: string;
  /** The requests that never reach the server. */
  holds(exchange: Exchange, scene: Scene): boolean;
  /** Steps after the write run side by side, so the kill waits for those that are let through. */
  reached?(scene: Scene): Promise<boolean>;
  readonly next: 'heal' | 'watch';
}

const isConfirmed = async ({ release }: Scene): Promise<boolean> =>
  (await journalOf(release)).some(({ confirmed }) => confirmed);

const POINTS: Point[] = [
  { name: 'before the journal entry', holds: isJournalWrite, next: 'heal' },
  { name: 'before the write', holds: isObjectWrite, next: 'heal' },
  { name: 'right after the write', holds: (_, scene) => scene.written, next: 'watch' },
  { name: 'before the hand-back', holds: isHandBack, reached: isConfirmed, next: 'heal' },
  {
    name: 'before the entry is confirmed',
    holds: (exchange, scene) => scene.written && isJournalWrite(exchange),
    reached: (scene) => scene.isHelmsAlone(),
    next: 'heal',
  },
  {
    name: 'before the release is read again',
    holds: (exchange, scene) => scene.written && isReleaseRead(exchange),
    reached: async (scene) => (await isConfirmed(scene)) && scene.isHelmsAlone(),
    next: 'heal',
  },
];

describe.concurrent.for(['update', 'create'] as const)('an interrupted %s is finished by the next run', (action) => {
  test.for(POINTS)('kill -9 $name, then $next', async ({ holds, reached, next }, context) => {
    const { expect, onTestFinished } = context;
    const scene = await Scene.start(context);
    const { proxy, release } = scene;
    await (action === 'update' ? scene.edit({ colour: 'red' }) : scene.remove());

    proxy.rule = (exchange) => (holds(exchange, scene) ? 'stall' : undefined);
    const env = { ...cluster.env, KUBECONFIG: proxy.kubeconfig };
    const child = spawn(process.execPath, [KEELSON_BIN, ...scene.healArguments], { env, stdio: 'ignore' });
    const exited = once(child, 'exit');
    onTestFinished(() => void child.kill('SIGKILL'));
    await until('the step is reached', () => proxy.seen.some(({ fault }) => fault) && (reached?.(scene) ?? true));
    child.kill('SIGKILL');
    expect(await exited).toEqual([null, 'SIGKILL']);

    proxy.rule = () => undefined;
    if (next === 'watch') await scene.watch();
    else expect(await scene.heal()).toMatchObject({ code: 0 });
    await until('it is healed, and Helm owns it', () => scene.isHealed());
    expect((await journalOf(release)).map((entry) => entry.action)).toContain(action);
    if (action === 'update') expect(await scene.saved()).toContain('red');
    await release.deploy(configMap('{hello: world, colour: green}'));
    expect(await scene.colour()).toBe('green');
  });
});
