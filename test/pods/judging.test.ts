import { describe, expect, it } from 'vitest';
import type { Json, JsonObject } from '../../src/common/json.js';
import { configUsesOf } from '../../src/drift/config-uses.js';
import type { WorkloadStatus } from '../../src/drift/health/workload.js';
import { isPersonsTool } from '../../src/drift/managers.js';
import {
  healsInEffect,
  judgeBehindFailure,
  judgeStale,
  judgeStuck,
  lastingChanges,
} from '../../src/pods/after-heal.js';
import { judgeDebugging, judgeEdits, judgeReplicaSet } from '../../src/pods/edits.js';
import { afterEviction, beforeEviction } from '../../src/pods/eviction-steps.js';
import { factsOf, type PodFacts } from '../../src/pods/facts.js';
import type { Change } from '../../src/release/state/journal-format.js';

const at = (second: number) => new Date(second * 1000).toISOString();
const WEB = { name: 'web', image: 'example.test/web:1', resources: { limits: { cpu: 0.5 } } };
const workload = (pod: JsonObject = { containers: [WEB] }, spec: JsonObject = {}, kind = 'Deployment'): JsonObject => ({
  kind,
  metadata: { name: 'app', namespace: 'shop' },
  spec: {
    selector: { matchLabels: { app: 'app' } },
    template: { metadata: { labels: { app: 'app' } }, spec: pod },
    ...spec,
  },
});
const rules = {
  declared: workload(),
  inForce: [workload()],
  isPerson: (manager: string) => isPersonsTool(manager),
  isIgnored: () => false,
};
const wrote = (manager: string, fieldsV1: JsonObject, subresource?: string) => ({
  manager,
  fieldsV1,
  subresource,
  time: at(50),
});
const inWeb = (fields: JsonObject) => ({ 'f:spec': { 'f:containers': { 'k:{"name":"web"}': fields } } });
const [IMAGE, CPU] = [inWeb({ 'f:image': {} }), inWeb({ 'f:resources': { 'f:limits': { 'f:cpu': {} } } })];
const LABELS = { app: 'app', 'pod-template-hash': '5d8f7c9b46' };

function pod(web: JsonObject = {}, writers: JsonObject[] = [], metadata: JsonObject = {}): JsonObject {
  const owner = { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'app-5d8f7c9b46', controller: true };
  const managedFields = [
    wrote('kube-controller-manager', { 'f:metadata': { 'f:generateName': {} }, ...IMAGE }),
    ...writers,
  ];
  const names = { name: 'app-5d8f7c9b46-x', generateName: 'app-5d8f7c9b46-', namespace: 'shop' };
  const injected = { name: 'proxy', image: 'mesh.test/proxy', securityContext: { privileged: true } };
  return {
    metadata: {
      ...names,
      creationTimestamp: at(10),
      labels: LABELS,
      ownerReferences: [owner],
      managedFields,
      ...metadata,
    },
    spec: { containers: [injected, { ...WEB, ...web }] },
  };
}

