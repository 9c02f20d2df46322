import type { JsonObject } from '../common/json.js';
import { createdAtOf, resourceVersionOf } from '../common/object.js';
import type { Authorship } from './authorship.js';
import type { RememberedCauses } from './finding.js';
import type { Writer } from './managed-fields.js';

// The time of a write can show its cause. The server records that time in whole seconds, and once for each client.

/** The time during which a hook ran. */
export interface HookRun {
  readonly hook: string;
  readonly from: number;
  readonly to: number;
}

/** What the release's earlier revisions, and Keelson's own state, say about an object. */
export interface RevisionTimes {
  readonly hookRuns: readonly HookRun[];
  /** When the first stored revision that declares the object began. */
  readonly declaredAt?: number;
  readonly remembered: RememberedCauses;
  /** When the present revision began, and the resource version at which Helm marked it as finished. */
  readonly revision?: { readonly startedAt: number; readonly resourceVersion: string };
}

interface Timeline {
  readonly live: JsonObject;
  readonly authorship: Authorship;
  readonly past?: RevisionTimes;
  /** True if a declared field is gone, which takes a write that leaves no time behind. */
  readonly hasRemovals?: boolean;
}

export interface ConcurrentHook {
  readonly name: string;
  /** True if the write is in the hook's first or last second, and other evidence puts it outside the hook's run. */
  readonly doubtful: boolean;
}

const wholeSecond = (time: number): number => Math.floor(time / 1000) * 1000;

/** Checks whether a hook ran at any moment of the second that the server has recorded for a write. */
export function ranAt({ from, to }: HookRun, writtenAt: number): boolean {
  return writtenAt >= wholeSecond(from) && writtenAt <= to;
}

/** Returns the hook that ran at the time of a write. `seenAsDrift` is true if an earlier check judged it drift. */
export function hookDuring(author: Writer, seenAsDrift: boolean, timeline: Timeline): ConcurrentHook | undefined {
  const { writtenAt } = author;
  const runs = timeline.past?.hookRuns.filter((run) => ranAt(run, writtenAt)) ?? [];
  const isDoubtful = (run: HookRun): boolean =>
    writtenAt === wholeSecond(run.to)
      ? seenAsDrift || wroteAfterHelm(author, run, timeline)
      : seenAsDrift && writtenAt < run.from;
  const run = runs.find((one) => !isDoubtful(one)) ?? runs[0];
  return run && { name: run.hook, doubtful: isDoubtful(run) };
}

/**
 * Resource versions are finer than seconds. They can show a write after Helm finished that no other client explains.
 */
function wroteAfterHelm(author: Writer, run: HookRun, { live, authorship, past, hasRemovals }: Timeline): boolean {
  const revision = past?.revision;
  if (!revision || hasRemovals || run.from < revision.startedAt) return false;
  return (
    Number(resourceVersionOf(live)) > Number(revision.resourceVersion) &&
    !authorship.otherWriters.some((writer) => writer.writtenAt > author.writtenAt)
  );
}

/** Checks whether the client last wrote before Helm adopted the object. In doubt, a `risky` change counts as later. */
export function predatesAdoption(author: Writer, risky: boolean, { live, past, authorship }: Timeline): boolean {
  if (past?.declaredAt === undefined) return false;
  const adoptedAt = wholeSecond(past.declaredAt);
  if (author.writtenAt !== adoptedAt) return author.writtenAt < adoptedAt;
  // Within that second, the write counts as earlier only if the object is older, or a person's tool created it.
  const createdAt = createdAtOf(live);
  const createdByHand = authorship.otherWriters.some(({ manager }) =>
    /^kubectl-(create|run|expose|client-side-apply)$/.test(manager),
  );
  return !risky && (createdAt < adoptedAt || (createdAt === adoptedAt && createdByHand));
}
