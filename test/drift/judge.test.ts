import { describe, expect, it } from 'vitest';
import type { JsonObject } from '../../src/common/json.js';
import { Authorship } from '../../src/drift/authorship.js';
import type { Autoscaler } from '../../src/drift/autoscaling.js';
import { compare } from '../../src/drift/compare.js';
import { fingerprintOf, type Verdict } from '../../src/drift/finding.js';
import { type Exemption, type JudgeContext, judge } from '../../src/drift/judge.js';
import { KnownDrift } from '../../src/drift/known-drift.js';
import { FieldSet } from '../../src/drift/managed-fields.js';
import { Schema } from '../../src/drift/schema.js';
import { BUILT_IN_SHARED_FIELDS } from '../../src/policy/shared-fields.js';
import { SharedFields } from '../../src/release/inspect/exemptions.js';

const ref = (name: string) => ({ $ref: `#/components/schemas/io.k8s.api.test.${name}` });
const keyedBy = (key: string, type: string) => ({ 'x-kubernetes-patch-merge-key': key, items: ref(type) });
const struct = (plain: string, more: JsonObject = {}) => ({
  properties: { ...Object.fromEntries(plain.split(' ').map((name) => [name, {}])), ...more },
});
const MAP = { additionalProperties: {} };

/** One made-up kind, with a few fields from each of several built-in types. */
const TYPES = {
  Object: struct('rules aggregationRule', { metadata: ref('ObjectMeta'), spec: ref('Spec') }),
  ObjectMeta: struct('finalizers ownerReferences', { labels: MAP, annotations: MAP }),
  Spec: struct('replicas caBundle hostNetwork automountServiceAccountToken', {
    containers: keyedBy('name', 'Container'),
    ports: keyedBy('port', 'ServicePort'),
    probe: ref('Probe'),
    service: ref('ServiceSpec'),
    memory: ref('Quantity'),
    policy: { default: 'Always' },
    args: {},
    data: MAP,
    template: ref('Template'),
  }),
  Template: { properties: { spec: ref('PodSpec') } },
  PodSpec: struct('hostPID', { containers: keyedBy('name', 'Container') }),
  Container: struct('name image'),
  Probe: struct('exec httpGet'),
  ServicePort: struct('name port nodePort'),
  ServiceSpec: struct('clusterIP'),
  Quantity: {},
};
const SCHEMAS = Object.fromEntries(Object.entries(TYPES).map(([name, type]) => [`io.k8s.api.test.${name}`, type]));
const SHAPE = new Schema(SCHEMAS, ref('Object'), true);

const hour = (count: number): number => Date.UTC(2026, 0, 1, count);
const [RELEASED, EDITED] = [hour(2), hour(4)];

interface Case {
  readonly declared: JsonObject;
  readonly live: JsonObject;
  /** The manager that owns every differing field. */
  readonly by?: string;
  readonly at?: number;
  readonly createdAt?: number;
  /** Owners besides that one. */
  readonly managedFields?: readonly JsonObject[];
  readonly given?: Partial<JudgeContext> | ((fingerprint: string) => Partial<JudgeContext>);
}

function findingsOf({ by, at = EDITED, createdAt, managedFields = [], given = {}, ...objects }: Case) {
  const declared = { apiVersion: 'apps/v1', kind: 'Deployment', ...objects.declared };
  const differences = compare(declared, objects.live, SHAPE, () => false);
  const owned = differences.filter((one) => one.type !== 'removed' || one.at.atomicRoot);
  const fieldsV1 = FieldSet.of(owned.map((one) => one.at.ownershipKeys)).toJson();
  const writers = by ? [{ manager: by, operation: 'Update', time: new Date(at).toISOString(), fieldsV1 }] : [];
  const creationTimestamp = createdAt && new Date(createdAt).toISOString();
  const metadata = { resourceVersion: '20', creationTimestamp, managedFields: [...writers, ...managedFields] };
  const live = { ...objects.live, metadata };
  return judge(differences, {
    declared,
    live,
    authorship: new Authorship(live, { manager: 'helm', operation: 'Update' }, []),
    shared: new SharedFields(BUILT_IN_SHARED_FIELDS, declared, live, () => []),
    additions: 'manual',
    finishedAt: RELEASED,
    exemptionFor: () => undefined,
    ...(typeof given === 'function' ? given(differences.map(fingerprintOf).join()) : given),
  });
}

