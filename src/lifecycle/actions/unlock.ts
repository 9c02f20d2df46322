import { ok } from 'node:assert';
import { encodeWithStatus } from '../../helm/record.js';
import { storageName } from '../../helm/revision-ref.js';
import { ReleaseMovedError } from '../../helm/storage.js';
import { SECRETS } from '../../kube/resource.js';
import { resourceVersionOf } from '../../manifest/object.js';
import type { ActionContext } from './action.js';

/** Marks a pending revision as failed, which helm has no command for. */
export async function unlock({
  client: { kube },
  observed,
}: Pick<ActionContext, 'client' | 'observed'>): Promise<undefined> {
  ok(observed, 'there is no release to unlock');
  const ref = observed.stored.head;
  const place = { namespace: ref.namespace, name: storageName(ref.name, ref.revision) };
  const secret = await kube.get(SECRETS, place);
  if (!secret || resourceVersionOf(secret) !== ref.resourceVersion) throw new ReleaseMovedError(ref);
  const release = encodeWithStatus(secret, ref, 'failed', `Interrupted while ${ref.status}`);
  const metadata = { resourceVersion: ref.resourceVersion, labels: { status: 'failed' } };
  await kube.patch(SECRETS, place, 'merge', { metadata, data: { release } });
}
