import type { TestContext } from 'vitest';
import { type Exchange, FaultyProxy } from './faulty-proxy.js';
import { configMap } from './manifests.js';
import type { RunResult } from './run.js';
import { cluster as shared } from './shared-cluster.js';
import { journalOf } from './state.js';
import { type LiveObject, TestRelease } from './test-release.js';
import { startWatch, type Watching } from './watching.js';

export const isObjectWrite = ({ writes, method, url }: Exchange): boolean =>
  writes && ['PUT', 'POST'].includes(method) && url.pathname.includes('/configmaps');
export const isHandBack = ({ method }: Exchange): boolean => method === 'PATCH';
export const isJournalWrite = ({ writes, url }: Exchange): boolean => writes && url.pathname.includes('/secrets');
export const isReleaseRead = ({ url }: Exchange): boolean => url.pathname.includes('/sh.helm.release.');

/** A release with the ConfigMap `app`, and a proxy for Keelson. The test and Helm go straight to the server. */
export class Scene {
  private constructor(
    private readonly context: TestContext,
    readonly release: TestRelease,
    readonly proxy: FaultyProxy,
  ) {}

  static async start(context: TestContext, manifest = configMap(), major: 3 | 4 = 4, cluster = shared): Promise<Scene> {
    return new Scene(
      context,
      await TestRelease.install(cluster, manifest, major),
      await FaultyProxy.start(context, cluster),
    );
  }

  get healArguments(): string[] {
    return ['heal', 'app', '-n', this.release.namespace, '--yes'];
  }

  heal(...flags: string[]): Promise<RunResult> {
    return this.release.cluster.keelson([...this.healArguments, ...flags], { kubeconfig: this.proxy.kubeconfig });
  }

  async watch(...flags: string[]): Promise<Watching> {
    const args = ['-n', this.release.namespace, '--mode=heal', '--fight-limit=1000', ...flags];
    const watching = await startWatch(this.release.cluster, args, { kubeconfig: this.proxy.kubeconfig });
    this.context.onTestFinished(async () => void (await watching.stop('SIGKILL')));
    return watching;
  }

  async live(plural = 'configmaps'): Promise<LiveObject | undefined> {
    const { status, body } = await this.release.cluster.api<LiveObject>('GET', this.#path(plural));
    return status === 404 ? undefined : body;
  }

  async edit(data: Record<string, string | null>, plural = 'configmaps'): Promise<void> {
    await this.release.cluster.api('PATCH', `${this.#path(plural)}?fieldManager=kubectl-edit`, { data });
  }

  async remove(): Promise<void> {
    await this.release.cluster.api('DELETE', this.#path('configmaps'));
  }

  async colour(): Promise<string | undefined> {
    return (await this.live())?.data?.colour;
  }

  async isHelmsAlone(plural?: string): Promise<boolean> {
    const entries = (await this.live(plural))?.metadata.managedFields ?? [];
    return entries.map(({ manager, operation }) => `${manager}/${operation}`).join() === 'helm/Apply';
  }

  async isHealed(): Promise<boolean> {
    return (await this.colour()) === 'blue' && this.isHelmsAlone();
  }

  /** Every value that the journal could put back. */
  async saved(): Promise<unknown[]> {
    return (await journalOf(this.release)).flatMap(({ overwritten }) => overwritten.map(({ before }) => before));
  }

  /** Whether the server has answered a corrective write. */
  get written(): boolean {
    return this.proxy.seen.some((one) => isObjectWrite(one) && one.status !== undefined);
  }

  #path(plural: string): string {
    return `/api/v1/namespaces/${this.release.namespace}/${plural}/app`;
  }
}
