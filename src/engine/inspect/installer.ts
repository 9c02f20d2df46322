import type { Installer } from '../../drift/managers.js';
import { commonestInstaller, evidentInstaller, expectedInstaller, installerShownBy } from '../../drift/managers.js';
import type { JsonObject } from '../../manifest/json.js';
import { KeelsonError } from '../../util/errors.js';
import { type Cluster, unlessForbidden } from '../cluster.js';
import { type Release, resourceOf } from '../release/release.js';

const SAMPLE_SIZE = 8;

/** Who will write this object at the release's next upgrade. */
export async function installerOf(
  release: Release,
  live: JsonObject,
  askOthers: () => Promise<string | undefined>,
): Promise<Installer> {
  const expected = expectedInstaller(release.head.ref.storedBy);
  const manager =
    evidentInstaller(live, expected, finishedAt(release)) ??
    (await askOthers()) ??
    installerShownBy(live, finishedAt(release)) ??
    expected;
  return { manager, operation: release.head.serverSideApply ? 'Apply' : 'Update' };
}

/** Asks a few of the release's objects who installed them. */
export async function readInstaller({ client }: Cluster, release: Release): Promise<string | undefined> {
  const shown = release.objects.slice(0, SAMPLE_SIZE).map(async (object) => {
    const resource = resourceOf(object);
    if (resource instanceof KeelsonError) return undefined;
    const live = await unlessForbidden(client.get(resource, object.ref, { metadataOnly: true }));
    return live && installerShownBy(live, finishedAt(release));
  });
  return commonestInstaller(await Promise.all(shown));
}

/** On the server's clock, which can be ahead of the one that Helm read. */
function finishedAt({ head: { ref, startedAt } }: Release): number {
  if (ref.modifiedAt === undefined) return Number.POSITIVE_INFINITY;
  return ref.modifiedAt + Math.max(0, ref.createdAt - startedAt);
}
