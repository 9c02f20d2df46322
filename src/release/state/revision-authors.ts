import * as z from 'zod';
import { onFirstUse } from '../../common/collections.js';
import { formatTime } from '../../common/units.js';
import { type RevisionRef, type StoredRelease, wasDeployed } from '../../helm/revision-ref.js';

/** Helm keeps ten revisions by default, and an annotation must stay small. */
const MOST_AUTHORS = 30;

export const revisionAuthorSchema = onFirstUse(() =>
  z.object({
    revision: z.number(),
    /** When the record was created, which tells it from an earlier one of the same number. */
    at: z.string(),
    user: z.string(),
    /** True if the user was none of the release's deployers. */
    byHand: z.boolean().optional(),
  }),
);

/** Who ran Helm for one revision. Helm does not record that, so it is known only where the webhook saw the write. */
export type RevisionAuthor = z.infer<ReturnType<typeof revisionAuthorSchema>>;

/** Joins two lists of authors, oldest first. The second wins where both have a revision. */
export function mergeAuthors(known: readonly RevisionAuthor[], added: readonly RevisionAuthor[]): RevisionAuthor[] {
  const byRevision = new Map([...known, ...added].map((one) => [one.revision, one]));
  return [...byRevision.values()]
    .sort((a, b) => a.at.localeCompare(b.at) || a.revision - b.revision)
    .slice(-MOST_AUTHORS);
}

/** Returns the author of a stored revision, if that is known. */
export function authorOf(authors: readonly RevisionAuthor[], ref: RevisionRef): RevisionAuthor | undefined {
  return authors.find(({ revision, at }) => revision === ref.revision && at === formatTime(ref.createdAt));
}

/** The revisions that were made by hand since a deployer's last one. */
export interface ReleasedByHand {
  /** Newest first. */
  readonly revisions: readonly RevisionAuthor[];
  /** It is absent if Helm has pruned it, or no deployer has made one. */
  readonly lastDeployed?: RevisionRef;
}

/** Finds the revisions by hand that no deployer has replaced. A revision whose author is unknown counts as a deployer's. */
export function releasedByHand({ revisions }: StoredRelease, authors: readonly RevisionAuthor[]): ReleasedByHand {
  const last = revisions.findLastIndex((ref) => wasDeployed(ref) && !authorOf(authors, ref)?.byHand);
  const since = revisions.slice(last + 1).flatMap((ref) => authorOf(authors, ref) ?? []);
  return { revisions: since.filter(({ byHand }) => byHand).reverse(), lastDeployed: revisions[last] };
}
