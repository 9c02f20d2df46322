import type { Health, HealthCheck } from '../../helm/health.js';
import { type JsonObject, numberAt } from '../../manifest/json.js';
import { groupOf, refOf } from '../../manifest/object.js';
import { type Problem, thrownBy } from '../../policy/validate.js';
import { messageOf } from '../../util/errors.js';
import { objectExpression } from './cel.js';
import type { HelmReleaseSpec } from './helm-release-schema.js';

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
