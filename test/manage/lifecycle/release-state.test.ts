import { describe, expect, it } from 'vitest';
import { digestOf } from '../../../src/common/json-text.js';
import { type ReleaseState, stateOf, testResult } from '../../../src/manage/lifecycle/decide.js';
import { configDigest, type Desired, type TestOptions } from '../../../src/manage/lifecycle/desired.js';
import type { Observed } from '../../../src/manage/lifecycle/observe.js';
import type { Progress, RecordedRevision, Snapshot } from '../../../src/manage/lifecycle/status.js';

const action = { timeoutMs: 1000, wait: true };
const release = { ...action, crds: 'Skip', takeOwnership: false } as const;
const remediate = { kind: 'remediate', retries: 1, last: false } as const;
const DESIRED: Desired = {
  chart: { path: '', name: 'app', version: '1.0.0', identity: 'app@1.0.0' },
  values: { replicas: 2 },
  secrets: [],
  warnings: [],
  postRendering: { kustomizations: [], labels: {}, annotations: {} },
  maxHistory: 5,
  install: { ...release, onFailure: { ...remediate, by: 'uninstall' } },
  upgrade: { ...release, onFailure: { ...remediate, by: 'rollback' } },
  rollback: action,
  uninstall: action,
  reinstallOnNewChartName: true,
  may: { install: true, upgrade: true },
  force: false,
  intervalMs: 1000,
};
const HEAD: Snapshot = {
  revision: 2,
  status: 'deployed',
  description: '',
  chartName: 'app',
  chartVersion: '1.0.0',
  valuesDigest: digestOf(DESIRED.values),
  manifestDigest: '',
  firstDeployedAt: 1,
  lastDeployedAt: 2,
  tests: [],
};
const NO_FAILURES: Progress = { installFailures: 0, upgradeFailures: 0 };
const UPSTREAM = ['upstream'];

/** How a row differs from a release that Keelson has deployed as desired. */
interface Given {
  readonly head?: Partial<Snapshot>;
  readonly observed?: Partial<Observed>;
  readonly storedBy?: string;
  readonly desired?: Partial<Desired>;
  readonly progress?: Partial<Progress>;
  readonly history?: readonly RecordedRevision[];
}

function stateGiven({ storedBy = 'Helm', history, ...given }: Given): ReleaseState {
  const head = { ...HEAD, ...given.head };
  const place = { namespace: 'team', name: 'app' };
  const { revision, status } = head;
  const ref = { ...place, driver: 'secret', revision, status, resourceVersion: '', createdAt: 0, storedBy } as const;
  const observed: Observed = {
    stored: { ...place, head: ref, revisions: [ref] },
    head,
    targetNamespace: 'team',
    serverSideApply: false,
    owner: 'uid',
    madeByKeelson: true,
    config: configDigest(DESIRED),
    settledAt: 77,
    secrets: () => [],
    ...given.observed,
  };
  const progress = { ...NO_FAILURES, ...given.progress };
  return stateOf(observed, { ...DESIRED, ...given.desired }, progress, history, UPSTREAM);
}

const foreign = { madeByKeelson: false, owner: undefined, config: undefined };
const upgradeFailed = { upgradeFailures: 1, lastAction: 'upgrade' } as const;
const installFailed = { installFailures: 1, lastAction: 'install' } as const;
const test = { timeoutMs: 1000, filters: [] };
const tested = (phase: string): Partial<Snapshot> => ({
  tests: [{ name: 'ping', phase, startedAt: 0, completedAt: 0 }],
});
const recorded: RecordedRevision = {
  revision: 2,
  status: 'deployed',
  chartName: 'app',
  installed: false,
  testsFailed: false,
};
const renamed = { chart: { ...DESIRED.chart, name: 'next', identity: 'next@1.0.0' } };
const is = (status: string): Given => ({ head: { status } });

