import { type JsonObject, stringAt } from '../manifest/json.js';
import { groupBy } from '../util/collections.js';
import { type Writer, writersOf } from './managed-fields.js';
import { isHelmLike, mayInstall } from './managers.js';

/** Helm's library adds this annotation to whatever it installs, in the name of the program that it runs in. */
export function wroteHelmMetadata({ fields }: Writer): boolean {
  return fields.has(['f:metadata', 'f:annotations', 'f:meta.helm.sh/release-name']);
}

/** The manager that the record of a release points to. The Helm CLI stores it as `Helm` and writes as `helm`. */
export function expectedInstaller(storedBy: string): string {
  return storedBy !== 'Helm' && mayInstall(storedBy) ? storedBy : 'helm';
}

/** The installer as one object shows it: who last wrote Helm's metadata while the release was being written. */
export function installerShownBy(live: JsonObject, finishedAt: number): string | undefined {
  const writers = writersOf(live).filter(({ subresource }) => !subresource);
  const candidates = writers.filter((writer) => mayInstall(writer.manager) && wroteHelmMetadata(writer));
  const inTime = candidates.filter(({ writtenAt }) => writtenAt <= finishedAt);
  // A program that wrote later may have made the object anew, unless the object is as old as the release.
  const original = Date.parse(stringAt(live, 'metadata', 'creationTimestamp') ?? '') <= finishedAt;
  const late = original && !writers.some(({ manager }) => isHelmLike(manager)) ? candidates[0] : undefined;
  const latestLast = inTime.toSorted(
    (a, b) => a.writtenAt - b.writtenAt || Number(isHelmLike(a.manager)) - Number(isHelmLike(b.manager)),
  );
  return (latestLast.at(-1) ?? late)?.manager;
}

/** The installer, if the object leaves no doubt of it. Otherwise the release's other objects have to be asked. */
export function evidentInstaller(live: JsonObject, expected: string, finishedAt: number): string | undefined {
  const managers = writersOf(live)
    .filter(({ subresource }) => !subresource)
    .map(({ manager }) => manager);
  const known = managers.includes(expected) ? expected : managers.findLast(isHelmLike);
  if (known === undefined || managers.length === 1 || known !== 'helm') return known;
  const shown = installerShownBy(live, finishedAt);
  return shown === undefined || isHelmLike(shown) ? known : undefined;
}

/** The installer that most objects show. Helm itself wins a tie. */
export function commonestInstaller(shown: readonly (string | undefined)[]): string | undefined {
  const named = shown.filter((manager) => manager !== undefined);
  const votes = groupBy(named, (manager) => manager);
  return [...votes].toSorted(
    ([a, forA], [b, forB]) => forB.length - forA.length || Number(isHelmLike(b)) - Number(isHelmLike(a)),
  )[0]?.[0];
}
