// helm gives these facts only as text. No other file reads its prose.
import type { ProgramError } from '../common/io/subprocess.js';
import type { ObjectRef } from '../common/object.js';

const BLOCKERS: readonly [UpgradeBlocker, RegExp][] = [
  ['foreign-object', /exists and cannot be imported into the current release/],
  ['held', /another operation \(install\/upgrade\/rollback\) is in progress/],
  ['not-deployed', /has no deployed releases/],
  [
    'unbuildable',
    /unable to build kubernetes objects|removed kubernetes api|resource mapping not found|error validating data/,
  ],
];

/** Returns the revision that a rollback went back to, from the description of the revision that it made. */
export function rolledBackTo(description: string): number | undefined {
  const [, revision] = /^Rollback to (\d+)$/.exec(description) ?? [];
  return revision === undefined ? undefined : Number(revision);
}

/** Checks whether helm's error passes on the server's refusal of this object. */
export function saysIsInvalid(error: string, { kind, name }: ObjectRef): boolean {
  return error.includes(kind) && error.includes(`"${name}" is invalid`);
}

/** Returns helm's own reason for a failed run, or else says how the run ended. */
export function errorIn({ stderr, message }: ProgramError): string {
  return /^Error: (.*)/ms.exec(stderr)?.[1] ?? message;
}

/** Why helm gave up before it stored a revision, where the cluster or the release is the cause and not the input. */
export type UpgradeBlocker = 'foreign-object' | 'held' | 'not-deployed' | 'unbuildable';

/** Returns the cause that helm's error names, if it is one that blocks an upgrade. */
export function blockerIn(error: string): UpgradeBlocker | undefined {
  return BLOCKERS.find(([, pattern]) => pattern.test(error))?.[0];
}

/** Returns the objects of which helm says that the cluster does not serve their kind. */
export function unservedIn(error: string): ObjectRef[] {
  const pattern = /for name: "(.*?)" namespace: "(.*?)" from ".*?": no matches for kind "(.*?)" in version "(.*?)"/g;
  return [...error.matchAll(pattern)].map(([, name = '', namespace, kind = '', apiVersion = '']) => ({
    apiVersion,
    kind,
    namespace: namespace || undefined,
    name,
  }));
}
