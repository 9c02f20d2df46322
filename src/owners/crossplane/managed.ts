import type { ManagedApi } from '../../lifecycle/managed-api.js';
import { numberAt } from '../../manifest/json.js';
import { publishConnection } from './connection-secret.js';
import { desiredOf, removalOf } from './desired.js';
import { RELEASES } from './kinds.js';
import { EXTERNAL_NAME, isPaused, releaseOf } from './owners.js';
import { recordOf } from './record.js';
import { progressOf, statusOf } from './status.js';
import { targetOf } from './target.js';

export const CROSSPLANE_APIS: readonly ManagedApi[] = RELEASES.map(
  (kind): ManagedApi => ({
    family: 'crossplane',
    kind,
    // Crossplane's own, so that a Release can pass between provider-helm and Keelson and still be deleted.
    finalizer: 'finalizer.managedresource.crossplane.io',
    upstream: { manager: 'provider-helm', names: ['provider-helm', 'crossplane-helm-provider'] },
    isSuspended: isPaused,
    targetOf,
    // Always the present target: in Crossplane, naming another release lets go of the old one without uninstalling it.
    installedAt: (object, target) =>
      recordOf(object).config || numberAt(object, 'status', 'atProvider', 'revision') ? target : undefined,
    desiredOf,
    removalOf,
    progressOf,
    vouchedFor: (object) => recordOf(object).manifests,
    statusOf,
    annotationsFor: (object) => ({ [EXTERNAL_NAME]: releaseOf(object).name }),
    whenReady: publishConnection,
  }),
);
