import { setTimeout as sleep } from 'node:timers/promises';
import type { TestContext } from 'vitest';
import { dig, type Json, type JsonObject, numberAt, stringAt } from '../../../src/common/json.js';
import { generationOf, isTerminating, refOf, resourceVersionOf, uidOf } from '../../../src/common/object.js';
import { UNDO_MANAGER } from '../../../src/drift/managers.js';
import type { Exchange } from '../../support/faulty-proxy.js';
import { Kubelet } from '../../support/kubelet.js';
import { object, WEB } from '../../support/manifests.js';
import type { TestRelease } from '../../support/test-release.js';
import { crashes, type Spec, type Template } from './invariants.js';

export const WORKLOADS = {
  rolling: { kind: 'Deployment', spec: '' },
  recreated: { kind: 'Deployment', spec: 'strategy: {type: Recreate},' },
  stateful: { kind: 'StatefulSet', spec: 'serviceName: app,' },
} as const;
export const LISTS = ['/apis/apps/v1/deployments', '/apis/apps/v1/statefulsets', '/api/v1/pods'];

const REPLICAS = 2;
const PATIENCE_MS = 8000;

const first = (list: Json | undefined) => (Array.isArray(list) ? list[0] : undefined);

function templateOf(podSpec: Json | undefined): Template {
  const web = first(dig(podSpec, 'containers'));
  return {
    tag: stringAt(web, 'image')?.split(':')[1] ?? '',
    note: stringAt(first(dig(web, 'env')), 'value'),
    privileged: dig(web, 'securityContext', 'privileged') === true,
  };
}

/** It is undefined for a pod that has no status yet. */
const isReady = (pod: JsonObject) => dig(first(dig(pod, 'status', 'containerStatuses')), 'ready');

function isRolledOut(workload: JsonObject): boolean {
  const counts = ['replicas', 'updatedReplicas', 'readyReplicas'].map((key) => numberAt(workload, 'status', key));
  const isObserved = numberAt(workload, 'status', 'observedGeneration') === generationOf(workload);
  return isObserved && counts.every((count) => count === REPLICAS);
}

/** A release of one workload whose pods come and go, what people do to it, and what has become of it. */
export class Workload {
  readonly namespace: string;
  readonly #url: string;
  #serial = 0;

  constructor(
    context: TestContext,
    readonly release: TestRelease,
    readonly type: keyof typeof WORKLOADS,
    private readonly versions: ReadonlyMap<string, JsonObject>,
    startUpMs: () => number,
  ) {
    this.namespace = release.namespace;
    this.#url = `/apis/apps/v1/namespaces/${this.namespace}/${WORKLOADS[type].kind.toLowerCase()}s/app`;
    Kubelet.start(context, release.cluster, this.namespace, async ({ spec }) => {
      await sleep(startUpMs());
      return crashes(templateOf(spec)) ? 'CrashLoopBackOff' : undefined;
    });
  }

  /** Installs or upgrades the release with a new image. */
  async ship(image: 'good' | 'crash' | 'root'): Promise<void> {
    const { kind, spec } = WORKLOADS[this.type];
    const tag = `${image}-${++this.#serial}`;
    const template = `{metadata: {labels: {app: app}}, spec: {containers: [{name: web, image: "example.test/web:${tag}"}]}}`;
    const body = `spec: {${spec} replicas: ${REPLICAS}, selector: {matchLabels: {app: app}}, template: ${template}}`;
    const manifest = object('apps/v1', kind, body, `name: app, annotations: {declared: ${tag}}`);
    await this.release.deploy(manifest, ...(this.release.major === 4 ? ['--force-conflicts'] : []));
    await this.#replaceStuckPods();
  }

  /** Makes these changes in one write, as `kubectl edit` would. */
  async edit(...changes: ('hotfix' | 'crash' | 'note' | 'risk')[]): Promise<void> {
    const serial = ++this.#serial;
    const operations = {
      hotfix: { path: `${WEB}/image`, value: `example.test/web:fix-${serial}` },
      crash: { path: `${WEB}/image`, value: `example.test/web:crash-${serial}` },
      note: { path: `${WEB}/env`, value: [{ name: 'NOTE', value: `note-${serial}` }] },
      risk: { path: `${WEB}/securityContext`, value: { privileged: true } },
    };
    const patch = changes.map((change) => ({ op: 'add', ...operations[change] }));
    const url = `${this.#url}?fieldManager=kubectl-edit`;
    const { status, body } = await this.release.cluster.api('PATCH', url, patch, 'application/json-patch+json');
    if (status !== 200) throw new Error(`PATCH ${url}: ${JSON.stringify(body)}`);
    if (changes.includes('hotfix')) await this.#replaceStuckPods();
  }