function nameOf(verdict: Verdict): string {
  if ('cause' in verdict) return `${verdict.kind}: ${verdict.cause}`;
  return verdict.kind === 'drift' && verdict.hold ? 'drift for a person to heal' : verdict.kind;
}

/** `server` and no difference at all are both "not listed". */
const verdictOn = (one: Case): string =>
  findingsOf(one)
    .flatMap(({ verdict }) => (verdict.kind === 'server' ? [] : nameOf(verdict)))
    .join(', ') || 'not listed';

const spec = (declared: JsonObject, live: JsonObject, by?: string, given?: Case['given']): Case => ({
  declared: { spec: declared },
  live: { spec: live },
  by,
  given,
});
const metadata = (live: JsonObject, by: string): Case => ({ declared: { metadata: {} }, live: { metadata: live }, by });
const annotated = (key: string): Case => metadata({ annotations: { [key]: 'x' } }, PERSON);
const changed = (by?: string, given?: Case['given']) => spec({ data: { a: '1' } }, { data: { a: '2' } }, by, given);
const added = (by?: string, given?: Case['given']) => spec({ data: {} }, { data: { a: '1' } }, by, given);
const scaled = (replicas: number, autoscaler?: Autoscaler) =>
  spec({ replicas: 2 }, { replicas }, PERSON, { autoscaler });
const covered = (cause: Exemption['cause'], byEditor = cause === 'paused') => ({
  exemptionFor: (): Exemption => ({
    kind: 'exempt',
    cause,
    reason: 'asked for',
    ...(byEditor && { setByEditor: true }),
  }),
});
const past = (known: Partial<JudgeContext['past']>) => ({ past: { hookRuns: [], remembered: {}, ...known } });

const [PERSON, PROGRAM] = ['kubectl-edit', 'operator'];
const [WEB, SIDECAR] = [{ name: 'web' }, { name: 'sidecar', image: 'proxy' }];
const HPA: Autoscaler = { kind: 'HorizontalPodAutoscaler', name: 'web', target: '', minReplicas: 1, allowsZero: false };
const HOOK = past({ hookRuns: [{ hook: 'migrate', from: hour(3), to: hour(5) }] });
/** The hook ends within the second of `EDITED`. The object's resource version is 20. */
const endedAt = (resourceVersion: string) =>
  past({
    hookRuns: [{ hook: 'migrate', from: hour(3), to: EDITED + 300 }],
    revision: { startedAt: RELEASED, resourceVersion },
  });
const seenBefore = (field: string, actual: string, time: number) => ({
  knownDrift: KnownDrift.listed([{ field, actual, by: PERSON, at: new Date(time).toISOString() }]),
});
const pod = (more: JsonObject = {}) => ({ template: { spec: { containers: [WEB], ...more } } });
const hostPID = (by: string, given: Case['given']) => spec(pod(), pod({ hostPID: true }), by, given);
/** The object is older than the release, which adopts it within the second of `EDITED`. */
const ADOPTED = past({ declaredAt: EDITED + 300 });
const onOlderObject = (one: Case): Case => ({ ...one, createdAt: hour(1) });
const aggregated = (by: string, live: JsonObject): Case => ({
  declared: { aggregationRule: 'a', rules: [] },
  live: { ...live, rules: [{ verbs: ['get'] }] },
  by,
});
const EDIT_IN_SIDECAR = {
  manager: PERSON,
  fieldsV1: { 'f:spec': { 'f:containers': { 'k:{"name":"sidecar"}': { 'f:image': {} } } } },
};
const INSTALLED: Case = { ...changed('helm'), at: RELEASED };

