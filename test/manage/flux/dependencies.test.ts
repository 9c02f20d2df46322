import { expect, it } from 'vitest';
import type { JsonObject } from '../../../src/common/json.js';
import { checkDependencies } from '../../../src/manage/flux/readiness.js';
import { Blocked, type Inputs } from '../../../src/manage/lifecycle/managed-api.js';

const release = (observedGeneration: number, status: string): JsonObject => ({
  metadata: { generation: 2 },
  status: { observedGeneration, conditions: [{ type: 'Ready', status, reason: 'Any', lastTransitionTime: '' }] },
});
const RELEASES: Record<string, JsonObject> = {
  'home/ready': release(2, 'True'),
  'home/stale': release(1, 'True'),
  'home/busy': release(2, 'Unknown'),
  'away/base': release(2, 'True'),
};
type Dependency = { name: string; namespace?: string; readyExpr?: string };

async function outcome(dependsOn: Dependency[], noCrossNamespaceRefs = false) {
  const followed: string[] = [];
  const read: Inputs['read'] = async (_kind, { namespace, name }, options) => {
    if (options?.follow !== false) followed.push(name);
    return RELEASES[`${namespace}/${name}`];
  };
  const self = { metadata: { name: 'app', namespace: 'home' } };
  const result = await checkDependencies(
    self,
    { dependsOn },
    { read, noCrossNamespaceRefs, trust: { trusted: true } },
  ).then(
    () => 'met',
    (error) => (error instanceof Blocked ? `${error.stalled ? 'stalled' : 'waits'}: ${error.reason}` : error),
  );
  return { result, followed };
}

const WAITS = 'waits: DependencyNotReady';

it.each<[Dependency, string]>([
  [{ name: 'ready' }, 'met'],
  [{ name: 'ready', namespace: '' }, 'met'],
  [{ name: 'base', namespace: 'away' }, 'met'],
  [{ name: 'base' }, WAITS],
  [{ name: 'stale' }, WAITS],
  [{ name: 'busy' }, WAITS],
  [{ name: 'stale', readyExpr: '' }, WAITS],
  [{ name: 'stale', readyExpr: 'true' }, 'met'],
  [{ name: 'busy', readyExpr: "self.metadata.name == 'app'" }, 'met'],
  [{ name: 'ready', readyExpr: 'false' }, WAITS],
  [{ name: 'ready', readyExpr: "dep.status.history[0].chartVersion == '1'" }, WAITS],
  [{ name: 'stale', readyExpr: 'dep.' }, 'stalled: InvalidCELExpression'],
  [{ name: 'absent', readyExpr: 'dep.' }, WAITS],
])('the dependency %j is %s', async (dependency, expected) => {
  expect((await outcome([dependency])).result).toBe(expected);
});

it('lets a tenant wait for another namespace, but not look into it', async () => {
  const base = { name: 'base', namespace: 'away' };
  expect((await outcome([base], true)).result).toBe('met');
  expect((await outcome([{ ...base, readyExpr: 'true' }], true)).result).toBe('stalled: AccessDenied');
});

it('follows only the dependency that it waits for', async () => {
  expect((await outcome([{ name: 'ready' }, { name: 'busy' }, { name: 'stale' }])).followed).toEqual(['busy']);
});
