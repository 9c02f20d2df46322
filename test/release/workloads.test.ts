import { expect, it } from 'vitest';
import type { KubeReader } from '../../src/kube/client.js';
import { listPods } from '../../src/pods/find.js';
import type { DeclaredObject } from '../../src/release/release.js';

it.each([
  ['one revision', [{ app: 'web', tier: 'a' }], 'app=web,tier=a'],
  [
    'a failed upgrade that changed a label',
    [
      { app: 'web', tier: 'a' },
      { app: 'web', tier: 'b' },
    ],
    'app=web',
  ],
  ['a failed upgrade that added one', [{ app: 'web' }, { app: 'web', tier: 'b' }], 'app=web'],
])('lists the pods that run after %s', async (_, selectors, expected) => {
  const asked: unknown[] = [];
  const client = {
    async *pages(_resource, options) {
      asked.push(options?.labelSelector);
      yield* [];
    },
  } satisfies Pick<KubeReader, 'pages'>;
  const declarations = selectors.map((matchLabels) => ({ body: { spec: { selector: { matchLabels } } } }));
  const workload = { ref: { namespace: 'shop' }, declarations } as unknown as DeclaredObject;
  await listPods(client as unknown as KubeReader, workload);
  expect(asked).toEqual([expected]);
});
