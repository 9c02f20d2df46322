import { expect, it } from 'vitest';
import { desiredOf } from '../../../src/manage/crossplane/desired.js';
import { applyFlags } from '../../../src/manage/lifecycle/actions.js';
import type { Inputs } from '../../../src/manage/lifecycle/managed-api.js';

const inputs: Inputs = {
  read: async () => ({ metadata: { name: 'default' }, spec: { credentials: { source: 'InjectedIdentity' } } }),
  setStatus: async () => {},
  chart: async () => ({ path: '', name: 'app', version: '1.0.0', identity: 'app@1.0.0' }),
  noCrossNamespaceRefs: false,
  trust: { trusted: true },
  helmMajor: 4,
  now: () => 0,
};

it.each([
  [undefined, true],
  [true, true],
  [false, false],
])(
  'with ssaForceConflicts %s, installs, upgrades and rollbacks force conflicts: %s',
  async (ssaForceConflicts, forced) => {
    const release = {
      apiVersion: 'helm.m.crossplane.io/v1beta1',
      kind: 'Release',
      metadata: { name: 'app', namespace: 'team' },
      spec: { forProvider: { chart: { repository: 'https://example.test', name: 'app' }, ssaForceConflicts } },
    };
    const { install, upgrade, rollback, warnings } = await desiredOf(JSON.parse(JSON.stringify(release)), inputs);
    for (const action of [install, upgrade, rollback])
      expect(applyFlags(action, 4, true)).toEqual(['--server-side=true', ...(forced ? ['--force-conflicts'] : [])]);
    expect(warnings).toEqual([]);
  },
);
