import type { ManagedApi, Management } from '../../lifecycle/managed-api.js';
import { numberAt } from '../../manifest/json.js';
import { checkProviderConfig, checkRelease } from './check.js';
import { publishConnection } from './connection-secret.js';
import { CROSSPLANE_CRDS } from './crds.js';
import { desiredOf, recipeOf, removalOf } from './desired.js';
import { RELEASES } from './kinds.js';
import { EXTERNAL_NAME, isPaused, releaseOf } from './owners.js';
import { recordOf } from './record.js';
import { progressOf, statusOf } from './status.js';
import { targetOf } from './target.js';

const PROVIDER_HELM = /(^|[-/])provider-helm($|[-:@_])/;
const namesProvider = (...texts: string[]): boolean => texts.some((text) => PROVIDER_HELM.test(text));

const apis = RELEASES.map(
  (kind): ManagedApi => ({
    kind,
    // Crossplane's own, so that a Release can pass between provider-helm and Keelson and still be deleted.
    finalizer: 'finalizer.managedresource.crossplane.io',
    upstream: { manager: 'provider-helm', names: ['provider-helm', 'crossplane-helm-provider'] },
    isSuspended: isPaused,
    suspendsDeletion: true,
    targetOf,
    // Always the present target: in Crossplane, naming another release lets go of the old one without uninstalling it.
    installedAt: (object, target) =>
      recordOf(object).config || numberAt(object, 'status', 'atProvider', 'revision') ? target : undefined,
    desiredOf,
    removalOf,
    progressOf,
    lastMadeOf: (object) => recordOf(object).revision,
    vouchedFor: (object) => recordOf(object).manifests,
    statusOf,
    annotationsFor: (object) => ({ [EXTERNAL_NAME]: releaseOf(object).name }),
    whenReady: publishConnection,
  }),
);

export const management: Management = {
  apis,
  crds: CROSSPLANE_CRDS,
  check: (document) => (document.kind === 'Release' ? checkRelease(document) : checkProviderConfig(document)),
  recipeOf,
  upstream: {
    title: "Crossplane's provider-helm",
    isDeployment: ({ name, images, label }) => namesProvider(name, label('pkg.crossplane.io/provider'), ...images),
    // provider-helm can use a Lease name that other providers use too, so its holder has to tell.
    isLease: (name, holder) => name.startsWith('crossplane-leader-election-') && namesProvider(name, holder),
    howToStop: () => "by setting replicas to 0 in its Provider's DeploymentRuntimeConfig",
  },
};