describe('the state of a release', () => {
  it('is absent when nothing is stored', () => {
    expect(stateOf(undefined, DESIRED, NO_FAILURES, [], UPSTREAM)).toEqual({ name: 'absent' });
  });

  const states: [ReleaseState, Record<string, Given>][] = [
    [{ name: 'absent' }, { 'only its history is kept': is('uninstalled') }],
    [
      { name: 'in-sync' },
      {
        'Keelson deployed this configuration': {},
        'someone else deployed the same chart and values': { observed: foreign },
        'its tests passed': { desired: { test }, head: tested('Succeeded') },
        'its tests failed, and none are asked for': { head: tested('Failed') },
        'its tests failed, and failures are ignored': {
          desired: { test, upgrade: { ...DESIRED.upgrade, ignoreTestFailures: true } },
          head: tested('Failed'),
        },
      },
    ],
    [{ name: 'untested' }, { 'its tests have not run': { desired: { test }, head: tested('') } }],
    [
      { name: 'outdated' },
      {
        'other values are asked for': { desired: { values: {} } },
        'someone else deployed another version': { observed: foreign, head: { chartVersion: '0.9.0' } },
        'someone else deployed other values': { observed: foreign, head: { valuesDigest: 'other' } },
        'someone else deployed it, and post-rendering is asked for': {
          observed: foreign,
          desired: { postRendering: { ...DESIRED.postRendering, labels: { team: 'a' } } },
        },
        'a person upgraded it over a revision of Keelson': { observed: { ...foreign, owner: 'uid' } },
        'it failed, and no failure is counted': is('failed'),
        'it failed with an earlier configuration': {
          ...is('failed'),
          progress: upgradeFailed,
          desired: { values: {} },
        },
        'a chart that the owner never asked for runs': { desired: renamed, history: [] },
        'a renamed chart is to be upgraded in place': {
          desired: { ...renamed, reinstallOnNewChartName: false },
          history: [recorded],
        },
      },
    ],
    [{ name: 'other-chart' }, { 'the owner now names another chart': { desired: renamed, history: [recorded] } }],
    [
      { name: 'failed', at: 77 },
      {
        'its upgrade failed': { ...is('failed'), progress: upgradeFailed },
        'its install failed': { ...is('failed'), progress: installFailed },
        'its tests failed': { desired: { test }, head: tested('Failed'), progress: upgradeFailed },
      },
    ],
    [
      { name: 'interrupted', during: 'release' },
      {
        'Keelson left an install pending': is('pending-install'),
        'Keelson left an upgrade pending': is('pending-upgrade'),
        'the rollback of a failure is pending': {
          ...is('pending-rollback'),
          observed: foreign,
          progress: upgradeFailed,
        },
        'the upstream controller left it pending': {
          ...is('pending-upgrade'),
          observed: foreign,
          storedBy: 'upstream',
        },
        'the upstream controller left it uninstalling': {
          ...is('uninstalling'),
          observed: { statusSetBy: 'upstream' },
        },
        'Keelson left it uninstalling': { ...is('uninstalling'), observed: { statusSetBy: 'keelson' } },
      },
    ],
    [
      { name: 'interrupted', during: 'uninstall' },
      {
        'a failed install was being uninstalled': {
          head: { status: 'uninstalling', lastDeployedAt: HEAD.firstDeployedAt },
          progress: installFailed,
        },
        'it was making way for another chart': { ...is('uninstalling'), desired: renamed, history: [recorded] },
      },
    ],
    [
      { name: 'locked' },
      {
        'someone else is upgrading it': { ...is('pending-upgrade'), observed: foreign },
        'it is being rolled back, and nothing has failed': is('pending-rollback'),
        'it is being uninstalled, and nothing has failed': is('uninstalling'),
        "a person is uninstalling the upstream controller's release": {
          ...is('uninstalling'),
          storedBy: 'upstream',
          observed: { statusSetBy: 'Helm' },
        },
        'what is being uninstalled is not the failed install': { ...is('uninstalling'), progress: installFailed },
      },
    ],
  ];
  it.each(
    states.flatMap(([state, rows]) =>
      Object.entries(rows).map(([when, given]) => [state.name, when, given, state] as const),
    ),
  )('is %s when %s', (_name, _when, given, state) => expect(stateGiven(given)).toEqual(state));
});

describe('the result of tests', () => {
  const tests = Object.entries({ good: 'Succeeded', bad: 'Failed', fresh: '' }).map(([name, phase]) => ({
    name,
    phase,
    startedAt: 0,
    completedAt: 0,
  }));
  it.each<[string, string, TestOptions['filters']]>([
    ['failed', 'any has failed', []],
    ['passed', 'only one that passed is included', [{ name: 'good' }]],
    ['untested', 'the failed one is excluded and another has not run', [{ name: 'bad', exclude: true }]],
    ['passed', 'an exclusion overrides an inclusion', [{ name: 'bad' }, { name: 'bad', exclude: true }]],
  ])('is %s when %s', (result, _when, filters) => expect(testResult({ ...HEAD, tests }, { filters })).toBe(result));
});
