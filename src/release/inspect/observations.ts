import { ensure } from '../../common/collections.js';
import type { JsonObject } from '../../common/json.js';
import { EarlierAuthors } from '../../drift/authorship.js';
import { type ControllerValues, controllerValuesIn } from '../../drift/controller-settings.js';
import { type Finding, fingerprintOf, type RememberedCauses, toRemember } from '../../drift/finding.js';
import { nextSeen, type SeenWorkload } from '../../drift/health/workload.js';
import type { KnownDrift } from '../../drift/known-drift.js';
import { claimOf } from '../../helm/manifest.js';
import type { IgnoreRule } from '../../policy/rules.js';
import type { Declaration } from '../release.js';
import type { HoldCause, StoredHolds } from '../state/observation-format.js';
import { findingsIn, type Inspection, inspectedVersionOf } from './inspection.js';

/** An admitted write that is not visible in the object by then has failed. */
const SHOWS_WITHIN_MS = 15_000;
export const DELETION = 'deletion';

/** What one inspection saw that a later inspection of the same object could no longer see. */
export interface Observation {
  readonly declaration: Declaration;
  /** Absent if there was no object to compare. */
  readonly findings?: readonly Finding[];
  readonly knownDrift: KnownDrift;
  readonly usedRules: readonly IgnoreRule[];
}

/** A change that `watch` has judged, and the time since which its field has differed. */
export interface SeenChange {
  readonly fingerprint: string;
  readonly since: number;
}

type ReadOnly<T> =
  T extends Map<infer Key, infer Value>
    ? ReadonlyMap<Key, ReadOnly<Value>>
    : T extends Set<infer Item>
      ? ReadonlySet<Item>
      : T extends WeakMap<infer _Key, infer _Value>
        ? Pick<T, 'get'>
        : T;

/** `Observations` as other files see it: they can read its collections, and only its methods change them. */
export type ReadonlyObservations = { readonly [Key in keyof Observations]: ReadOnly<Observations[Key]> };

/** Remembers what this process has seen of one release's objects, by their keys. */
export class Observations {
  /** Fingerprints of differences that admission was seen to produce. */
  readonly admitted = new Map<string, Set<string>>();
  /** Hook edits and fields from before adoption. */
  readonly remembered = new Map<string, RememberedCauses>();
  /** Who made the changes that were drift at the last inspection. It outlasts a revision. */
  readonly knownDrift = new Map<string, KnownDrift>();
  /** Who had written what at the last inspection. */
  readonly authors = new WeakMap<Declaration, EarlierAuthors>();
  readonly usedRules = new Set<IgnoreRule>();
  /** What controllers had set at the last inspection, for when a person overwrites it. */
  readonly controllerValues = new Map<string, ControllerValues>();
  /** The fields whose correction `watch` holds for its impact. They stay held if they, or the object, are then removed. */
  readonly heldFields = new Map<string, Map<string, readonly HoldCause[]>>();
  /** The fingerprints of what was already missing at the first inspection after a hook, and has been ever since. */
  readonly missingSinceHook = new Map<string, ReadonlySet<string>>();
  /** The release that the object's annotations named when it was last seen, as `namespace/name`. */
  readonly claims = new Map<string, string>();
  /** The release that they named before that one. */
  readonly formerClaims = new Map<string, string>();
  /** The same, but only as this process last saw it on the object. A tenant can forge a stored claim. */
  readonly liveClaims = new Map<string, string>();
  /** For each object that `watch` has inspected, the changes that it had then, by field. */
  readonly changes = new Map<string, ReadonlyMap<string, SeenChange>>();
  /** The status of each workload, as `watch` last saw it. */
  readonly workloads = new Map<string, SeenWorkload>();
  #byWatch: Promise<ReadonlyMap<string, KnownDrift>> | undefined;

  /** Keeps what the comparisons of one inspection saw. Where they disagree, the last one counts. */
  note(key: string, observations: readonly Observation[]): void {
    const earlierValues = this.controllerValues.get(key);
    for (const { declaration, findings, knownDrift, usedRules } of observations) {
      this.noteUsedRules(usedRules);
      if (knownDrift.isEmpty) this.knownDrift.delete(key);
      else this.knownDrift.set(key, knownDrift);
      const remembered = toRemember(findings ?? [], this.remembered.get(key));
      if (remembered) this.remembered.set(key, remembered);
      if (!findings) continue;
      this.authors.set(declaration, EarlierAuthors.of(findings));
      const values = controllerValuesIn(findings, earlierValues);
      if (values.size === 0) this.controllerValues.delete(key);
      else this.controllerValues.set(key, values);
    }
  }

  noteKnownDrift(byObject: Iterable<readonly [string, KnownDrift]>): void {
    copy(byObject, this.knownDrift);
  }

  noteAdmitted(key: string, fingerprints: readonly string[]): void {
    for (const fingerprint of fingerprints) ensure(this.admitted, key, () => new Set()).add(fingerprint);
  }

  noteUsedRules(rules: Iterable<IgnoreRule>): void {
    for (const rule of rules) this.usedRules.add(rule);
  }

  /** Forgets which rules were used. Call it when the policies have changed. */
  forgetUsedRules(): void {
    this.usedRules.clear();
  }

  noteHeldFields(key: string, fields: Map<string, readonly HoldCause[]>): void {
    if (fields.size === 0) this.heldFields.delete(key);
    else this.heldFields.set(key, fields);
  }

  noteChanges(key: string, changes: ReadonlyMap<string, SeenChange>): void {
    this.changes.set(key, changes);
  }

  noteWorkload(key: string, live: JsonObject, now: number): void {
    this.workloads.set(key, nextSeen(this.workloads.get(key), live, now));
  }

