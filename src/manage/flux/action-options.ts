import { parseDuration } from '../../common/units.js';
import type { ActionOptions, Desired, InstallOptions, OnFailure, UninstallOptions } from '../lifecycle/desired.js';
import type { ActionName } from '../lifecycle/status.js';
import type { HelmReleaseSpec } from './helm-release-schema.js';

const FIVE_MINUTES = 300_000;

type Timing = Pick<HelmReleaseSpec, 'timeout' | 'waitStrategy'>;

/** The fields of `install`, `upgrade`, `rollback` and `uninstall` that mean the same in each. */
type Action = Omit<NonNullable<HelmReleaseSpec['rollback']>, 'serverSideApply'> & {
  readonly serverSideApply?: boolean | 'enabled' | 'disabled' | 'auto';
};

/** Returns the options of each Helm action, with Flux's defaults. */
export function actionsOf(spec: HelmReleaseSpec): Pick<Desired, Exclude<ActionName, 'unlock'>> {
  const { install = {}, upgrade = {}, test } = spec;
  const { strategy = 'rollback', retries = 0, remediateLastFailure = retries > 0 } = upgrade.remediation ?? {};
  return {
    install: {
      ...releaseOptions(spec, 'install', install.skipCRDs ? 'Skip' : 'Create', {
        by: 'uninstall',
        last: install.remediation?.remediateLastFailure ?? false,
      }),
      // The HelmRelease's own namespace exists, and a tenant's account would be refused for trying to create it.
      createNamespace: install.createNamespace && Boolean(spec.targetNamespace ?? spec.kubeConfig),
    },
    upgrade: {
      ...releaseOptions(spec, 'upgrade', 'Create', { by: strategy, last: remediateLastFailure }),
      preserveValues: upgrade.preserveValues,
    },
    rollback: actionOptions(spec, spec.rollback),
    uninstall: uninstallOptions(spec),
    test: test?.enable ? { timeoutMs: timeoutOf(spec, test.timeout), filters: test.filters ?? [] } : undefined,
  };
}

/** Returns the options of `helm uninstall`, with Flux's defaults. */
export function uninstallOptions(spec: Timing & Pick<HelmReleaseSpec, 'uninstall'>): UninstallOptions {
  const { keepHistory, deletionPropagation: propagation } = spec.uninstall ?? {};
  return { ...actionOptions(spec, spec.uninstall), keepHistory, propagation };
}

function timeoutOf(spec: Timing, own: string | undefined): number {
  return parseDuration(own ?? spec.timeout ?? '') || FIVE_MINUTES;
}

function actionOptions(spec: Timing, action: Action = {}): ActionOptions {
  const { disableWait, disableWaitForJobs, disableHooks, force, cleanupOnFail, serverSideApply: mode } = action;
  return {
    disableHooks,
    force,
    cleanupOnFail,
    timeoutMs: timeoutOf(spec, action.timeout),
    waitForJobs: !disableWaitForJobs,
    wait: !disableWait && (spec.waitStrategy?.name === 'legacy' ? 'legacy' : true),
    serverSideApply: typeof mode === 'string' ? { enabled: true, disabled: false, auto: undefined }[mode] : mode,
  };
}

function releaseOptions(
  spec: HelmReleaseSpec,
  name: 'install' | 'upgrade',
  crds: InstallOptions['crds'],
  remediation: Pick<OnFailure & { kind: 'remediate' }, 'by' | 'last'>,
): InstallOptions {
  const action = spec[name] ?? {};
  const intervalMs = parseDuration(action.strategy?.retryInterval ?? '') || FIVE_MINUTES;
  return {
    ...actionOptions(spec, action),
    crds: action.crds ?? crds,
    takeOwnership: !action.disableTakeOwnership,
    disableOpenApiValidation: action.disableOpenAPIValidation,
    disableSchemaValidation: action.disableSchemaValidation,
    ignoreTestFailures: action.remediation?.ignoreTestFailures ?? spec.test?.ignoreFailures,
    onFailure:
      action.strategy?.name === 'RetryOnFailure'
        ? { kind: 'retry', intervalMs }
        : { kind: 'remediate', retries: action.remediation?.retries ?? 0, ...remediation },
  };
}
