import type { HealthCheck } from '../../../helm/health.js';
import type { ActionOptions, Desired } from '../../desired.js';

export function switches(wanted: Readonly<Record<string, boolean | undefined>>): string[] {
  return Object.keys(wanted)
    .filter((flag) => wanted[flag])
    .map((flag) => `--${flag}`);
}

export function waitFlags({ wait, disableHooks }: ActionOptions, major: 3 | 4): string[] {
  return switches({
    [major === 4 && wait === 'legacy' ? 'wait=legacy' : 'wait']: Boolean(wait),
    'no-hooks': disableHooks,
  });
}

/** Helm 3's way of waiting knows only the built-in kinds, and takes no checks. */
export function healthCheckFor({ wait }: ActionOptions, { healthCheck }: Desired): HealthCheck | undefined {
  return wait === true ? healthCheck : undefined;
}

export function appliesServerSide(options: ActionOptions, major: 3 | 4, appliedServerSide: boolean): boolean {
  return major === 4 && (options.serverSideApply ?? appliedServerSide);
}

/** For the commands that apply objects. `appliedServerSide` is how the release has been applied so far. */
export function applyFlags(options: ActionOptions, major: 3 | 4, appliedServerSide: boolean): string[] {
  const common = [
    ...waitFlags(options, major),
    ...switches({
      'wait-for-jobs': Boolean(options.wait) && options.waitForJobs,
      'cleanup-on-fail': options.cleanupOnFail,
    }),
  ];
  if (major === 3) return [...common, ...switches({ force: options.force })];
  // Helm 4 cannot both replace and apply server-side. Forcing conflicts keeps an edit from blocking the upgrade.
  const serverSide = appliesServerSide(options, major, appliedServerSide);
  return [
    ...common,
    `--server-side=${serverSide}`,
    ...switches({
      'force-conflicts': serverSide && options.forceConflicts !== false,
      'force-replace': options.force && !serverSide,
    }),
  ];
}
