import { unlessForbidden } from '../engine/cluster.js';
import type { ReleaseContext } from '../engine/context.js';
import { readAllSecrets, readEarlierSecrets } from '../engine/release/earlier-secrets.js';
import type { Records } from '../engine/state/journal-listing.js';
import { SECRETS } from '../kube/resource.js';
import { isSecret } from '../manifest/object.js';
import { secretDataIn } from '../report/journal.js';
import { Redactor } from '../report/redact.js';

/** Knows the Secret values of every stored revision, of the live Secrets, and of the journal. */
export async function redactorFor(context: ReleaseContext, { entries, valuesWithheld }: Records): Promise<Redactor> {
  const redactor = Redactor.for(context);
  redactor.learnEarlier(await readAllSecrets(context.cluster, context.release));
  for (const data of secretDataIn(entries)) redactor.learnForGood(data);
  for (const { object, changes, overwritten } of entries) redactor.learnFromChanges(object, changes, overwritten);
  if (valuesWithheld) redactor.hideAll();
  return redactor;
}

/**
 * A pause's reason is only ever shown, and also by those who know none of the release's Secrets. So it is masked before
 * it is stored. A Secret that this user may not read must not keep the pause from being set.
 */
export async function reasonToStore(context: ReleaseContext, reason: string): Promise<string> {
  const { cluster, release } = context;
  const redactor = Redactor.for(context);
  const secrets = release.objects.filter(({ ref }) => isSecret(ref));
  const [earlier, live] = await Promise.all([
    readEarlierSecrets(cluster, release.stored.revisions, release),
    Promise.all(secrets.map(({ ref }) => unlessForbidden(cluster.client.get(SECRETS, ref)))),
  ]);
  redactor.learnEarlier(earlier);
  for (const secret of live) redactor.learnForGood(secret?.data);
  return redactor.reason(reason);
}
