import { describe, test } from 'vitest';
import type { Exchange } from '../../support/faulty-proxy.js';
import { isHandBack, isJournalWrite, isObjectWrite, Scene } from '../../support/scene.js';
import { cluster } from '../../support/shared-cluster.js';
import { journalOf } from '../../support/state.js';
import { until } from '../../support/until.js';

describe.concurrent('heal', () => {
  test.for([429, 500, 503, 'reset'] as const)('succeeds when every read first meets %s', async (fault, context) => {
    const scene = await Scene.start(context);
    await scene.edit({ colour: 'red' });
    const failed = new Set<string>();
    scene.proxy.rule = ({ method, url, writes }) => {
      if ((writes && fault !== 429) || failed.has(method + url.href)) return undefined;
      failed.add(method + url.href);
      return fault;
    };
    context.expect(await scene.heal()).toMatchObject({ code: 0 });
    context.expect(await scene.isHealed()).toBe(true);
    context.expect(await scene.saved()).toEqual(['red']);
  });

  test('asks again when a read stalls', async (context) => {
    const scene = await Scene.start(context);
    await scene.edit({ colour: 'red' });
    scene.proxy.rule = ({ url }) =>
      url.pathname.endsWith('/configmaps/app') && !scene.proxy.seen.some(({ fault }) => fault) ? 'stall' : undefined;
    context.expect(await scene.heal('--request-timeout=4s')).toMatchObject({ code: 0 });
    context.expect(scene.proxy.seen.map(({ fault }) => fault)).toContain('stall');
    context.expect(await scene.isHealed()).toBe(true);
  });

  test('writes once when the replies to the write and the hand-back are lost', async (context) => {
    const scene = await Scene.start(context);
    await scene.edit({ colour: 'red' });
    scene.proxy.rule = (exchange) => (isObjectWrite(exchange) || isHandBack(exchange) ? 'lose' : undefined);
    context.expect(await scene.heal()).toMatchObject({ code: 0 });
    context.expect(scene.proxy.seen.filter(isObjectWrite)).toHaveLength(1);
    context.expect(await scene.isHealed()).toBe(true);
    context.expect(await journalOf(scene.release)).toMatchObject([{ confirmed: true }]);
  });

  test('changes nothing when the journal may not have been saved', async (context) => {
    const scene = await Scene.start(context);
    await scene.edit({ colour: 'red' });
    scene.proxy.rule = (exchange) => (isJournalWrite(exchange) ? 503 : undefined);
    const { code, stdout } = await scene.heal();
    context.expect(code).not.toBe(0);
    context.expect(stdout).toContain('journal');
    context.expect(await scene.colour()).toBe('red');
  });

  test('starts a list again when its token has expired', async (context) => {
    const scene = await Scene.start(context);
    await scene.edit({ colour: 'red' });
    const secrets = `/api/v1/namespaces/${scene.release.namespace}/secrets`;
    await cluster.api('POST', secrets, { metadata: { name: 'a', labels: { owner: 'helm', name: 'app' } } });
    scene.proxy.rule = ({ url }) => {
      if (url.pathname === secrets && Number(url.searchParams.get('limit')) > 0) url.searchParams.set('limit', '1');
      return url.searchParams.has('continue') ? 410 : undefined;
    };
    context.expect(await scene.heal()).toMatchObject({ code: 0 });
    context.expect(scene.proxy.seen.map(({ fault }) => fault)).toContain(410);
    context.expect(await scene.isHealed()).toBe(true);
  });
});

describe.concurrent('watch', () => {
  test('goes on with a rotated token once the old one is refused', async (context) => {
    const scene = await Scene.start(context);
    await scene.watch();
    scene.proxy.rotateToken();
    scene.proxy.cutWatches();
    await scene.edit({ colour: 'red' });
    await until('it is healed', () => scene.isHealed());
    context.expect(scene.proxy.seen.map(({ status }) => status)).toContain(401);
  });

  test('sees the same edit made again when the events of its own correction came late', async (context) => {
    const scene = await Scene.start(context);
    const watching = await scene.watch();
    const healed = (times: number): Promise<boolean> =>
      until('it is healed', async () => watching.output().split('Restored').length > times && scene.isHealed());
    // From the first hand-back on, the same edit leaves the same `managedFields`.
    await scene.edit({ colour: 'red' });
    await healed(1);
    const isObjectWatch = ({ url }: Exchange): boolean =>
      url.searchParams.has('watch') && /managed-by/.test(url.searchParams.get('labelSelector') ?? '');
    let resume = (): void => {};
    const resumed = new Promise<undefined>((resolve) => {
      resume = () => resolve(undefined);
    });
    scene.proxy.rule = (exchange) => {
      if (!isObjectWrite(exchange)) return undefined;
      scene.proxy.rule = (next) => {
        if (!isObjectWatch(next)) return undefined;
        scene.proxy.rule = () => undefined;
        return resumed;
      };
      scene.proxy.cutWatches();
      return undefined;
    };
    await scene.edit({ colour: 'red' });
    await healed(2);
    await scene.edit({ colour: 'red' });
    resume();
    await healed(3);
  });
});
