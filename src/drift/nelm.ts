import type { JsonObject } from '../manifest/json.js';
import { annotationOf } from '../manifest/object.js';

// nelm and werf store Helm releases too. Their annotations say that an object of the manifest is not always applied.

function optionsOf(declared: JsonObject, key: string): string[] | undefined {
  return annotationOf(declared, `werf.io/${key}`)
    ?.split(',')
    .map((option) => option.trim());
}

/** The annotation by which the object may be meant to be absent, if it has one. */
export function nelmMayLeaveAbsent(declared: JsonObject): string | undefined {
  const stages = optionsOf(declared, 'deploy-on');
  const isAlwaysDeployed = ['install', 'upgrade', 'rollback'].every(
    (action) => stages?.some((stage) => stage.endsWith(`-${action}`) || stage === action) ?? true,
  );
  if (!isAlwaysDeployed) return 'werf.io/deploy-on';
  if (optionsOf(declared, 'delete-policy')?.some((policy) => policy === 'succeeded' || policy === 'failed'))
    return 'werf.io/delete-policy';
  return optionsOf(declared, 'resource-policy')?.includes('skip-create') ? 'werf.io/resource-policy' : undefined;
}

/** True if upgrades leave the live object as it is, so that the manifest does not say what it should hold. */
export function nelmSkipsUpdates(declared: JsonObject): boolean {
  return optionsOf(declared, 'resource-policy')?.includes('skip-update') ?? false;
}
