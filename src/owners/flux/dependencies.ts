import { isConditionTrue } from '../../kube/conditions.js';
import { Blocked, type Inputs } from '../../lifecycle/managed-api.js';
import { dig, type JsonObject } from '../../manifest/json.js';
import { refOf } from '../../manifest/object.js';
import { messageOf } from '../../util/errors.js';
import type { HelmReleaseSpec } from './helm-release-schema.js';
import { HELM_RELEASES } from './owners.js';
import { evaluateReady } from './ready-expression.js';

/** Throws unless every HelmRelease that this one depends on is ready. */
export async function checkDependencies(
  self: JsonObject,
  { dependsOn = [] }: HelmReleaseSpec,
  inputs: Inputs,
): Promise<void> {
  const home = refOf(self).namespace;
  for (const { name, namespace = home, readyExpr } of dependsOn) {
    const label = `The dependency ${namespace}/${name}`;
    if (inputs.noCrossNamespaceRefs && namespace !== home)
      throw new Blocked(
        'AccessDenied',
        `${label} is in another namespace, which --no-cross-namespace-refs forbids.`,
        true,
      );
    const dependency = await inputs.read(HELM_RELEASES, { namespace, name });
    if (!dependency)
      throw new Blocked('DependencyNotReady', `${label} does not exist. Create it, or take it out of spec.dependsOn.`);
    const upToDate = dig(dependency, 'metadata', 'generation') === dig(dependency, 'status', 'observedGeneration');
    try {
      if (upToDate && (readyExpr ? evaluateReady(readyExpr, dependency, self) : isConditionTrue(dependency, 'Ready')))
        continue;
    } catch (error) {
      const message = `${label} cannot be judged by its readyExpr: ${messageOf(error)}`;
      throw new Blocked('InvalidCELExpression', message, true);
    }
    throw new Blocked('DependencyNotReady', `${label} is not ready.`);
  }
}
