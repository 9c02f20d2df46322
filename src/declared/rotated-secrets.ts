import { KeelsonError } from '../common/errors.js';
import { entriesOf, field, isObject, type Json } from '../common/json.js';
import { revisionsInForce } from '../helm/revision-ref.js';
import { readFullRecord } from '../helm/storage.js';
import type { KubeReader } from '../kube/client.js';
import { findStored } from '../release/catalog.js';
import { mergeLayers, scalarsAsText } from './layers.js';
import type { DeclaredRelease } from './release.js';

/** Adds to a release's secrets the values that are released in their places. A password that is rotated still works. */
export async function withRotatedSecrets(client: KubeReader, release: DeclaredRelease): Promise<DeclaredRelease> {
  if (release.secrets.length === 0) return release;
  const [declared, secrets] = [mergeLayers(release.layers), new Set(release.secrets)];
  const inPlaceOfSecrets = (wanted: Json | undefined, released: Json | undefined): string[] => {
    if (isObject(wanted)) return entriesOf(wanted).flatMap(([key, one]) => inPlaceOfSecrets(one, field(released, key)));
    return scalarsAsText(wanted).some((text) => secrets.has(text)) ? scalarsAsText(released) : [];
  };
  try {
    const stored = await findStored(client, release);
    const records = await Promise.all(
      (stored ? revisionsInForce(stored) : []).map((ref) => readFullRecord(client, ref)),
    );
    return {
      ...release,
      secrets: [...secrets, ...records.flatMap(({ values }) => inPlaceOfSecrets(declared, values))],
    };
  } catch (error) {
    // The command reads the same records next, and reports that it cannot.
    if (error instanceof KeelsonError) return release;
    throw error;
  }
}
