import { parseManifest } from '../../helm/manifest.js';
import { SECRETS } from '../../kube/resource.js';
import type { JsonObject } from '../../manifest/json.js';
import { groupKind, refOf } from '../../manifest/object.js';
import type { ReleaseContext } from '../context.js';
import { readableRecords } from './history.js';

/** The Secrets that any stored revision declares, and those of the release as they are live. */
export async function readSecrets({ cluster, release }: ReleaseContext): Promise<JsonObject[]> {
  const live = release.objects
    .filter(({ ref }) => groupKind(ref) === 'Secret')
    .map(({ ref }) => cluster.client.get(SECRETS, ref));
  const secrets = (await Promise.all(live)).filter((secret) => secret !== undefined);
  for await (const { manifest, targetNamespace } of readableRecords(cluster, release)) {
    secrets.push(
      ...parseManifest(manifest, release.name, targetNamespace).objects.filter(
        (object) => groupKind(refOf(object)) === 'Secret',
      ),
    );
  }
  return secrets;
}
