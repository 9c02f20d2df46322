import { expect, it } from 'vitest';
import { valuesOf } from '../../../src/manage/flux/values.js';

function valuesFrom(names: string[], count: number) {
  const read = async (_kind: unknown, { name }: { name: string }) => ({
    data: { 'values.yaml': `${name}: [${Array(count).fill('{}')}]` },
  });
  const spec = { interval: '1h', valuesFrom: names.map((name) => ({ kind: 'ConfigMap' as const, name })) };
  return valuesOf('team', spec, { read });
}

it('limits what all the references of one HelmRelease take together', async () => {
  expect((await valuesFrom(['a'], 40_000)).values.a).toHaveLength(40_000);
  await expect(valuesFrom(['a', 'b'], 40_000)).rejects.toThrow(/ConfigMap team\/b.*more than 4 MiB of memory/);
});
