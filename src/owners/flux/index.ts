import type { JsonObject } from '../../manifest/json.js';
import { ensure } from '../../util/collections.js';
import type { Owner } from '../owner.js';
import type { OwnerType } from '../owner-type.js';
import { policyOfHelmRelease } from './drift-settings.js';
import { fluxOwner, HELM_RELEASES, withSettingsOnly } from './owners.js';
import { originOf, releaseOf } from './release-identity.js';

/** The index is rebuilt whenever one object changes, and the others need not be parsed again. */
const known = new WeakMap<JsonObject, Owner>();

export const flux: OwnerType<'flux'> = {
  name: 'flux',
  crdsHelp: 'add HelmRelease and its sources, for a cluster without Flux',
  kinds: [HELM_RELEASES],
  plural: 'helmreleases',
  configKinds: [],
  fileKinds: [
    {
      kind: 'HelmRelease',
      group: /^helm\.toolkit\./i,
      distinctive: true,
      policyOf: policyOfHelmRelease,
      valuesAt: ['spec', 'values'],
    },
    ...['HelmRepository', 'OCIRepository', 'GitRepository'].map((kind) => ({ kind, group: /^source\.toolkit\./i })),
  ],
  unreadKinds: ['Bucket', 'HelmChart', 'ExternalArtifact'],
  withSettingsOnly,
  releaseOf,
  ownerOf: (helmRelease) => ensure(known, helmRelease, () => fluxOwner(helmRelease)),
  originOf,
};
