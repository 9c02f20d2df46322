import { isConditionTrue } from '../../kube/conditions.js';
import { Blocked, type Inputs, notTrusted } from '../../lifecycle/managed-api.js';
import { dig, type JsonObject } from '../../manifest/json.js';
import { refOf } from '../../manifest/object.js';
import { messageOf } from '../../util/errors.js';
import { type Predicate, readyExpression } from './cel.js';
import type { HelmReleaseSpec } from './helm-release-schema.js';
import { HELM_RELEASES } from './owners.js';

/** Throws unless every HelmRelease that this one depends on is ready. The first that is not gives the reason. */
export async function checkDependencies(
  self: JsonObject,
  { dependsOn = [] }: Pick<HelmReleaseSpec, 'dependsOn'>,
  inputs: Pick<Inputs, 'read' | 'noCrossNamespaceRefs' | 'trust'>,
): Promise<void> {
  const home = refOf(self).namespace;
  for (const { name, namespace: given, readyExpr } of dependsOn) {
    const namespace = given || home;
    const label = `The dependency ${namespace}/${name}`;
    // Waiting for another tenant gives nothing away, but an expression could spell out that tenant's values.
    if (inputs.noCrossNamespaceRefs && namespace !== home && readyExpr)
      throw new Blocked(
        'AccessDenied',
        `${label} is in another namespace, where --no-cross-namespace-refs forbids a readyExpr. Remove the expression.`,
        true,
      );
    if (!inputs.trust.trusted && namespace !== home && readyExpr)
      throw notTrusted(
        `${label} is in another namespace, whose values a readyExpr could read. ${inputs.trust.advice} to allow it.`,
      );
    const obstacle = async (follow: boolean): Promise<string | undefined> => {
      const dependency = await inputs.read(HELM_RELEASES, { namespace, name }, { follow });
      if (!dependency) return 'does not exist. Create it, or take it out of spec.dependsOn.';
      if (readyExpr) return unmet(compiled(readyExpr, label), { dep: dependency, self });
      const upToDate = dig(dependency, 'metadata', 'generation') === dig(dependency, 'status', 'observedGeneration');
      return upToDate && isConditionTrue(dependency, 'Ready') ? undefined : 'is not ready.';
    };
    // Only one that is waited for is followed, or each upgrade of a dependency would make its dependents unready.
    const why = (await obstacle(false)) && (await obstacle(true));
    if (why) throw new Blocked('DependencyNotReady', `${label} ${why}`);
  }
}

function compiled(expression: string, label: string): Predicate {
  try {
    return readyExpression(expression);
  } catch (error) {
    throw new Blocked('InvalidCELExpression', `${label} has an invalid readyExpr. ${messageOf(error)}`, true);
  }
}

/** The expression replaces both built-in checks. One that fails may only lack a field that is still to come. */
function unmet(isReady: Predicate, variables: JsonObject): string | undefined {
  try {
    return isReady(variables) ? undefined : 'is not ready according to its readyExpr.';
  } catch (error) {
    return `cannot be judged by its readyExpr yet. ${messageOf(error)}`;
  }
}
