import { messageOf } from '../../common/errors.js';
import { dig, type JsonObject, numberAt } from '../../common/json.js';
import { groupOf, refOf } from '../../common/object.js';
import type { Health, HealthCheck } from '../../helm/judged-wait.js';
import { isConditionTrue } from '../../kube/conditions.js';
import { type Problem, thrownBy } from '../../policy/validate.js';
import { HELM_RELEASES } from '../../release/owners/flux.js';
import { Blocked, type Inputs, notTrusted } from '../lifecycle/managed-api.js';
import { objectExpression, type Predicate, readyExpression } from './cel.js';
import type { HelmReleaseSpec } from './helm-release-schema.js';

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

type Entries = NonNullable<HelmReleaseSpec['healthCheckExprs']>;

/** In the order of evaluation. The first that holds decides. */
const STATES = ['inProgress', 'failed', 'current'] as const;

/** The version plays no part, and an entry without a kind is for the whole group. */
const keyOf = ({ apiVersion, kind = '' }: { apiVersion: string; kind?: string }): string =>
  `${kind}.${groupOf(apiVersion)}`;

export function healthCheckProblems(entries: Entries = []): Problem[] {
  return entries.flatMap((entry, i) => {
    const path = ['spec', 'healthCheckExprs', i];
    const first = entries.findIndex((other) => keyOf(other) === keyOf(entry));
    const repeated =
      first < i ? [{ path, message: `is for the same group and kind as entry ${first}. Remove one.` }] : [];
    const given = STATES.filter((state) => entry[state] || state === 'current');
    return [
      ...repeated,
      ...given.flatMap((state) => thrownBy(() => objectExpression(entry[state] ?? ''), [...path, state])),
    ];
  });
}

/** For entries that have no problems. */
export function healthCheckOf(entries: Entries = []): HealthCheck | undefined {
  if (entries.length === 0) return undefined;
  const judges = new Map(entries.map((entry) => [keyOf(entry), judgeOf(entry)]));
  return (object) => {
    const { apiVersion, kind } = refOf(object);
    return (judges.get(keyOf({ apiVersion, kind })) ?? judges.get(keyOf({ apiVersion })))?.(object);
  };
}

function judgeOf(entry: Entries[number]): (object: JsonObject) => Health {
  const tests = STATES.flatMap((state) => (entry[state] ? [{ state, holds: objectExpression(entry[state]) }] : []));
  return (object) => {
    const generation = numberAt(object, 'metadata', 'generation');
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
