import { ensure } from '../common/collections.js';
import { dig, type JsonObject, listAt, objectAt, stringAt } from '../common/json.js';
import { roughWeight } from '../common/memory.js';
import {
  createdAtOf,
  groupKind,
  isTerminating,
  labelOf,
  type ObjectRef,
  objectKey,
  refOf,
  uidOf,
} from '../common/object.js';
import { LAST_APPLIED } from '../drift/bookkeeping.js';
import { type Writer, writersOf } from '../drift/managed-fields.js';
import { isHelmLike, isPersonsTool } from '../drift/managers.js';
import type { Risk } from '../drift/risk/risk.js';
import { NETWORK_POLICY } from '../drift/special-kinds.js';
import { claimOf, isHook } from '../helm/manifest.js';
import { type FreeMemory, LiveBudget } from '../release/budget.js';
import { type Reach, reachOf, riskOfExisting } from './reach.js';

const ONLY_CREATES = /^kubectl-(create|run|expose|autoscale)$/;
const ONLY_EDITS = /^kubectl-(edit|patch|label|annotate|set|rollout|scale|last-applied)$/;
/** A person who manages this many times a program's fields did more than edit that program's object. */
const CLEAR_LEAD = 4;
/** A candidate cannot be read again when it is wanted, so one of the usual size is always kept. */
const USUAL_BYTES = 8 << 10;

/** The part of a live object that decides whether it is a stray. It holds no Secret value, and no status. */
export interface Candidate {
  readonly key: string;
  readonly ref: ObjectRef;
  readonly uid: string | undefined;
  /** The client that made it, and when. */
  readonly by: string | undefined;
  readonly at: string | undefined;
  /** `namespace/name` of the release that its annotations name. The namespace is the release's target. */
  readonly claim: string | undefined;
  /** An object with only its labels and annotations. */
  readonly marks: JsonObject;
  readonly reach: Reach | undefined;
  readonly risk: Risk | undefined;
  /** The spec of a NetworkPolicy. */
  readonly rules: JsonObject | undefined;
}

/** Checks whether an object could be a stray at all. Its metadata is enough for this. */
export function mayBeStray(live: JsonObject): boolean {
  return (
    !listAt(live, 'metadata', 'ownerReferences').some((reference) => dig(reference, 'controller') === true) &&
    !isTerminating(live) &&
    !isHook(live) &&
    // The add-on manager is a program that runs kubectl.
    labelOf(live, 'addonmanager.kubernetes.io/mode') === undefined
  );
}

/** Returns the candidate for a live object, or undefined if the object cannot be a stray. */
export function candidateOf(live: JsonObject): Candidate | undefined {
  if (!mayBeStray(live)) return undefined;
  const { [LAST_APPLIED]: _applied, ...annotations } = objectAt(live, 'metadata', 'annotations');
  const release = claimOf(live);
  const claim = release.name && `${release.namespace ?? ''}/${release.name}`;
  const [ref, by] = [refOf(live), makerOf(live)];
  const reach = hasFinished(live) ? undefined : reachOf(live);
  if (!claim && (!reach || by === undefined || isHelmLike(by))) return undefined;
  return {
    key: objectKey(ref),
    ref,
    uid: uidOf(live),
    by,
    at: stringAt(live, 'metadata', 'creationTimestamp'),
    claim,
    marks: { metadata: { labels: objectAt(live, 'metadata', 'labels'), annotations } },
    reach,
    // This is slow and seldom needed. Code that keeps a candidate for long copies it, which releases `live`.
    get risk() {
      return riskOfExisting(live, reach);
    },
    rules: groupKind(ref) === NETWORK_POLICY ? objectAt(live, 'spec') : undefined,
  };
}

/** Checks whether an object is a Pod or Job that has ended, and so takes no traffic. */
export function hasFinished(live: JsonObject): boolean {
  if (live.kind === 'Pod') return /^(Succeeded|Failed)$/.test(stringAt(live, 'status', 'phase') ?? '');
  const ends = (condition: JsonObject): boolean =>
    (condition.type === 'Complete' || condition.type === 'Failed') && condition.status === 'True';
  return live.kind === 'Job' && listAt(live, 'status', 'conditions').some((condition) => ends(objectAt(condition)));
}

