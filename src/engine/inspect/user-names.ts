import { fingerprintOf } from '../../drift/finding.js';
import { type Inspection, versionOf } from './inspection.js';

/** A write that has not shown by then has failed. */
const SHOWS_WITHIN_MS = 15_000;
export const DELETION = 'deletion';

/** A write that admission saw. It may yet fail. */
export interface Attempt {
  /** Absent for one that names nobody, and only supersedes others. */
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
  readonly attempts: readonly Attempt[];
  /** By fingerprint, who made each difference that is still there. */
  readonly users: ReadonlyMap<string, string>;
}

function userOf(fingerprint: string, attempts: readonly Attempt[], users: Names['users']): string | undefined {
  const index = attempts.findLastIndex(({ brings }) => brings.includes(fingerprint));
  const attempt = attempts[index];
  if (!attempt) return users.get(fingerprint);
  const earlier = attempt.amends?.get(fingerprint);
  return earlier === undefined ? attempt.user : userOf(earlier, attempts.slice(0, index), users);
}

/** Who made the differences in a release's objects. A name counts only once a look at the object shows that write. */
export class UserNames {
  readonly #byObject = new Map<string, Names>();

  expect(key: string, attempt: Attempt): void {
    const { attempts = [], users = new Map() } = this.#byObject.get(key) ?? {};
    const rest = attempts.filter(
      ({ at, base }) => attempt.at - at < SHOWS_WITHIN_MS && (attempt.user || base !== attempt.base),
    );
    this.#store(key, { attempts: attempt.user ? [...rest, attempt] : rest, users });
  }

  /** The inspection with the users that are known. */
  name(inspection: Inspection, now: number): Inspection {
    const { key } = inspection.object;
    const known = this.#byObject.get(key);
    if (!known || inspection.state === 'error') return inspection;
    const version = versionOf(inspection) ?? Number.POSITIVE_INFINITY;
    const recent = known.attempts.filter(({ at }) => now - at < SHOWS_WITHIN_MS);
    const shown = recent.filter(({ base }) => Number(base) < version);
    const present =
      inspection.state === 'compared'
        ? inspection.findings.map(fingerprintOf)
        : 'verdict' in inspection
          ? [DELETION]
          : [];
    const users = new Map(
      present.flatMap((one) => {
        const user = userOf(one, shown, known.users);
        return user === undefined ? [] : [[one, user] as const];
      }),
    );
    // A missing object has no version, and so says nothing of a creation that is on its way.
    this.#store(key, {
      attempts: recent.filter((one) => !shown.includes(one) || ('verdict' in inspection && !one.base)),
      users,
    });
    if (inspection.state !== 'compared')
      return 'verdict' in inspection ? { ...inspection, user: users.get(DELETION) } : inspection;
    return {
      ...inspection,
      findings: inspection.findings.map((one, i) => ({ ...one, user: users.get(present[i] ?? '') })),
    };
  }

  #store(key: string, names: Names): void {
    if (names.attempts.length + names.users.size > 0) this.#byObject.set(key, names);
    else this.#byObject.delete(key);
  }
}
