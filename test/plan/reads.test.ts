import { expect, it } from 'vitest';
import { answerWith, statusAnswer } from '../../src/helm/answers.js';
import type { RelayedAnswer } from '../../src/kube/dry-run-relay.js';
import { Reads } from '../../src/plan/dry-run/reads.js';

const MAPS = '/api/v1/namespaces/shop/configmaps';
const items = [{ metadata: { name: 'there' } }];

it.each<[string, RelayedAnswer, string[]]>([
  ['is whole', answerWith({ items }), ['/a', '', '/there']],
  ['has more pages', answerWith({ items: [], metadata: { continue: 'x' } }), ['/a', '', '/b', '/there']],
  ['is refused', statusAnswer(403), ['/a', '', '/b', '/there']],
])(
  'reads each object once, and takes none for absent unless a list shows that: the list %s',
  async (_, list, asked) => {
    const sent: string[] = [];
    const reads = new Reads(async ({ path }) => {
      sent.push(path.slice(MAPS.length));
      return path === MAPS ? list : statusAnswer(path.endsWith('/there') ? 200 : 404);
    });
    const statuses = [];
    for (const name of ['a', 'b', 'there', 'there', 'a'])
      statuses.push((await reads.object({ path: `${MAPS}/${name}`, headers: {} })).status);
    expect([statuses, sent]).toEqual([[404, 404, 200, 200, 404], asked]);
  },
);

it('asks again after the server was busy', async () => {
  const answers = [statusAnswer(429), statusAnswer(200)];
  const reads = new Reads(async () => answers.shift() ?? statusAnswer(500));
  await reads.prefetch([`${MAPS}/a`]);
  expect((await reads.object({ path: `${MAPS}/a`, headers: {} })).status).toBe(200);
});