/** Returns the field manager that created an object, by its `managedFields`. In doubt it picks a program over a person. */
export function makerOf(live: JsonObject): string | undefined {
  const writers = writersOf(live).filter(({ subresource, manager }) => !subresource && !ONLY_EDITS.test(manager));
  if (writers.length <= 1) return writers[0]?.manager;
  const certain =
    writers.find(({ manager }) => isHelmLike(manager)) ?? writers.find(({ manager }) => ONLY_CREATES.test(manager));
  if (certain) return certain.manager;

  const createdAt = createdAtOf(live);
  const shareOf = ({ fields }: Writer): number =>
    [...fields.members()].filter(([root]) => root !== 'f:metadata' && root !== 'f:status').length;
  const ranked = writers
    .map((writer) => ({ name: writer.manager, share: shareOf(writer), first: writer.writtenAt <= createdAt }))
    .sort((a, b) => Number(b.first) - Number(a.first) || b.share - a.share);
  const person = ranked.find(({ name }) => isPersonsTool(name));
  const program = ranked.find(({ name }) => !isPersonsTool(name));
  if (!person || !program) return ranked[0]?.name;
  // An entry has the time of its client's last write, so only one from the first second proves anything.
  if (person.first !== program.first) return (person.first ? person : program).name;
  return (person.share > program.share * CLEAR_LEAD ? person : program).name;
}

/** Keeps the undeclared objects that could be strays, whether a list or a watch has brought them. */
export class Candidates {
  readonly #byKey = new Map<string, { readonly candidate: Candidate; readonly free?: FreeMemory }>();
  readonly #byLink = new Map<string, Set<Candidate>>();
  readonly #budget = new LiveBudget();

  get isEmpty(): boolean {
    return this.#byKey.size === 0;
  }

  get refs(): ObjectRef[] {
    return [...this.#byKey.values()].map(({ candidate }) => candidate.ref);
  }

  get(key: string): Candidate | undefined {
    return this.#byKey.get(key)?.candidate;
  }

  /** Returns the candidates that claim, lie in or point at any of these releases, namespaces and object keys. */
  linkedTo(links: readonly string[]): Candidate[] {
    return [...new Set(links.flatMap((link) => [...(this.#byLink.get(link) ?? [])]))];
  }

  /** Keeps a candidate as it is, which holds on to its whole object. The caller accounts for that memory. */
  add(candidate: Candidate, free?: FreeMemory): void {
    this.delete(candidate.key);
    this.#byKey.set(candidate.key, { candidate, free });
    for (const link of linksOf(candidate)) ensure(this.#byLink, link, () => new Set()).add(candidate);
  }

  /** Keeps a copy, which lets go of the object. It returns false if there is no room even for that. */
  addCopy(candidate: Candidate): boolean {
    const copy = { ...candidate };
    // The memory of the object's earlier state goes to this one.
    this.delete(copy.key);
    const free = this.#budget.take(copy.ref.namespace, Math.max(0, roughWeight(copy) - USUAL_BYTES));
    if (free) this.add(copy, free);
    return free !== undefined;
  }

  delete(key: string): void {
    const entry = this.#byKey.get(key);
    if (!entry) return;
    this.#byKey.delete(key);
    entry.free?.();
    for (const link of linksOf(entry.candidate)) {
      const linked = this.#byLink.get(link);
      linked?.delete(entry.candidate);
      if (linked?.size === 0) this.#byLink.delete(link);
    }
  }
}

/** Says why `addCopy` has refused a candidate, and what to do. */
export function tooLargeToKeep({ ref: { kind, namespace } }: Candidate): string {
  const place = namespace === undefined ? '' : ` in the namespace ${namespace}`;
  return `Some ${kind} objects${place} that no release declares are too large to keep in memory. Delete them, or shorten their labels and annotations.`;
}

/** Returns what `linkedTo` finds a candidate by. */
function linksOf({ claim, reach, ref }: Candidate): string[] {
  const actsOn = reach && ('targets' in reach ? reach.targets : [ref.namespace]);
  return [claim, ...(actsOn ?? [])].filter((link) => link !== undefined);
}