describe('an edit of a pod', () => {
  const cpu = (value: string) => ({ resources: { limits: { cpu: value } } });
  it.each([
    ['a webhook', pod({ image: 'mirror.test/web:1' }), undefined],
    ['an autoscaler', pod(cpu('2'), [wrote('vpa-updater', CPU, 'resize')]), undefined],
    ['an image that was set back', pod({}, [wrote('kubectl-set', IMAGE)]), undefined],
    ['a size that was set back', pod(cpu('500m'), [wrote('kubectl-patch', CPU, 'resize')]), undefined],
    [
      'an annotation',
      pod({}, [wrote('kubectl-annotate', { 'f:metadata': { 'f:annotations': { 'f:a': {} } } })]),
      undefined,
    ],
    ['a resize', pod(cpu('2'), [wrote('kubectl-patch', CPU, 'resize')]), /limits\.cpu$/],
    ['an image', pod({ image: 'example.test/web:2' }, [wrote('kubectl-set', IMAGE)]), /web.*image$/],
  ])('by %s', (_, live, reason) => {
    const verdict = judgeEdits(live, false, rules);
    expect(verdict?.reason).toEqual(reason && expect.stringMatching(reason));
    expect(verdict?.risk).toBeUndefined();
  });

  it('is a risk if the image is from another registry', () => {
    const live = pod({ image: 'evil.test/web:1' }, [wrote('kubectl-set', IMAGE)]);
    expect(judgeEdits(live, false, rules)).toMatchObject({ by: 'kubectl-set', risk: { level: 'high' } });
  });

  it.each([
    ['lost its label', { 'pod-template-hash': '5d8f7c9b46' }, 'edited'],
    ['lost its hash', { app: 'app' }, 'edited'],
    ['only lost its controller', LABELS, undefined],
  ])('of an orphan that has %s', (_, labels, finding) => {
    const live = pod({}, [], { labels, ownerReferences: [] });
    expect(factsOf(live)).toMatchObject({ workload: 'Deployment.apps/shop/app', marks: { isOrphan: true } });
    expect(judgeEdits(live, true, rules)?.finding).toBe(finding);
  });

  it.each([
    ['a Job', { ownerReferences: [{ apiVersion: 'batch/v1', kind: 'Job', name: 'app', controller: true }] }],
    ['a deleted Job', { ownerReferences: [], labels: { 'job-name': 'app-5d8f7c9b46' } }],
    [
      'a copy made by hand',
      { ownerReferences: [], managedFields: [wrote('kubectl-create', { 'f:metadata': { 'f:generateName': {} } })] },
    ],
  ])('is not looked for in the pod of %s', (_, metadata) => {
    expect(factsOf(pod({}, [], metadata))).toBeUndefined();
  });

  it('is inherited from a ReplicaSet only by the pods that have it', () => {
    const replicaSet = {
      metadata: {
        name: 'app-5d8f7c9b46',
        managedFields: [wrote('kubectl-set', { 'f:spec': { 'f:template': IMAGE } })],
      },
      spec: { template: { spec: { containers: [{ ...WEB, image: 'example.test/web:2' }] } } },
    };
    const judge = (image: string) => judgeReplicaSet(pod({ image }), replicaSet, rules);
    expect(judge('example.test/web:2')).toMatchObject({ finding: 'edited', obstacle: expect.stringMatching(/again/) });
    expect([judge('example.test/web:1'), judge('mirror.test/web:1')]).toEqual([undefined, undefined]);
  });
});

it.each([
  ['a privileged one', { privileged: true }, { running: {} }, ['debugged', 'high']],
  ['a plain one', {}, { running: {} }, ['debugged', undefined]],
  ['one that has ended', { privileged: true }, { terminated: {} }, [undefined, undefined]],
])('judges a debug container: %s', (_, securityContext, state, expected) => {
  const spec = { containers: [WEB], ephemeralContainers: [{ name: 'sh', image: 'example.test/sh', securityContext }] };
  const verdict = judgeDebugging(
    { ...pod(), spec, status: { ephemeralContainerStatuses: [{ name: 'sh', state }] } },
    rules,
  );
  expect([verdict?.finding, verdict?.risk?.level]).toEqual(expected);
});

const facts = (more: Partial<PodFacts> = {}): PodFacts => ({
  name: 'p',
  uid: 'p',
  workload: '',
  template: 'new',
  ready: true,
  createdAt: 0,
  ...more,
});
const status = (more: Partial<WorkloadStatus> = {}): WorkloadStatus => ({
  ...{
    generation: 1,
    observed: true,
    complete: true,
    wanted: 2,
    updated: 2,
    available: 2,
    unready: 0,
    template: 'new',
  },
  ...more,
});
const BROKEN = { ready: false, failure: { reason: 'it crashes', since: 0 } };
const CONFIG = { apiVersion: 'v1', kind: 'ConfigMap', namespace: 'shop', name: 'app' };

