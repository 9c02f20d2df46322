import { describe, test } from 'vitest';
import type { Exchange, Fault } from '../support/faulty-proxy.js';
import { isHandBack, isJournalWrite, isObjectWrite, Scene } from '../support/scene.js';
import { until } from '../support/until.js';

/** Holds the first request that `matches` while `act` runs, then plays `fault`. */
function once(scene: Scene, matches: (exchange: Exchange) => boolean, act: () => Promise<unknown>, fault?: Fault) {
  scene.proxy.rule = async (exchange) => {
    if (!matches(exchange)) return undefined;
    scene.proxy.rule = () => undefined;
    await act();
    return fault;
  };
}

describe.concurrent('watch, with an edit in the middle of a correction', () => {
  test.for([
    { when: 'before the journal entry', matches: isJournalWrite },
    { when: 'before the write', matches: isObjectWrite },
    { when: 'before the hand-back', matches: isHandBack },
    { when: 'before a hand-back that is dropped', matches: isHandBack, fault: 'drop' },
  ] as const)('heals one made $when', async (row, context) => {
    const scene = await Scene.start(context);
    await scene.watch();
    once(scene, row.matches, () => scene.edit({ colour: 'green' }), row.fault);
    await scene.edit({ colour: 'red' });
    await until('the second edit is saved', async () => (await scene.saved()).includes('green'));
    await until('it is healed', () => scene.isHealed());
  });

  test('heals one made while it only hands ownership back', async (context) => {
    const scene = await Scene.start(context);
    await scene.edit({ colour: 'red' });
    await scene.edit({ colour: 'blue' });
    once(scene, isHandBack, () => scene.edit({ hello: 'there' }));
    await scene.watch();
    await until('the edit is saved', async () => (await scene.saved()).includes('there'));
    await until('it is healed', async () => (await scene.live())?.data?.hello === 'world' && scene.isHelmsAlone());
  });
});
