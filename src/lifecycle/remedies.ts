import { wasDeployed } from '../helm/revision-ref.js';
import type { Desired } from './desired.js';
import type { Progress, Recorded, Snapshot } from './managed-api.js';
import type { Observed } from './observe.js';

/** What may be done about a failure, if the object asks for it. */
export interface Remedies {
  /** The revision to go back to. */
  readonly rollBackTo?: number;
  readonly mayUninstall: boolean;
}

/** `history` is absent for an API that keeps none, and there any earlier revision that worked will do. */
export function remediesOf(
  observed: Observed | undefined,
  history: readonly Recorded[] | undefined,
  { upgrade }: Pick<Desired, 'upgrade'>,
  { lastAction }: Progress,
): Remedies {
  if (!observed) return { mayUninstall: false };
  const { head, madeHere, lastGood, stored } = observed;
  // The failed revision's own entry may not show the failure yet.
  const earlier = history?.filter(({ revision }) => revision < head.revision);
  const isGood = (entry: Recorded): boolean =>
    wasDeployed(entry) &&
    (!entry.testsFailed || upgrade.ignoreTestFailures === true) &&
    stored.revisions.some(({ revision }) => revision === entry.revision);
  return {
    rollBackTo: (earlier ? earlier.find(isGood) : lastGood)?.revision,
    mayUninstall: madeHere && (lastAction === 'install' ? isInstall(head) : isSettledIn(earlier)),
  };
}

/** helm stamps both times at once only when it installs. The revision's number may continue an uninstalled release. */
export function isInstall({ firstDeployedAt, lastDeployedAt }: Snapshot): boolean {
  return firstDeployedAt === lastDeployedAt;
}

/** False while a release is being taken over: the object has neither installed it nor had it working. */
export function isSettledIn(history: readonly Recorded[] = []): boolean {
  return history.some((entry) => entry.installed || (wasDeployed(entry) && !entry.testsFailed));
}
