import { expect, it } from 'vitest';
import type { RevisionRef } from '../../../src/helm/revision-ref.js';
import { actionsOf } from '../../../src/manage/flux/action-options.js';
import { type Remediations, remediationsOf } from '../../../src/manage/lifecycle/decide.js';
import type { Observed } from '../../../src/manage/lifecycle/observe.js';
import type { RecordedRevision } from '../../../src/manage/lifecycle/status.js';

const place = { namespace: 'team', name: 'app' };
const ref = (revision: number): RevisionRef => ({
  ...place,
  driver: 'secret',
  revision,
  status: 'failed',
  resourceVersion: '',
  createdAt: 0,
  storedBy: 'Helm',
});

/** Revision 4 has failed, and revision 1 is pruned. */
function failed(madeBy: 'install' | 'upgrade' | 'another'): Observed {
  const chart = { chartName: 'app', chartVersion: '1.0.0', valuesDigest: '', manifestDigest: '' };
  const times = { firstDeployedAt: 1, lastDeployedAt: madeBy === 'install' ? 1 : 2 };
  return {
    stored: { ...place, head: ref(4), revisions: [ref(2), ref(3), ref(4)] },
    head: { ...chart, ...times, revision: 4, status: 'failed', description: '', tests: [] },
    targetNamespace: 'team',
    serverSideApply: true,
    madeByKeelson: madeBy !== 'another',
    settledAt: 0,
    lastGood: ref(3),
    secrets: () => [],
  };
}

const made = (revision: number, status: string, testsFailed = false): RecordedRevision => ({
  revision,
  status,
  testsFailed,
  chartName: 'app',
  installed: false,
});

it.each<[string, Observed, 'install' | 'upgrade', RecordedRevision[] | undefined, Remediations]>([
  ['a failed install may be uninstalled', failed('install'), 'install', [], { mayUninstall: true }],
  ['an upgrade that was counted as an install may not', failed('upgrade'), 'install', [], { mayUninstall: false }],
  [
    'a failed take-over has no remediation',
    failed('upgrade'),
    'upgrade',
    [made(4, 'deployed'), made(3, 'failed')],
    { mayUninstall: false },
  ],
  [
    'nor has one whose tests never passed',
    failed('upgrade'),
    'upgrade',
    [made(3, 'superseded', true)],
    { mayUninstall: false },
  ],
  [
    "another's revision is not uninstalled",
    failed('another'),
    'upgrade',
    [made(3, 'deployed')],
    { rollBackTo: 3, mayUninstall: false },
  ],
  [
    'a revision whose tests failed is passed over',
    failed('upgrade'),
    'upgrade',
    [made(3, 'superseded', true), made(2, 'superseded')],
    { rollBackTo: 2, mayUninstall: true },
  ],
  ['a pruned revision is no target', failed('upgrade'), 'upgrade', [made(1, 'superseded')], { mayUninstall: true }],
  [
    'without a history any good revision is',
    failed('upgrade'),
    'upgrade',
    undefined,
    { rollBackTo: 3, mayUninstall: false },
  ],
])('%s', (_name, observed, lastAction, history, expected) => {
  const progress = { installFailures: 1, upgradeFailures: 1, lastAction };
  expect(remediationsOf(observed, history, actionsOf({ interval: '1m' }), progress)).toEqual(expected);
});
