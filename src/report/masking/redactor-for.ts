import { entriesOf, type Json } from '../../common/json.js';
import { isSecret } from '../../common/object.js';
import { HELM_SELECTOR } from '../../helm/manifest.js';
import { unlessForbidden } from '../../kube/api-error.js';
import { collect, type KubeReader } from '../../kube/client.js';
import { SECRETS } from '../../kube/resource.js';
import type { ReleaseContext } from '../../release/context.js';
import { readAllSecrets, readEarlierSecrets, readPastSecrets } from '../../release/earlier-secrets.js';
import type { Records } from '../../release/state/journal-listing.js';
import { Redactor } from './redactor.js';

const LIST_TIMEOUT_MS = 5000;

/** Makes a redactor that knows the Secret values of every stored revision, of the live Secrets, and of the journal. */
export async function redactorFor({ cluster, release, settings }: ReleaseContext, journal: Records): Promise<Redactor> {
  return Redactor.create({ release, earlier: await readAllSecrets(cluster, release), masks: settings.mask, journal });
}

/** Has a redactor of `watch` learn the Secret values that it lacks. It sends no request once it has them all. */
export async function learnPastSecrets(context: ReleaseContext, redactor: Redactor): Promise<void> {
  const { unknownRevisions, hasReadJournal } = redactor;
  if (hasReadJournal && unknownRevisions.length === 0) return;
  const past = await (hasReadJournal
    ? readEarlierSecrets(context.cluster, unknownRevisions, context.release)
    : readPastSecrets(context, unknownRevisions));
  redactor.learnEarlier(past);
  redactor.hasReadJournal ||= past.problem === undefined || past.revisions.length > 0;
}

/**
 * Masks a pause's reason before it is stored, since it is also shown by those who know none of the release's Secrets.
 * A Secret that this user may not read must not keep the pause from being set.
 */
export async function reasonToStore(context: ReleaseContext, reason: string): Promise<string> {
  const { cluster, release, settings } = context;
  const secrets = release.objects.filter(({ ref }) => isSecret(ref));
  const [earlier, live] = await Promise.all([
    readPastSecrets(context, release.stored.revisions),
    Promise.all(secrets.map(({ ref }) => unlessForbidden(cluster.client.get(SECRETS, ref)))),
  ]);
  const redactor = Redactor.create({ release, earlier, masks: settings.mask });
  for (const secret of live) redactor.learnSecretData(secret?.data);
  return redactor.reason(reason);
}

/** Does the same for the pause of every release, by all of Helm's Secrets. It throws if they cannot be listed in time. */
export async function reasonToStoreForAll(client: KubeReader, reason: string): Promise<string> {
  const isQuoted = ([, value]: [string, Json]): boolean =>
    reason.includes(Buffer.from(`${value}`, 'base64').toString().trim());
  const pages = client.pages(SECRETS, { labelSelector: HELM_SELECTOR, signal: AbortSignal.timeout(LIST_TIMEOUT_MS) });
  const quoted = await collect(pages, ({ data }) => Object.fromEntries(entriesOf(data).filter(isQuoted)));
  const redactor = Redactor.create('no-release');
  for (const data of quoted) redactor.learnSecretData(data);
  return redactor.reason(reason);
}

/** Masks another program's message, which may quote these values, or any credential. */
export function withoutSecrets(message: string, secrets: readonly string[]): string {
  const redactor = Redactor.create('no-release');
  for (const secret of secrets) redactor.learnSecretText(secret);
  return redactor.message(message);
}
