// helm gives these facts only as text. Nothing else reads its prose.

import type { ProgramError } from '../common/io/subprocess.js';
import type { ObjectRef } from '../common/object.js';

/** The revision that a rollback went back to, from the description of the revision that it made. */
export function rolledBackTo(description: string): number | undefined {
  const [, revision] = /^Rollback to (\d+)$/.exec(description) ?? [];
  return revision === undefined ? undefined : Number(revision);
}

/** Whether helm's error passes on the server's refusal of this object. */
export function saysIsInvalid(error: string, { kind, name }: ObjectRef): boolean {
  return error.includes(kind) && error.includes(`"${name}" is invalid`);
}

/** Gives helm's own reason for a failed run, or else says how the run ended. */
export function errorIn({ stderr, message }: ProgramError): string {
  return /^Error: (.*)/ms.exec(stderr)?.[1] ?? message;
}

/** Why helm gave up before it stored a revision, where the cluster or the release is the cause and not the input. */
export type UpgradeBlocker = 'foreign-object' | 'held' | 'not-deployed' | 'unbuildable';

const OBSTACLES: readonly [UpgradeBlocker, RegExp][] = [
  ['foreign-object', /exists and cannot be imported into the current release/],
  ['held', /another operation \(install\/upgrade\/rollback\) is in progress/],
  ['not-deployed', /has no deployed releases/],
  [
    'unbuildable',
    /unable to build kubernetes objects|removed kubernetes api|resource mapping not found|error validating data/,
  ],
];

export function blockerIn(error: string): UpgradeBlocker | undefined {
  return OBSTACLES.find(([, pattern]) => pattern.test(error))?.[0];
}

/** The objects of which helm says that the cluster does not serve their kind. */
export function unservedIn(error: string): ObjectRef[] {
  const pattern = /for name: "(.*?)" namespace: "(.*?)" from ".*?": no matches for kind "(.*?)" in version "(.*?)"/g;
  return [...error.matchAll(pattern)].map(([, name = '', namespace, kind = '', apiVersion = '']) => ({
    apiVersion,
    kind,
    namespace: namespace || undefined,
    name,
  }));
}
