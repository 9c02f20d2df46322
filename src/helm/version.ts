export interface HelmVersion {
  readonly major: 3 | 4;
  readonly minor: number;
  /** With the patch number and prerelease, if helm gives them. */
  readonly text: string;
}

export const OLDEST_HELM = '3.14';

/** The flags of `helm upgrade` that the oldest Helm lacks, with the version that brought each. */
const FLAG_SINCE = new Map([
  ['hide-notes', '3.16'],
  ['skip-schema-validation', '3.16'],
  ['take-ownership', '3.17'],
  ['force-conflicts', '4.0'],
  ['force-replace', '4.0'],
  ['rollback-on-failure', '4.0'],
  ['server-side', '4.0'],
]);

/** Reads what `helm version --short` prints. Gives nothing for a program that is neither Helm 3 nor 4. */
export function parseHelmVersion(said: string): HelmVersion | undefined {
  const [, text, major, minor] = /^v?(([34])\.(\d+)[\w.-]*)/.exec(said) ?? [];
  return text ? { major: major === '4' ? 4 : 3, minor: Number(minor), text } : undefined;
}

export function isAtLeast({ major, minor }: HelmVersion, wanted: string): boolean {
  const [wantedMajor = 0, wantedMinor = 0] = wanted.split('.').map(Number);
  return major > wantedMajor || (major === wantedMajor && minor >= wantedMinor);
}

export function firstHelmWith(flag: string): string {
  return FLAG_SINCE.get(flag) ?? OLDEST_HELM;
}

export function isYoungFlag(flag: string): boolean {
  return FLAG_SINCE.has(flag);
}

export function knowsFlag(version: HelmVersion, flag: string): boolean {
  return !isYoungFlag(flag) || isAtLeast(version, firstHelmWith(flag));
}