const CASES: Record<string, Record<string, Case>> = {
  drift: {
    'a declared field that a person changed': changed(PERSON),
    'a declared field that a program changed': changed(PROGRAM),
    'a declared field that was removed': spec({ data: { a: '1' } }, { data: {} }),
    'reordered containers': spec({ containers: [WEB, SIDECAR] }, { containers: [SIDECAR, WEB] }),
    "a program's item in a declared list without keys": spec({ args: ['a'] }, { args: ['a', 'b'] }, PROGRAM),
    'a field that a person added': added(PERSON),
    'an item that a person added': spec({ containers: [WEB] }, { containers: [WEB, SIDECAR] }, PERSON),
    'a default that a person overrode': spec({}, { policy: 'Never' }, PERSON),
    "a program's addition under `additions: all`": added(PROGRAM, { additions: 'all' }),
    'a removed zero that the server keeps': spec({ automountServiceAccountToken: false }, {}),
    'replicas without an autoscaler': scaled(5),
    'zero replicas under an autoscaler': scaled(0, HPA),
    'a placeholder that a person filled in': spec({ data: { a: '' } }, { data: { a: 'x' } }, PERSON),
    'an edit after a hook had ended': { ...changed(PERSON, HOOK), at: hour(6) },
    'drift that was seen before a hook ran': changed(PERSON, { ...HOOK, ...seenBefore('spec.data.a', '2', hour(1)) }),
    "a person's addition that a program has respelled": spec(
      { data: {} },
      { data: { cpu: '500m' } },
      PROGRAM,
      seenBefore('spec.data.cpu', '0.5', hour(3)),
    ),
    "a label from Rancher's UI": metadata({ labels: { team: 'a' } }, 'rancher'),
    "one from its agent, whose key only looks like Rancher's": metadata({ labels: { 'notcattle.io/a': 'a' } }, 'agent'),
    'an addition through an MCP server': added('kubernetes-mcp-server'),
    "a person's caBundle in place of the declared one": spec({ caBundle: 'YQ==' }, { caBundle: 'Y2E=' }, PERSON),
    'a risky addition in the very second of adoption': onOlderObject(hostPID(PERSON, ADOPTED)),
    'an addition after Helm adopted the object': added(PERSON, past({ declaredAt: hour(3) })),
    "the installer's write after the release was finished": changed('helm'),
    'a value that a failed upgrade left': { ...INSTALLED, given: (value) => ({ leftovers: new Set([value]) }) },
  },
  'drift, drift': {
    "a person's rules in a role that is no longer aggregated": aggregated(PERSON, {}),
    "a program's probe handler in place of the declared one": spec(
      { probe: { exec: 'true' } },
      { probe: { httpGet: '/' } },
      PROGRAM,
    ),
    "a program's number for a declared port": spec(
      { ports: [{ name: 'http', port: 80 }] },
      { ports: [{ name: 'http', port: 81 }] },
      PROGRAM,
    ),
  },
  'drift for a person to heal': {
    "a person's caBundle": spec({}, { caBundle: 'Y2E=' }, PERSON),
    'one in place of a placeholder': spec({ caBundle: 'Cg==' }, { caBundle: 'Y2E=' }, PERSON),
    'a risky edit while a hook ran': hostPID(PERSON, HOOK),
    "one that is remembered as a hook's": hostPID(PERSON, (value) => past({ remembered: { [value]: 'hook' } })),
    "an edit in a hook's last second, after Helm had finished": changed(PERSON, endedAt('19')),
    'drift that was seen in the second in which a hook began': changed(PERSON, {
      ...past({ hookRuns: [{ hook: 'migrate', from: hour(3) + 500, to: hour(5) }] }),
      ...seenBefore('spec.data.a', '2', hour(3)),
    }),
    'a field that only an earlier revision declared': added('helm', (value) => ({ dropped: new Map([[value, 1]]) })),
  },
  'note: program': {
    'a field that a program added': added(PROGRAM),
    "a program's other value where a person had added one": added(PROGRAM, seenBefore('spec.data.a', '2', hour(3))),
    "a program's risky addition while a hook ran": hostPID(PROGRAM, HOOK),
    "Rancher's own annotation": metadata({ annotations: { 'field.cattle.io/publicEndpoints': '[]' } }, 'agent'),
    "Rancher's addition to one of its own kinds": {
      ...added('rancher'),
      live: { apiVersion: 'provisioning.cattle.io/v1', spec: { data: { a: '1' } } },
    },
    'an addition by an operator of MCP servers': added('mcp-operator'),
    "a person's addition under `additions: none`": added(PERSON, { additions: 'none' }),
    "a person's edit in an injected sidecar": {
      ...spec({ containers: [WEB] }, { containers: [WEB, SIDECAR] }),
      managedFields: [EDIT_IN_SIDECAR],
    },
    "a program's risky addition under a live opt-out": hostPID(PROGRAM, covered('opted-out', true)),
    "a program's addition under a pause": added(PROGRAM, covered('paused')),
  },
  'note: adoption': {
    'a harmless addition in the very second of adoption': onOlderObject(added(PERSON, ADOPTED)),
    'a risky one from an earlier second': hostPID(PERSON, past({ declaredAt: EDITED + 1000 })),
    'a field from before Helm adopted the object': added(PERSON, past({ declaredAt: hour(5) })),
    'one that is remembered as such': added(PERSON, (value) => past({ remembered: { [value]: 'adoption' } })),
  },
  'not listed': {
    "an addition by Kubernetes' own controllers": added('kube-controller-manager'),
    'another spelling of a quantity': spec({ memory: '1024Mi' }, { memory: '1Gi' }),
    'a default, whoever owns it': spec({}, { policy: 'Always' }, PERSON),
    'a pruned field': spec({ misspelt: 1 }, {}),
    'dropped empty values': spec({ hostNetwork: false, policy: '', args: [], data: {}, probe: null }, {}),
    'finalizers and owner references': metadata({ finalizers: ['a'], ownerReferences: [{ name: 'b' }] }, PERSON),
    'an allocated value that the chart leaves open': spec({}, { service: { clusterIP: '10.0.0.1' } }, PERSON),
  },
  'exempt: shared': {
    'a field that its controller set': spec({ replicas: 2 }, { replicas: 0 }, 'rollouts-controller'),
  },
  'exempt: admission': {
    'a changed field that only the installer has written': INSTALLED,
    'a change that a dry run has reproduced': changed(PERSON, (value) => ({ admitted: new Set([value]) })),
  },
  'exempt: autoscaler': {
    'replicas under an autoscaler': scaled(5, HPA),
    'zero replicas where the autoscaler allows them': scaled(0, { ...HPA, allowsZero: true }),
    'replicas that the chart does not declare': spec({}, { replicas: 5 }, PERSON),
  },
  'exempt: filled-in': {
    'a placeholder that a program filled in': spec({ data: { a: '' } }, { data: { a: 'x' } }, PROGRAM),
    'an injected caBundle': spec({}, { caBundle: 'Y2E=' }, PROGRAM),
    'aggregated rules': aggregated('clusterrole-aggregation-controller', { aggregationRule: 'a' }),
  },
  'exempt: hook': {
    'an edit while a hook ran': changed(PERSON, HOOK),
    'one in its last second, before Helm had finished': changed(PERSON, endedAt('21')),
    "one in its last second, before another client's write": {
      ...changed(PERSON, endedAt('19')),
      managedFields: [{ manager: PROGRAM, time: new Date(hour(6)).toISOString() }],
    },
    'a caBundle that a hook set with kubectl': spec({}, { caBundle: 'Y2E=' }, PERSON, HOOK),
    'one that was taken for drift before Helm had stored the run': changed(PERSON, {
      ...HOOK,
      ...seenBefore('spec.data.a', '2', EDITED),
    }),
    'one that is remembered as such': changed(PERSON, (value) => past({ remembered: { [value]: 'hook' } })),
  },
  'exempt: bookkeeping': {
    'a restart': annotated('kubectl.kubernetes.io/restartedAt'),
    'the last applied configuration': annotated('kubectl.kubernetes.io/last-applied-configuration'),
    'a change cause': annotated('kubernetes.io/change-cause'),
    'an added resource policy': annotated('helm.sh/resource-policy'),
    'an added opt-out key': annotated('keelson.dev/drift'),
  },
  'exempt: ignored': {
    'an edit that an ignore rule matches': changed(PERSON, covered('ignored')),
    "a program's addition that an ignore rule matches": added(PROGRAM, covered('ignored')),
  },
  'exempt: opted-out': { 'an edit to an opted-out object': changed(PERSON, covered('opted-out')) },
  'exempt: paused': { 'an edit under a pause': changed(PERSON, covered('paused')) },
};

describe.each(Object.entries(CASES))('the verdict is "%s"', (verdict, cases) => {
  it.each(Object.entries(cases))('on %s', (_difference, one) => {
    expect(verdictOn(one)).toBe(verdict);
  });
});

it('a finding names the client and its last write, and nobody for a removal', () => {
  expect(findingsOf(spec({ data: { a: '1', b: '1' } }, { data: { a: '2' } }, PERSON))).toMatchObject([
    { type: 'changed', by: PERSON, writtenAt: new Date(EDITED).toISOString() },
    { type: 'removed', by: undefined, writtenAt: undefined },
  ]);
});

it("known drift gets the time of its client's last write, unless a hook ran then", () => {
  const known = seenBefore('spec.data.a', '2', hour(1));
  const times = [known, { ...known, ...HOOK }].map((given) => findingsOf(changed(PERSON, given))[0]?.writtenAt);
  expect(times).toEqual([EDITED, hour(1)].map((time) => new Date(time).toISOString()));
});
