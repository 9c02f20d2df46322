import { expect, vi } from 'vitest';
import { type ChartRepository, startChartRepository } from './chart-servers.js';
import type { TestCluster } from './cluster.js';
import { object } from './manifests.js';
import { TestRelease } from './test-release.js';

export interface Status {
  observedGeneration?: number;
  conditions?: { type: string; status: string; reason: string; message: string }[];
  history?: { version: number; status: string; chartVersion: string }[];
  [key: string]: unknown;
}

export const GREETING = object('v1', 'ConfigMap', 'data: {hello: {{ .Values.hello | default "world" | quote }} }');
/** The server refuses it once `broken` is set. */
export const FRAGILE = `${GREETING}{{ if .Values.broken }}\n${object('v1', 'Service', 'spec: {ports: [{port: 0}]}')}{{ end }}`;
const FROM_REPOSITORY = { chart: { spec: { chart: 'app', sourceRef: { kind: 'HelmRepository', name: 'charts' } } } };

/** The HelmRelease `app`, in a namespace of its own. */
export class ManagedApp {
  repository: ChartRepository | undefined;

  constructor(
    readonly release: TestRelease,
    readonly name = 'app',
  ) {}

  static async fromRepository(
    cluster: TestCluster,
    manifest: string,
    spec: object = {},
    files: Record<string, string> = {},
  ): Promise<ManagedApp> {
    const app = new ManagedApp(await TestRelease.prepare(cluster));
    await app.serve(manifest, files);
    await app.create(spec);
    return app;
  }

  get url(): string {
    return `/apis/helm.toolkit.fluxcd.io/v2/namespaces/${this.release.namespace}/helmreleases/${this.name}`;
  }

  async serve(manifest: string, files: Record<string, string> = {}): Promise<void> {
    this.repository = await startChartRepository(this.release.cluster);
    await this.repository.publish({ 'templates/all.yaml': manifest, ...files }, '1.0.0');
    await this.source('HelmRepository', { url: this.repository.url });
  }

  async source(kind: string, spec: object): Promise<void> {
    const source = {
      apiVersion: 'source.toolkit.fluxcd.io/v1',
      kind,
      metadata: { name: 'charts' },
      spec: { interval: '1h', ...spec },
    };
    await this.release.cluster.apply(JSON.stringify(source), this.release.namespace);
  }

  async create(spec: object): Promise<void> {
    const defaults = {
      interval: '1h',
      install: { disableWait: true },
      upgrade: { disableWait: true },
      ...('chartRef' in spec ? {} : FROM_REPOSITORY),
    };
    const body = {
      apiVersion: 'helm.toolkit.fluxcd.io/v2',
      kind: 'HelmRelease',
      metadata: { name: this.name },
      spec: { ...defaults, ...spec },
    };
    expect((await this.release.cluster.api('POST', this.url.replace(/\/[^/]+$/, ''), body)).status).toBe(201);
  }

  async change(spec: object): Promise<void> {
    expect((await this.release.cluster.api('PATCH', this.url, { spec })).status).toBe(200);
  }

  /** Sets Flux's request annotations, and waits until they are handled. */
  async request(...kinds: ('forceAt' | 'resetAt')[]): Promise<void> {
    const token = `${performance.now()}`;
    const annotations = Object.fromEntries(
      ['requestedAt', ...kinds].map((kind) => [`reconcile.fluxcd.io/${kind}`, token]),
    );
    await this.release.cluster.api('PATCH', this.url, { metadata: { annotations } });
    await vi.waitFor(async () => expect((await this.status()).lastHandledReconcileAt).toBe(token), {
      timeout: 90_000,
      interval: 20,
    });
  }

  async status(): Promise<Status> {
    const { body } = await this.release.cluster.api<{ metadata: { generation: number }; status?: Status }>(
      'GET',
      this.url,
    );
    return body.status?.observedGeneration === body.metadata.generation ? body.status : {};
  }

  /** Waits for conditions of the present generation, each as `status/reason`; null for one that must be absent. */
  reaches(wanted: Record<string, string | null>): Promise<Status> {
    return vi.waitFor(
      async () => {
        const status = await this.status();
        const found = Object.keys(wanted).map((type) => {
          const one = status.conditions?.find((condition) => condition.type === type);
          return [type, one ? `${one.status}/${one.reason}` : null];
        });
        expect(Object.fromEntries(found), JSON.stringify(status)).toEqual(wanted);
        return status;
      },
      { timeout: 90_000, interval: 100 },
    );
  }

  shows(target: string, jsonPath: string, value: string): Promise<void> {
    return vi.waitFor(
      async () => expect(await this.release.read(target, jsonPath), JSON.stringify(await this.status())).toBe(value),
      { timeout: 90_000, interval: 500 },
    );
  }

  greets(value: string): Promise<void> {
    return this.shows('configmap/app', '.data.hello', value);
  }

  /** Helm's status of each stored revision, oldest first. */
  async revisions(): Promise<string[]> {
    return (
      await this.release.kubectl('get', 'secrets', '-l=owner=helm', '-o=jsonpath={.items[*].metadata.labels.status}')
    )
      .split(' ')
      .filter(Boolean);
  }
}
