import type { OwnerType } from '../owner-type.js';
import { PROVIDER_CONFIGS, RELEASES } from './kinds.js';
import { crossplaneOwner, policyOfRelease, releaseOf, withSettingsOnly } from './owners.js';

const GROUPS = /^helm\.(m\.)?crossplane\.io$/i;

export const crossplane: OwnerType<'crossplane'> = {
  name: 'crossplane',
  crdsHelp: 'add Release and ProviderConfig, for a cluster without provider-helm',
  kinds: RELEASES,
  plural: 'releases',
  configKinds: Object.values(PROVIDER_CONFIGS),
  fileKinds: [
    { kind: 'Release', group: GROUPS, policyOf: policyOfRelease, valuesAt: ['spec', 'forProvider', 'values'] },
    ...['ProviderConfig', 'ClusterProviderConfig'].map((kind) => ({ kind, group: GROUPS })),
  ],
  unreadKinds: ['ProviderConfigUsage'],
  withSettingsOnly,
  releaseOf,
  ownerOf: crossplaneOwner,
  hasStored: ({ head: { ref } }) =>
    /provider-helm|helm-provider/.test(ref.storedBy) && !ref.storedBy.startsWith('terraform'),
};