  noteMissingSinceHook(key: string, fingerprints: ReadonlySet<string>): void {
    this.missingSinceHook.set(key, fingerprints);
  }

  /** Takes over the holds that an earlier `watch` stored for this revision. */
  restoreHolds({ fields, claims, missingSinceHook }: StoredHolds): void {
    for (const { object, field, causes } of fields) ensure(this.heldFields, object, () => new Map()).set(field, causes);
    for (const { object, release } of claims) this.claims.set(object, release);
    for (const { object, fingerprints } of missingSinceHook) this.noteMissingSinceHook(object, new Set(fingerprints));
  }

  /** Returns the drift that `watch` has seen, for a command. It is read once, for the first object that needs it. */
  byWatch(read: () => Promise<ReadonlyMap<string, KnownDrift>>): Promise<ReadonlyMap<string, KnownDrift>> {
    this.#byWatch ??= read();
    return this.#byWatch;
  }

  /** Copies the observations that still apply from before the release was loaded again. */
  takeOver(earlier: ReadonlyObservations, sameRevision: boolean): void {
    copy(earlier.remembered, this.remembered);
    copy(earlier.knownDrift, this.knownDrift);
    copy(earlier.workloads, this.workloads);
    if (!sameRevision) return;
    copy(earlier.changes, this.changes);
    copy(earlier.controllerValues, this.controllerValues);
    for (const [key, fields] of earlier.heldFields) this.heldFields.set(key, new Map(fields));
    copy(earlier.missingSinceHook, this.missingSinceHook);
    copy(earlier.claims, this.claims);
    copy(earlier.liveClaims, this.liveClaims);
    copy(earlier.formerClaims, this.formerClaims);
  }

  /** Keeps which release the object's annotations name. */
  noteClaim(key: string, live: JsonObject): void {
    const { name, namespace } = claimOf(live);
    this.liveClaims.delete(key);
    // An edit that only strips the annotations does not move the object to another release.
    if (name === undefined || namespace === undefined) return;
    const [former, claim] = [this.claims.get(key), `${namespace}/${name}`];
    if (former !== undefined && former !== claim) this.formerClaims.set(key, former);
    this.claims.set(key, claim);
    this.liveClaims.set(key, claim);
  }
}

function copy<T>(from: Iterable<readonly [string, T]>, to: Map<string, T>): void {
  for (const [key, value] of from) to.set(key, value);
}

/** A write that admission saw. It may yet fail. */
export interface AdmittedWrite {
  /** Absent for a write that names no user, and only supersedes others. */
  readonly user?: string;
  /** The `resourceVersion` that it starts from; empty for a creation. */
  readonly base: string;
  /** The fingerprints of the differences that it brings, or `DELETION`. */
  readonly brings: readonly string[];
  /** For those that it only amends, their fingerprints before it. They keep their user. */
  readonly amends?: ReadonlyMap<string, string>;
  readonly at: number;
}

interface Names {
  /** Oldest first. */
  readonly attempts: readonly AdmittedWrite[];
  /** By fingerprint, who made each difference that is still there. */
  readonly users: ReadonlyMap<string, string>;
}

/** Remembers which users changed a release's objects. A name counts only once an inspection shows that user's write. */
export class UserNames {
  readonly #byObject = new Map<string, Names>();

  expect(key: string, attempt: AdmittedWrite): void {
    const { attempts = [], users = new Map() } = this.#byObject.get(key) ?? {};
    const rest = attempts.filter(
      ({ at, base }) => attempt.at - at < SHOWS_WITHIN_MS && (attempt.user || base !== attempt.base),
    );
    this.#store(key, { attempts: attempt.user ? [...rest, attempt] : rest, users });
  }

  /** Takes the users of an object's changes, by their fingerprints. */
  learn(key: string, users: Map<string, string>): void {
    this.#store(key, { attempts: [], users });
  }

  /** Returns the inspection with the users that are known. */
  name(inspection: Inspection, now: number): Inspection {
    const { key } = inspection.object;
    const known = this.#byObject.get(key);
    if (!known || inspection.state === 'error') return inspection;
    const version = inspectedVersionOf(inspection) ?? Number.POSITIVE_INFINITY;
    const recent = known.attempts.filter(({ at }) => now - at < SHOWS_WITHIN_MS);
    const shown = recent.filter(({ base }) => Number(base) < version);
    const present = 'verdict' in inspection ? [DELETION] : findingsIn(inspection).map(fingerprintOf);
    const users = new Map<string, string>();
    for (const fingerprint of present) {
      const user = userOf(fingerprint, shown, known.users);
      if (user !== undefined) users.set(fingerprint, user);
    }
    // A missing object has no version, and so says nothing of a creation that is on its way.
    const attempts = recent.filter((one) => !shown.includes(one) || ('verdict' in inspection && !one.base));
    this.#store(key, { attempts, users });
    if (inspection.state !== 'compared')
      return 'verdict' in inspection ? { ...inspection, user: users.get(DELETION) } : inspection;
    const findings = inspection.findings.map((one, i) => ({ ...one, user: users.get(present[i] ?? '') }));
    return { ...inspection, findings };
  }

  #store(key: string, names: Names): void {
    if (names.attempts.length + names.users.size > 0) this.#byObject.set(key, names);
    else this.#byObject.delete(key);
  }
}

function userOf(fingerprint: string, attempts: readonly AdmittedWrite[], users: Names['users']): string | undefined {
  const index = attempts.findLastIndex(({ brings }) => brings.includes(fingerprint));
  const attempt = attempts[index];
  if (!attempt) return users.get(fingerprint);
  const earlier = attempt.amends?.get(fingerprint);
  return earlier === undefined ? attempt.user : userOf(earlier, attempts.slice(0, index), users);
}
