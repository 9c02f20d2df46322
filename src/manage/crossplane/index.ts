// This folder lets Keelson stand in for Crossplane's provider-helm. Start at `apis` below, which translates both
// kinds of Release for lifecycle/. desired.ts reads the spec, and status.ts writes the status.

import { getAt } from '../../common/field-path.js';
import { equal, type JsonObject, listAt, numberAt, objectAt, stringAt } from '../../common/json.js';
import { stringifyJson } from '../../common/json-text.js';
import { describeRef, refOf, uidOf } from '../../common/object.js';
import { claimOf } from '../../helm/manifest.js';
import type { KubeClient } from '../../kube/client.js';
import { SECRETS } from '../../kube/resource.js';
import { EXTERNAL_NAME, isPaused, RELEASES, releaseOf } from '../../release/owners/crossplane.js';
import { Blocked, type ManagedApi, type Management, type ReleaseClient } from '../lifecycle/managed-api.js';
import { checkProviderConfig, checkRelease, parseFieldPath, specOf } from './check.js';
import { desiredOf, recipeOf, removalOf, targetOf } from './desired.js';
import { type ConnectionDetail, CROSSPLANE_CRDS } from './schemas.js';
import { progressOf, recordOf, statusOf } from './status.js';

const CONNECTION_SECRET_TYPE = 'connection.crossplane.io/v1alpha1';
const PROVIDER_HELM = /(^|[-/])provider-helm($|[-:@_])/;

const namesProvider = (...texts: string[]): boolean => texts.some((text) => PROVIDER_HELM.test(text));

const apis = RELEASES.map(
  (kind): ManagedApi => ({
    kind,
    // This is Crossplane's own finalizer, so that either controller can finish deleting a Release.
    finalizer: 'finalizer.managedresource.crossplane.io',
    upstreamManagers: ['provider-helm', 'crossplane-helm-provider'],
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
    releasedDigestsOf: (object) => recordOf(object).manifests,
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
    // provider-helm can use a Lease name that other providers use too, so its holder is checked too.
    isLease: (name, holder) => name.startsWith('crossplane-leader-election-') && namesProvider(name, holder),
    howToStop: () => "by setting replicas to 0 in its Provider's DeploymentRuntimeConfig",
  },
};

/** Copies the fields that `connectionDetails` names into the connection Secret, if they differ from it. */
async function publishConnection(release: JsonObject, client: ReleaseClient, home: KubeClient): Promise<void> {
  const { connectionDetails = [], writeConnectionSecretToRef: ref } = specOf(release);
  const entries: [string, string][] = [];
  for (const [i, detail] of connectionDetails.entries())
    entries.push([detail.toConnectionSecretKey ?? '', await readDetail(detail, i, client)]);
  if (!ref) return;

  const { apiVersion, kind, name, namespace } = refOf(release);
  const at = { namespace: namespace ?? ref.namespace, name: ref.name };
  const uid = uidOf(release);
  const ownerReferences = [{ apiVersion, kind, name, uid, controller: true }];
  const data = Object.fromEntries(entries);
  const live = await home.get(SECRETS, at);
  if (!live) {
    const metadata = { ...at, ownerReferences };
    await home.create(SECRETS, { apiVersion: 'v1', kind: 'Secret', metadata, type: CONNECTION_SECRET_TYPE, data });
    return;
  }
  if (!listAt(live, 'metadata', 'ownerReferences').some((parent) => stringAt(parent, 'uid') === uid))
    throw failure(
      `${describeRef({ kind: 'Secret', ...at })} does not belong to this Release. Delete it, or name another in spec.writeConnectionSecretToRef.`,
    );
  if (!equal(objectAt(live, 'data'), data)) await home.replace(SECRETS, { ...live, data });
}

/** Reads one connection detail, in base64 as a Secret holds it. */
async function readDetail(detail: ConnectionDetail, index: number, client: ReleaseClient): Promise<string> {
  const { target, kube, cluster } = client;
  const { apiVersion = '', kind = '', name = '', fieldPath = '' } = detail;
  const field = `spec.connectionDetails[${index}]`;
  const resource = await cluster.discovery.resolve(apiVersion, kind);
  const at = { namespace: resource.namespaced ? detail.namespace || target.targetNamespace : undefined, name };
  const label = describeRef({ kind, ...at });
  const object = await kube.get(resource, at);
  if (!object) throw failure(`${label} does not exist. Wait for it, or correct ${field}.`);
  const claim = claimOf(object);
  const isPart = claim.name === target.name && claim.namespace === target.targetNamespace;
  if (!isPart && !detail.skipPartOfReleaseCheck)
    throw failure(`${label} is not part of the release. Set ${field}.skipPartOfReleaseCheck to read it anyway.`);
  const steps = parseFieldPath(fieldPath);
  const value = getAt(object, steps);
  if (value === undefined || value === null)
    throw failure(`${label} has no ${fieldPath}. Wait for it, or correct ${field}.fieldPath.`);
  const isEncoded = apiVersion === 'v1' && kind === 'Secret' && steps[0] === 'data';
  if (isEncoded && typeof value === 'string') return value;
  return Buffer.from(typeof value === 'string' ? value : stringifyJson(value)).toString('base64');
}

function failure(message: string): Blocked {
  return new Blocked('ConnectionDetailsError', message);
}
