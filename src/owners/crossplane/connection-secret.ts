import { claimOf } from '../../helm/manifest.js';
import { SECRETS } from '../../kube/resource.js';
import type { Target } from '../../lifecycle/desired.js';
import { Blocked, type Clients } from '../../lifecycle/managed-api.js';
import { getAt } from '../../manifest/field-path.js';
import { equal, type JsonObject, listAt, objectAt, stringAt } from '../../manifest/json.js';
import { stringifyJson } from '../../manifest/json-text.js';
import { describeRef, refOf, uidOf } from '../../manifest/object.js';
import { parseFieldPath, specOf } from './check.js';
import type { ConnectionDetail } from './release-schema.js';

const TYPE = 'connection.crossplane.io/v1alpha1';

/** Copies the fields that `connectionDetails` names into the connection Secret, if they differ from it. */
export async function publishConnection(release: JsonObject, target: Target, clients: Clients): Promise<void> {
  const { connectionDetails = [], writeConnectionSecretToRef: ref } = specOf(release);
  const entries: [string, string][] = [];
  for (const [i, detail] of connectionDetails.entries())
    entries.push([detail.toConnectionSecretKey ?? '', await readDetail(detail, i, target, clients)]);
  if (!ref) return;

  const { apiVersion, kind, name, namespace } = refOf(release);
  const at = { namespace: namespace ?? ref.namespace, name: ref.name };
  const uid = uidOf(release);
  const ownerReferences = [{ apiVersion, kind, name, uid, controller: true }];
  const data = Object.fromEntries(entries);
  const live = await clients.home.get(SECRETS, at);
  if (!live) {
    const metadata = { ...at, ownerReferences };
    await clients.home.create(SECRETS, { apiVersion: 'v1', kind: 'Secret', metadata, type: TYPE, data });
    return;
  }
  const owners = listAt(live, 'metadata', 'ownerReferences');
  if (!owners.some((owner) => stringAt(owner, 'uid') === uid))
    throw failure(
      `${describeRef({ kind: 'Secret', ...at })} does not belong to this Release. Delete it, or name another in spec.writeConnectionSecretToRef.`,
    );
  if (!equal(objectAt(live, 'data'), data)) await clients.home.replace(SECRETS, { ...live, data });
}

/** In base64, as a Secret holds it. */
async function readDetail(detail: ConnectionDetail, index: number, target: Target, clients: Clients): Promise<string> {
  const { apiVersion = '', kind = '', name = '', fieldPath = '' } = detail;
  const field = `spec.connectionDetails[${index}]`;
  const resource = await clients.targetDiscovery.resolve(apiVersion, kind);
  const at = { namespace: resource.namespaced ? detail.namespace || target.targetNamespace : undefined, name };
  const label = describeRef({ kind, ...at });
  const object = await clients.target.get(resource, at);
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
