import { KeelsonError } from '../common/errors.js';
import type { FullRecord } from '../helm/record.js';
import { revisionsInForce } from '../helm/revision-ref.js';
import { readFullRecord } from '../helm/storage.js';
import type { KubeReader } from '../kube/client.js';
import { findStored } from '../release/catalog.js';
import { valueDifferences } from '../report/value-changes.js';
import { mergeLayers, scalarsAsText } from './layers.js';
import type { DeclaredRelease } from './release.js';

/**
 * Adds to a release's secrets the released values that stand in their places, since a rotated password may still work. With
 * a write-only layer, that is any value which is not as the other layers have it.
 */
export async function withReleasedSecrets(client: KubeReader, release: DeclaredRelease): Promise<DeclaredRelease> {
  const hasWriteOnly = release.layers.some(({ isWriteOnly }) => isWriteOnly);
  if (release.secrets.length === 0 && !hasWriteOnly) return release;
  const [declared, secrets] = [mergeLayers(release.layers), new Set(release.secrets)];
  const secretsAmong = ({ values }: FullRecord): string[] =>
    valueDifferences(declared, values)
      .filter(({ before }) => hasWriteOnly || scalarsAsText(before).some((text) => secrets.has(text)))
      .flatMap(({ after }) => scalarsAsText(after));
  try {
    const stored = await findStored(client, release);
    const records = await Promise.all(
      (stored ? revisionsInForce(stored) : []).map((ref) => readFullRecord(client, ref)),
    );
    return {
      ...release,
      secrets: [...secrets, ...records.flatMap(secretsAmong)],
    };
  } catch (error) {
    // The command reads the same records next, and reports that it cannot.
    if (error instanceof KeelsonError) return release;
    throw error;
  }
}
