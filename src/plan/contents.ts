// Counts the objects that would go with a Namespace or a CRD.

import pLimit from 'p-limit';
import { KeelsonError } from '../common/errors.js';
import { dig, type JsonObject, listAt, stringAt } from '../common/json.js';
import { refOf } from '../common/object.js';
import type { KubeReader } from '../kube/client.js';
import { storedKinds } from '../kube/discovery.js';
import type { Resource } from '../kube/resource.js';
import { count } from '../report/plain-text.js';

const CONCURRENCY = 16;
const PAGE_SIZE = 500;
const MOST_KINDS = 5;
/** Kubernetes puts these into every namespace. */
const IN_EVERY_NAMESPACE = /^(Event\/.*|ServiceAccount\/default|ConfigMap\/(kube-root-ca|openshift-service-ca)\.crt)$/;

/** Says what a Namespace or a CRD holds. It returns undefined only if it is known to hold nothing. */
export async function contentsOf(client: KubeReader, holder: JsonObject): Promise<string | undefined> {
  const { kind, name } = refOf(holder);
  const namespace = kind === 'Namespace' ? name : undefined;
  try {
    const resources = namespace ? (await storedKinds(client)).filter((one) => one.namespaced) : [resourceOf(holder)];
    const counts = await pLimit(CONCURRENCY).map(resources, (one) => countOf(client, one, namespace));
    const held = counts.filter((one) => one !== undefined);
    const more = held.length > MOST_KINDS ? ` and ${count(held.length - MOST_KINDS, 'more kind')}` : '';
    return held.length > 0 ? `its objects: ${held.slice(0, MOST_KINDS).join(', ')}${more}` : undefined;
  } catch (error) {
    if (error instanceof KeelsonError) return 'whatever objects it has, which could not be listed';
    throw error;
  }
}

async function countOf(client: KubeReader, resource: Resource, namespace?: string): Promise<string | undefined> {
  const pages = client.pages(resource, { namespace, metadataOnly: true, pageSize: PAGE_SIZE });
  let amount = 0;
  for await (const { items } of pages) {
    amount += items.filter((item) => !IN_EVERY_NAMESPACE.test(`${resource.kind}/${refOf(item).name}`)).length;
    if (amount >= PAGE_SIZE) return `${amount} or more of the kind ${resource.kind}`;
    if (resource.kind === 'Event') break;
  }
  return amount > 0 ? `${amount} of the kind ${resource.kind}` : undefined;
}

function resourceOf(crd: JsonObject): Resource {
  const version = stringAt(
    listAt(crd, 'spec', 'versions').find((one) => dig(one, 'served')),
    'name',
  );
  return {
    apiVersion: `${stringAt(crd, 'spec', 'group')}/${version}`,
    kind: stringAt(crd, 'spec', 'names', 'kind') ?? '',
    plural: stringAt(crd, 'spec', 'names', 'plural') ?? '',
    namespaced: stringAt(crd, 'spec', 'scope') === 'Namespaced',
  };
}