describe('a stale pod', () => {
  const hotfix = { path: '/data/a', field: 'data.a', type: 'changed', actual: 'moon', at: at(10) } as const;
  const healed = (now = 'world') => lastingChanges(CONFIG, { data: { a: now } }, [hotfix], 20_000);
  const env = (key: string) => ({ env: [{ valueFrom: { configMapKeyRef: { name: 'app', key } } }] });
  const mount = (subPath?: string) => ({ volumeMounts: [{ name: 'v', subPath }] });
  const judge = (web: JsonObject, second: number, changes = healed()) => {
    const volumes = [{ name: 'v', projected: { sources: [{ configMap: { name: 'app' } }] } }];
    const uses = configUsesOf(workload({ volumes, containers: [{ ...WEB, ...web }] }));
    return judgeStale(facts({ starts: { web: second * 1000 } }), uses, changes) !== undefined;
  };

  it.each([
    ['the key', env('a'), true],
    ['another key', env('b'), false],
    ['every key', { envFrom: [{ configMapRef: { name: 'app' } }] }, true],
    ['a Secret of that name', { envFrom: [{ secretRef: { name: 'app' } }] }, false],
    ['the volume', mount(), true],
    ['another file of the volume', mount('b'), false],
    ['nothing', {}, false],
  ])('reads %s', (_, web, isStale) => expect(judge(web, 15)).toBe(isStale));

  it('has started after the change and before its heal', () => {
    expect([9, 10, 11, 19, 20, 21].filter((second) => judge(env('a'), second))).toEqual([11, 19]);
  });

  it('is none once the release has adopted the value', () => expect(judge(env('a'), 15, healed('moon'))).toBe(false));

  it('goes by a heal that was undone only once that is healed again', () => {
    const entry = {
      at: '',
      revision: 1,
      object: CONFIG,
      action: 'update' as const,
      confirmed: true,
      changes: [],
      overwritten: [],
    };
    const undone = { ...entry, id: 1, undoneAt: at(1) };
    expect(healsInEffect([undone, { ...entry, id: 2, confirmed: false }, { ...entry, id: 3, wiped: true }])).toEqual(
      [],
    );
    expect(healsInEffect([undone, { ...entry, id: 2 }])).toHaveLength(2);
  });
});

it.each([
  ['a broken pod', {}, { template: 'old', ...BROKEN }, true],
  ['a healthy pod, which the rollout replaces', {}, { template: 'old' }, false],
  ["a broken pod of the release's template", {}, BROKEN, false],
  ['a broken pod under Parallel', { podManagementPolicy: 'Parallel' }, { template: 'old', ...BROKEN }, false],
  ['a pod under OnDelete', { updateStrategy: { type: 'OnDelete' } }, { template: 'old' }, true],
  [
    'one that is older than the change',
    { updateStrategy: { type: 'OnDelete' } },
    { template: 'old', createdAt: 5 },
    false,
  ],
])('judges whether a StatefulSet leaves %s stuck', (_, spec, more, isStuck) => {
  const declared = workload(undefined, spec, 'StatefulSet');
  const change = { ref: CONFIG, object: '', field: 'image', madeAt: 10, healedAt: 20 };
  const verdict = judgeStuck(
    facts({ createdAt: 15, ...more }),
    { declared, status: status(), deployedAt: 0, now: 30 },
    [change],
  );
  expect(verdict !== undefined).toBe(isStuck);
});

