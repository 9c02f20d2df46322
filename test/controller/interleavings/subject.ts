import { setTimeout as sleep } from 'node:timers/promises';
import { getAt, parsePointer, stepOf } from '../../../src/common/field-path.js';
import type { JsonObject } from '../../../src/common/json.js';
import { parseYaml } from '../../../src/common/yaml/reader.js';
import type { TestCluster } from '../../support/cluster.js';
import { configMap, deployment, hookPod, object, WEB } from '../../support/manifests.js';
import type { RunResult } from '../../support/run.js';
import type { TestRelease } from '../../support/test-release.js';

export const GROUP = 'interleavings.example.test';
/** Every Secret value starts with this. Its length is a multiple of three, so its base64 is a prefix too. */
export const MARK = 'hush-hush';

const COLLECTIONS = {
  ConfigMap: ['/api/v1', 'configmaps'],
  Secret: ['/api/v1', 'secrets'],
  Deployment: ['/apis/apps/v1', 'deployments'],
  Widget: [`/apis/${GROUP}/v1`, 'widgets'],
} as const;
export type Kind = keyof typeof COLLECTIONS;
export const KINDS = Object.keys(COLLECTIONS) as Kind[];

export interface Place {
  readonly kind: Kind;
  readonly path: string;
  /** A value that no other edit and no revision has. */
  value(serial: number): string | number;
  readonly required?: true;
}

const text = (serial: number) => `edit-${serial}-`;
/** What people edit. The keys named `added` are in no revision. */
export const PLACES: readonly Place[] = [
  { kind: 'ConfigMap', path: '/data/fixed', value: text },
  { kind: 'ConfigMap', path: '/data/versioned', value: text },
  { kind: 'ConfigMap', path: '/data/added', value: text },
  { kind: 'Secret', path: '/data/password', value: (serial) => btoa(`${MARK}-edit-${serial}`) },
  { kind: 'Secret', path: '/data/added', value: (serial) => btoa(`${MARK}-edit-${serial}`) },
  { kind: 'Deployment', path: `${WEB}/image`, value: (serial) => `example.test/web:${text(serial)}`, required: true },
  { kind: 'Deployment', path: '/spec/replicas', value: (serial) => 100_000 + serial, required: true },
  { kind: 'Widget', path: '/spec/colour', value: text },
  { kind: 'Widget', path: '/spec/replicas', value: (serial) => 100_000 + serial },
];

export const valueAt = (live: JsonObject | undefined, { path }: Place) => getAt(live, parsePointer(path).map(stepOf));

export function collectionOf(kind: Kind, namespace?: string): string {
  const [root, plural] = COLLECTIONS[kind];
  return `${root}${namespace ? `/namespaces/${namespace}` : ''}/${plural}`;
}

function manifestOf(version: number, withHook: boolean): string {
  return [
    configMap(`{fixed: same, versioned: v${version}}`),
    object('v1', 'Secret', `data: {password: ${btoa(`${MARK}-chart-${version}`)}, user: ${btoa(`${MARK}-user`)}}`),
    deployment({ image: `example.test/web:${version}` }),
    object(`${GROUP}/v1`, 'Widget', `spec: {colour: c${version}, replicas: 2, fixed: same}`),
    withHook ? hookPod('post-upgrade') : '',
  ].join('');
}

/** One release, and what people and Helm do to it. Any step may fail, as it may in a cluster where others are at work. */
export class Subject {
  readonly cluster: TestCluster;
  readonly namespace: string;
  /** When people changed each object, and when a hook may have run. Kubernetes cannot tell their writes apart. */
  readonly #edits: { kind: Kind; at: number }[] = [];
  readonly #hookRuns: { from: number; to: number }[] = [];
  #version = 0;
  #helm: Promise<unknown> = Promise.resolve();

  constructor(readonly release: TestRelease) {
    ({ cluster: this.cluster, namespace: this.namespace } = release);
  }

  urlOf(kind: Kind): string {
    return `${collectionOf(kind, this.namespace)}/app`;
  }

  async read(kind: Kind): Promise<JsonObject | undefined> {
    const { status, body } = await this.cluster.api<JsonObject>('GET', this.urlOf(kind));
    return status === 404 ? undefined : body;
  }

  /** Without a value, it removes the field. */
  async edit({ kind, path }: Place, value?: string | number): Promise<void> {
    const patch = [{ op: value === undefined ? 'remove' : 'add', path, value }];
    await this.cluster.api(
      'PATCH',
      `${this.urlOf(kind)}?fieldManager=kubectl-edit`,
      patch,
      'application/json-patch+json',
    );
    this.#edits.push({ kind, at: Date.now() });
  }

  async delete(kind: Kind): Promise<void> {
    await this.cluster.api('DELETE', this.urlOf(kind));
  }

  /** Helm's runs follow one another, but go on beside the other steps. */
  upgrade(withHook: boolean): void {
    const chart = this.cluster.chart({ 'templates/all.yaml': manifestOf(++this.#version, withHook) });
    this.#helm = this.#helm.then(async () => {
      const running = this.#runHelm('upgrade', '--install', 'app', chart);
      await Promise.all([running, withHook && this.#runHookPod(running)]);
    });
  }

  rollBack(): void {
    this.#helm = this.#helm.then(() => this.#runHelm('rollback', 'app'));
  }

  /** Waits for Helm, and upgrades until a revision is deployed. */
  async finishHelm(): Promise<void> {
    for (let attempt = 0; attempt < 3; attempt++) {
      await this.#helm;
      const { stdout } = await this.#runHelm('status', 'app');
      if (/^STATUS: deployed$/m.test(stdout)) return;
      this.upgrade(false);
    }
    throw new Error(`${this.namespace}/app cannot be deployed`);
  }

  /** The last revision's objects, as Helm gives them. */
  async declared(): Promise<Map<unknown, JsonObject>> {
    const objects = parseYaml(await this.release.helm('get', 'manifest', 'app')) as JsonObject[];
    return new Map(objects.filter(Boolean).map((one) => [one.kind, one]));
  }

  /** Times are recorded in whole seconds. */
  wasEditedDuringHook(kind: Kind): boolean {
    return this.#edits.some(
      (edit) =>
        edit.kind === kind && this.#hookRuns.some(({ from, to }) => edit.at >= from - 1000 && edit.at <= to + 1000),
    );
  }

  #runHelm(command: string, ...args: string[]): Promise<RunResult> {
    const { major } = this.release;
    const force = major === 4 && command !== 'status' ? ['--force-conflicts'] : [];
    return this.cluster.run([major === 3 ? 'helm3' : 'helm', command, ...args, '-n', this.namespace, ...force]);
  }

  /** Stands in for the kubelet. */
  async #runHookPod(helm: Promise<unknown>): Promise<void> {
    const run = { from: Date.now(), to: Number.POSITIVE_INFINITY };
    void helm.then(() => {
      run.to = Date.now();
    });
    this.#hookRuns.push(run);
    while (run.to > Date.now()) {
      await sleep(200);
      await this.cluster.markPod(this.namespace, 'hook', 'Succeeded').catch(() => undefined);
    }
  }
}