  /** Waits until the rollout is complete or fails. Other steps can get in its way, so it gives up without an error. */
  async rollout(): Promise<void> {
    const deadline = Date.now() + PATIENCE_MS;
    while (Date.now() < deadline) {
      await sleep(100);
      const { template, isHealthy } = await this.read();
      const fails = (pod: JsonObject) => isReady(pod) === false && templateOf(pod.spec).tag === template.tag;
      if (isHealthy || (crashes(template) && (await this.#pods()).some(fails))) return;
    }
  }

  async read() {
    const { body } = await this.release.cluster.api<JsonObject>('GET', this.#url);
    const template = templateOf(dig(body, 'spec', 'template', 'spec'));
    return {
      template,
      version: resourceVersionOf(body),
      hasDrift: template.tag !== stringAt(body, 'metadata', 'annotations', 'declared') || template.note !== undefined,
      isHealthy: isRolledOut(body) && !crashes(template),
    };
  }

  /** Says which of Keelson's writes to the workload a request is, if it is one. */
  writeIn({ method, url, writes }: Exchange): 'heal' | 'take-back' | undefined {
    if (method !== 'PUT' || url.pathname !== this.#url || !writes) return undefined;
    return url.searchParams.get('fieldManager') === UNDO_MANAGER ? 'take-back' : 'heal';
  }

  /** Returns each spec that it has had. One etcd numbers the versions of all kinds, so they order pods and specs alike. */
  history(exchanges: readonly Exchange[]): Spec[] {
    const writes = new Map(
      exchanges
        .filter((one) => one.status === 200 && this.writeIn(one))
        .map((one) => [resourceVersionOf(JSON.parse(String(one.body))), this.writeIn(one)]),
    );
    const versions = [...this.versions.values()]
      .filter((one) => refOf(one).namespace === this.namespace)
      .sort((a, b) => Number(resourceVersionOf(a)) - Number(resourceVersionOf(b)));
    const specs: Spec[] = [];
    const pods = new Map<unknown, unknown>();
    const podsAreWell = () => [...pods.values()].includes(true) && ![...pods.values()].includes(false);
    let [last, wereWell]: [JsonObject | undefined, boolean] = [undefined, false];
    for (const version of versions) {
      if (version.kind === 'Pod') {
        pods.set(uidOf(version), version.deleted || isTerminating(version) ? undefined : isReady(version));
        wereWell &&= podsAreWell();
        continue;
      }
      if (generationOf(version) !== (last && generationOf(last))) {
        const before = specs.pop();
        if (before && last) specs.push({ ...before, wasHealthy: wereWell || isRolledOut(last) });
        specs.push({
          ...templateOf(dig(version, 'spec', 'template', 'spec')),
          by: (last && writes.get(resourceVersionOf(last))) ?? 'other',
          declared: stringAt(version, 'metadata', 'annotations', 'declared') ?? '',
          wasHealthy: false,
        });
        wereWell = podsAreWell();
      }
      last = version;
    }
    return specs;
  }

  async #pods(): Promise<JsonObject[]> {
    const url = `/api/v1/namespaces/${this.namespace}/pods`;
    return (await this.release.cluster.api<{ items: JsonObject[] }>('GET', url)).body.items;
  }

  /** A StatefulSet waits for a broken pod for ever, so whoever changes its image deletes that pod too. */
  async #replaceStuckPods(): Promise<void> {
    if (this.type !== 'stateful') return;
    await sleep(200);
    for (const pod of (await this.#pods()).filter((one) => crashes(templateOf(one.spec))))
      await this.release.cluster.api('DELETE', `/api/v1/namespaces/${this.namespace}/pods/${refOf(pod).name}`);
  }
}
