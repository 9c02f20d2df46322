import { setTimeout as sleep } from 'node:timers/promises';
import { claimedFor } from '../../src/helm/manifest.js';
import { knowsFlag, parseHelmVersion } from '../../src/helm/program.js';
import { connect, type HealOptions, type Keelson, type ObjectReport, type Report } from '../../src/index.js';
import type { TestCluster } from './cluster.js';

export interface LiveObject {
  metadata: {
    uid?: string;
    resourceVersion?: string;
    annotations?: Record<string, string>;
    labels?: Record<string, string>;
    managedFields?: { manager: string; operation: string; subresource?: string }[];
  };
  data?: Record<string, string>;
  spec?: Record<string, unknown>;
}

export function objectsOf(report: Report): ObjectReport[] {
  return report.releases.flatMap((release) => release.objects);
}

export function fieldsOf(report: Report): string[] {
  return objectsOf(report).flatMap((object) => object.changes.map((change) => change.field));
}

/** `managedFields` and hook runs are timed in whole seconds. */
export function nextSecond(): Promise<void> {
  return sleep(1020 - (Date.now() % 1000));
}

/** The Helm release `app`, in a namespace of its own. */
export class TestRelease {
  private constructor(
    readonly cluster: TestCluster,
    readonly namespace: string,
    readonly major: 3 | 4,
  ) {}

  static async prepare(cluster: TestCluster, major: 3 | 4 = 4): Promise<TestRelease> {
    return new TestRelease(cluster, await cluster.namespace(), major);
  }

  static async install(cluster: TestCluster, manifest: string, major: 3 | 4 = 4): Promise<TestRelease> {
    const release = await TestRelease.prepare(cluster, major);
    await release.deploy(manifest);
    return release;
  }

  /** Installs or upgrades. */
  deploy(manifest: string, ...flags: string[]): Promise<string> {
    return this.helm('upgrade', '--install', 'app', this.cluster.chart({ 'templates/all.yaml': manifest }), ...flags);
  }

  /** Readies an existing object for the next deploy to adopt, and gives the flags that this Helm needs for it. */
  async adopting(target: string): Promise<string[]> {
    const version = parseHelmVersion(await this.helm('version', '--short'));
    // Helm 4.0.0 fails on any object that it adopts with server-side apply.
    if (version?.version === '4.0.0') return ['--take-ownership', '--server-side=false'];
    if (version?.major === 4) return ['--take-ownership', '--force-conflicts'];
    if (version && knowsFlag(version, 'take-ownership')) return ['--take-ownership'];
    // An older one adopts only what bears its marks already. Under its name, they end up as the flag leaves them.
    await this.merge(target, claimedFor({}, 'app', this.namespace), 'helm');
    return [];
  }

  helm(...args: string[]): Promise<string> {
    return this.cluster.helm(this.major, '-n', this.namespace, ...args);
  }

  kubectl(...args: string[]): Promise<string> {
    return this.cluster.kubectl('-n', this.namespace, ...args);
  }

  merge(target: string, patch: object, manager = 'kubectl-patch'): Promise<void> {
    return this.#patch(target, 'merge', patch, manager);
  }

  patch(
    target: string,
    operations: [op: string, path: string, value?: unknown][],
    manager = 'kubectl-patch',
  ): Promise<void> {
    return this.#patch(
      target,
      'json',
      operations.map(([op, path, value]) => ({ op, path, value })),
      manager,
    );
  }

  async get(target: string): Promise<LiveObject> {
    const url = this.#urlOf(target);
    return url
      ? this.#call('GET', url)
      : JSON.parse(await this.kubectl('get', target, '-o=json', '--show-managed-fields'));
  }

  async #patch(target: string, type: 'merge' | 'json', patch: object, manager: string): Promise<void> {
    const url = this.#urlOf(target);
    if (url)
      await this.#call(
        'PATCH',
        `${url}?fieldManager=${encodeURIComponent(manager)}`,
        patch,
        `application/${type}-patch+json`,
      );
    else
      await this.kubectl('patch', target, `--type=${type}`, '-p', JSON.stringify(patch), `--field-manager=${manager}`);
  }

  /** The commonest kinds are reached without starting kubectl, which takes a hundred times as long. */
  #urlOf(target: string): string | undefined {
    const [, kind, name] = /^(configmap|secret|service|deployment)\/(.+)$/.exec(target) ?? [];
    return (
      kind && `${kind === 'deployment' ? '/apis/apps/v1' : '/api/v1'}/namespaces/${this.namespace}/${kind}s/${name}`
    );
  }

  async #call(...args: Parameters<TestCluster['api']>): Promise<LiveObject> {
    const { status, body } = await this.cluster.api<LiveObject>(...args);
    if (status >= 300) throw new Error(`${args[0]} ${args[1]}: ${JSON.stringify(body)}`);
    return body;
  }

  /** Empty if the object or the field is not there. */
  read(target: string, jsonPath: string): Promise<string> {
    return this.kubectl('get', target, '--ignore-not-found', `-o=jsonpath={${jsonPath}}`);
  }

  async managers(target: string): Promise<string[]> {
    const entries = (await this.get(target)).metadata.managedFields ?? [];
    return entries
      .filter(({ manager }) => manager !== 'kube-controller-manager')
      .map(({ manager, operation }) => `${manager}/${operation}`);
  }

  /** A kubeconfig that may only get and list in the namespace. */
  async reader(): Promise<string> {
    await this.kubectl('create', 'role', 'reader', '--verb=get,list', '--resource=*.*');
    await this.kubectl('create', 'rolebinding', 'reader', '--role=reader', `--serviceaccount=${this.namespace}:reader`);
    return this.cluster.kubeconfigFor(this.namespace, 'reader');
  }

  diff(options: HealOptions = {}, kubeconfig?: string): Promise<Report> {
    return this.using((keelson) => keelson.diff({ ...this.scope, ...options }), kubeconfig);
  }

  heal(options: HealOptions = {}, kubeconfig?: string): Promise<Report> {
    return this.using((keelson) => keelson.heal({ ...this.scope, ...options }), kubeconfig);
  }

  get scope(): HealOptions {
    return { namespace: this.namespace, releases: ['app'] };
  }

  async using<T>(work: (keelson: Keelson) => Promise<T>, kubeconfig = this.cluster.kubeconfig): Promise<T> {
    const keelson = await connect({ kubeconfig, env: {} });
    try {
      return await work(keelson);
    } finally {
      await keelson.close();
    }
  }
}