describe('a pod behind a stalled rollout', () => {
  const web = '/spec/template/spec/containers';
  const healed = (path: string, actual: Json, type: Change['type'] = 'added') =>
    lastingChanges(
      { ...CONFIG, kind: 'Deployment' },
      workload(),
      [{ path, field: path, type, actual, at: at(10) }],
      20_000,
    );
  const judge = (
    own: Partial<PodFacts>,
    others: Partial<PodFacts>[],
    changes = healed(`${web}/0/image`, 'x'),
    replicaSet?: JsonObject,
  ) => {
    const pod = facts({ template: 'old', createdAt: 15_000, ...own });
    const known = {
      declared: workload(),
      status: status({ template: undefined, revision: '3' }),
      deployedAt: 0,
      now: 30_000,
    };
    return judgeBehindFailure(pod, [pod, ...others.map((one) => facts(one))], known, changes, replicaSet);
  };

  it.each([
    ['was made with the change', {}, [BROKEN], true],
    [
      'was made again later by its ReplicaSet',
      { createdAt: 25_000 },
      [BROKEN, { template: 'old', createdAt: 15_000 }],
      true,
    ],
    ['is being replaced', {}, [{ ready: false }], false],
    ['is older than the change', { createdAt: 5000 }, [BROKEN], false],
    ['has an older sibling', {}, [BROKEN, { template: 'old', createdAt: 5000 }], false],
    ['came after the heal', { createdAt: 21_000 }, [BROKEN], false],
  ])('%s', (_, own, others, isStuck) => expect(judge(own, others) !== undefined).toBe(isStuck));

  it.each([
    ['has the change', 'x', '2', true],
    ['has another value', 'y', '2', false],
    ['is the present one', 'x', '3', false],
  ])('has a ReplicaSet that %s', (_, image, revision, isStuck) => {
    const metadata = { annotations: { 'deployment.kubernetes.io/revision': revision } };
    const replicaSet = { ...workload({ containers: [{ ...WEB, image }] }), metadata };
    expect(judge({ createdAt: 20_000 }, [BROKEN], undefined, replicaSet) !== undefined).toBe(isStuck);
  });

  it.each([
    [`${web}/0/securityContext`, { privileged: true }, 'added', /privileged/],
    [`${web}/1`, { name: 'more', securityContext: { privileged: true } }, 'added', /privileged/],
    [`${web}/0/image`, 'other.test/web:1', 'changed', /another registry/],
    [`${web}/0/image`, 'example.test/web:2', 'changed', /^$/],
  ] as const)('has the risk of its change to %s', (path, actual, type, reason) => {
    expect(judge({}, [BROKEN], healed(path, actual, type))?.risk?.reason ?? '').toMatch(reason);
  });
});

it('takes a value of any revision in force for no edit', () => {
  const edited = pod({}, [wrote('kubectl-set', IMAGE)]);
  const failed = workload({ containers: [{ ...WEB, image: 'example.test/web:2' }] });
  expect(judgeEdits(edited, false, { ...rules, declared: failed, inForce: [failed] })).toBeDefined();
  expect(judgeEdits(edited, false, { ...rules, declared: failed, inForce: [workload(), failed] })).toBeUndefined();
});

describe('an eviction', () => {
  const snapshot = (pods: PodFacts[], more = {}) => ({ status: status(more), isIdle: false, pods, now: 1 });
  const other = (more = {}) => facts({ name: 'q', uid: 'q', ...more });

  it.each([
    ['a whole workload', {}, [other()], {}, 'go'],
    ['a failing pod beside it', {}, [other(BROKEN)], {}, 'stop'],
    ['a starting pod beside it', {}, [other({ ready: false })], {}, 'wait'],
    ['a missing pod', {}, [], {}, 'wait'],
    ['a rollout', {}, [other()], { complete: false }, 'wait'],
    ['an outdated status', BROKEN, [other()], { observed: false }, 'wait'],
    ['a pod that serves nothing', BROKEN, [other(BROKEN)], { complete: false }, 'go'],
  ])('meets %s', (_, own, others, more, next) => {
    const target = { pod: facts(own), isStuck: false, isReplaced: true };
    expect(beforeEviction(target, snapshot([target.pod, ...others], more)).next).toBe(next);
  });

  it.each([
    ['no replacement', [], 'wait'],
    ['one that starts', [facts({ uid: 'r', ready: false })], 'wait'],
    ['one that fails', [facts({ uid: 'r', ...BROKEN })], 'stop'],
    ['one that is ready', [facts({ uid: 'r' })], 'go'],
  ])('is followed by %s', (_, added, next) => {
    expect(afterEviction(new Set(['p', 'q']), snapshot([other(), ...added])).next).toBe(next);
  });
});
