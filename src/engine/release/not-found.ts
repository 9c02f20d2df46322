import { parseManifest } from '../../helm/manifest.js';
import type { ReleaseRecord } from '../../helm/record.js';
import type { KubeReader } from '../../kube/client.js';
import { refOf } from '../../manifest/object.js';
import { groupBy } from '../../util/collections.js';
import { KeelsonError } from '../../util/errors.js';
import { didYouMean } from '../../util/suggest.js';
import { assertNamespaceExists, listCatalog, recordsInBulk, type Selection } from './catalog.js';

const MOST_NAMED = 5;

export async function unknownRelease(client: KubeReader, name: string, namespace?: string): Promise<KeelsonError> {
  const look = (selection: Selection) => listCatalog(client, selection).catch(() => ({ releases: [] }));
  const [neighbours, namesakes] = await Promise.all([look({ namespace, names: [] }), look({ names: [name] })]);
  const elsewhere = namesakes.releases.slice(0, MOST_NAMED).map((release) => `-n ${release.namespace}`);
  if (elsewhere.length === 0 && namespace !== undefined) await assertNamespaceExists(client, namespace);
  const known = neighbours.releases.map((release) => release.name);
  const hint = elsewhere.length > 0 ? ` Try ${elsewhere.join(' or ')}.` : didYouMean(name, known);
  return new KeelsonError(
    `No Helm release "${name}" is stored in ${namespace ? `the namespace ${namespace}` : 'any namespace'}.${hint || ' "helm list -A" shows the releases; -n is the namespace that stores one.'}`,
  );
}

/** Says where to look, for a namespace that stores no release. Throws if there is no such namespace. */
export async function explainEmptyNamespace(client: KubeReader, namespace: string): Promise<string> {
  await assertNamespaceExists(client, namespace);
  const found = new Map<string, ReleaseRecord['ref']>();
  const sawAll = await recordsInBulk(client, { names: [] }, 'deployed,failed', (record) => {
    if (hasObjectsIn(record, namespace)) found.set(`${record.ref.namespace}/${record.ref.name}`, record.ref);
  });
  const hints = [...groupBy(found.values(), (ref) => ref.namespace)].slice(0, MOST_NAMED).map(([home, refs]) => {
    const names = refs.slice(0, MOST_NAMED).map(({ name }) => name);
    return ` It has objects of ${names.join(', ')}, stored in ${home}: use -n ${home}.`;
  });
  const otherwise = sawAll ? '' : ' Other namespaces could not be searched for one whose objects are there.';
  return `The namespace ${namespace} stores no Helm release.${hints.join('') || otherwise}`;
}

function hasObjectsIn({ manifest, targetNamespace, ref }: ReleaseRecord, namespace: string): boolean {
  if (targetNamespace === namespace) return true;
  // Parsing every manifest of a large cluster would take seconds.
  if (!manifest.includes(namespace)) return false;
  return parseManifest(manifest, ref.name, targetNamespace).objects.some((one) => refOf(one).namespace === namespace);
}
