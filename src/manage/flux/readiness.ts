import { messageOf } from '../../common/errors.js';
import { dig, type JsonObject, numberAt } from '../../common/json.js';
import { generationOf, groupOf, refOf } from '../../common/object.js';
import type { Health, HealthCheck } from '../../helm/health-check-wait.js';
import { isConditionTrue } from '../../kube/conditions.js';
import { type Problem, thrownBy } from '../../policy/validate.js';
import { HELM_RELEASES } from '../../release/owners/flux.js';
import { Blocked, type Inputs, notTrusted, Stalled } from '../lifecycle/managed-api.js';
import { problemIf } from '../lifecycle/validation.js';
import { objectExpression, type Predicate, readyExpression } from './cel.js';
import type { HelmReleaseSpec } from './helm-release-schema.js';

/** The expressions are evaluated in this order, and the first that is true decides. */
const STATES = ['inProgress', 'failed', 'current'] as const;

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
      throw new Stalled(
        'AccessDenied',
        `${label} is in another namespace, where --no-cross-namespace-refs forbids a readyExpr. Remove the expression.`,
      );
    if (!inputs.trust.trusted && namespace !== home && readyExpr)
      throw notTrusted(
        `${label} is in another namespace, whose values a readyExpr could read. ${inputs.trust.advice} to allow it.`,
      );
    const whyNotReady = async (follow: boolean): Promise<string | undefined> => {
      const dependency = await inputs.read(HELM_RELEASES, { namespace, name }, { follow });
      if (!dependency) return 'does not exist. Create it, or take it out of spec.dependsOn.';
      if (readyExpr) return whyUnmet(readyExpr, label, { dep: dependency, self });
      const upToDate = dig(dependency, 'metadata', 'generation') === dig(dependency, 'status', 'observedGeneration');
      return upToDate && isConditionTrue(dependency, 'Ready') ? undefined : 'is not ready.';
    };
    // Only a dependency that is not ready is watched, or each of its upgrades would make its dependents unready.
    const why = (await whyNotReady(false)) && (await whyNotReady(true));
    if (why) throw new Blocked('DependencyNotReady', `${label} ${why}`);
  }
}

/** The expression replaces both built-in checks. One that fails may only lack a field that is still to come. */
function whyUnmet(expression: string, label: string, variables: JsonObject): string | undefined {
  let isReady: Predicate;
  try {
    isReady = readyExpression(expression);
  } catch (error) {
    throw new Stalled('InvalidCELExpression', `${label} has an invalid readyExpr. ${messageOf(error)}`);
  }
  try {
    return isReady(variables) ? undefined : 'is not ready according to its readyExpr.';
  } catch (error) {
    return `cannot be judged by its readyExpr yet. ${messageOf(error)}`;
  }
}

type Entries = NonNullable<HelmReleaseSpec['healthCheckExprs']>;

/** The version plays no part, and an entry without a kind is for the whole group. */
const keyOf = ({ apiVersion, kind = '' }: { apiVersion: string; kind?: string }): string =>
  `${kind}.${groupOf(apiVersion)}`;

/** Lists the entries of `healthCheckExprs` that are repeated, and the expressions that do not compile. */
export function healthCheckProblems(entries: Entries = []): Problem[] {
  return entries.flatMap((entry, i) => {
    const path = ['spec', 'healthCheckExprs', i];
    const first = entries.findIndex((other) => keyOf(other) === keyOf(entry));
    const given = STATES.filter((state) => entry[state] || state === 'current');
    return [
      ...problemIf(first < i, path, `is for the same group and kind as entry ${first}. Remove one.`),
      ...given.flatMap((state) => thrownBy(() => objectExpression(entry[state] ?? ''), [...path, state])),
    ];
  });
}

/** Compiles `healthCheckExprs`, which must have no problems, into one check. */
export function healthCheckOf(entries: Entries = []): HealthCheck | undefined {
  if (entries.length === 0) return undefined;
  const checks = new Map(entries.map((entry) => [keyOf(entry), checkOf(entry)]));
  return (object) => {
    const { apiVersion, kind } = refOf(object);
    return (checks.get(keyOf({ apiVersion, kind })) ?? checks.get(keyOf({ apiVersion })))?.(object);
  };
}

function checkOf(entry: Entries[number]): (object: JsonObject) => Health {
  const tests = STATES.flatMap((state) => (entry[state] ? [{ state, holds: objectExpression(entry[state]) }] : []));
  return (object) => {
    const generation = generationOf(object);
    const observed = numberAt(object, 'status', 'observedGeneration');
    if (generation !== undefined && observed !== undefined && observed !== generation)
      return { state: 'inProgress', why: `Its controller has not yet seen generation ${generation}.` };
    for (const { state, holds } of tests) {
      try {
        if (holds(object)) return { state, why: `The "${state}" expression of healthCheckExprs is true.` };
      } catch (error) {
        // A status that is still to come is the usual cause, so the wait goes on.
        return { state: 'inProgress', why: `"${state}" of healthCheckExprs has no answer. ${messageOf(error)}` };
      }
    }
    return { state: 'inProgress', why: 'The "current" expression of healthCheckExprs is false.' };
  };
}
