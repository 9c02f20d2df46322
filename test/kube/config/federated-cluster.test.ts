import { expect, it } from 'vitest';
import { federatedClusterIn } from '../../../src/kube/config/remote-cluster.js';

const read = (data: Record<string, string>) =>
  federatedClusterIn(
    { data: { provider: 'generic', address: 'Far.example.test:6443', serviceAccountName: 'deployer', ...data } },
    { namespace: 'team', name: 'far', keys: [], inConfigMap: true },
  );

it('takes the address as the audience, unless audiences are listed', () => {
  expect(read({})).toEqual({
    server: 'https://far.example.test:6443',
    certificateAuthority: '',
    account: { namespace: 'team', name: 'deployer' },
    audiences: ['Far.example.test:6443'],
  });
  expect(read({ audiences: ' a \n\nb\n' }).audiences).toEqual(['a', 'b']);
});

it.each<[Record<string, string>, string]>([
  [{ provider: 'gcp' }, 'provider gcp, which needs a cloud account'],
  [{ provider: '' }, 'no known provider'],
  [{ serviceAccountName: '' }, 'no serviceAccountName'],
  [{ address: '' }, 'needs an address'],
  [{ address: 'http://far.example.test' }, 'needs an address'],
])('refuses %j', (data, message) => {
  expect(() => read(data)).toThrow(message);
});
