import { expect, it } from 'vitest';
import { coversRelease } from '../../../src/policy/settings.js';
import { OwnerTrust, type TrustOptions } from '../../../src/release/owners/owner-index.js';

const policy = (glob: string, trusted: boolean) => ({ label: glob, digest: glob, releases: [glob], trusted });

interface Given extends TrustOptions {
  readonly policies?: ReturnType<typeof policy>[];
  readonly admins?: string[];
  readonly clusterScoped?: boolean;
}

// The object is in `team`, and names a release in `shop`.
it.each<[string, Given, trusted: boolean, remote: boolean]>([
  ['nothing is set', {}, false, false],
  ['it is cluster-scoped', { clusterScoped: true }, true, true],
  ['--trust names its namespace', { trust: ['te*'] }, true, true],
  ['its namespace has administrators', { admins: ['team'] }, true, true],
  ['a policy trusts that name in its namespace', { policies: [policy('team/app', true)] }, true, true],
  ['--remote-clusters names its namespace', { remoteClusters: ['te*'] }, false, true],
  ['a policy overrides --trust', { trust: ['*'], policies: [policy('team/*', false)] }, false, false],
  ['a policy trusts another name', { policies: [policy('team/other', true)] }, false, false],
  [
    'only the namespace that it points at is trusted',
    { trust: ['shop'], remoteClusters: ['shop'], admins: ['shop'], policies: [policy('shop/*', true)] },
    false,
    false,
  ],
])('judges an object when %s', (_, { policies = [], admins = [], clusterScoped, ...options }, trusted, remote) => {
  const trust = new OwnerTrust(options, {
    policiesCovering: (release) => policies.filter((one) => coversRelease(one, release)),
    isAdminNamespace: (namespace) => admins.includes(namespace),
  });
  const owner = {
    ref: { apiVersion: 'v1', kind: 'Release', name: 'owner', namespace: clusterScoped ? undefined : 'team' },
    release: { namespace: 'shop', name: 'app' },
  };
  expect([trust.trusts(owner), trust.remoteRefusal(owner) === undefined]).toEqual([trusted, remote]);
});
