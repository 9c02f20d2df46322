import { existsSync, readFileSync } from 'node:fs';
import type { TestContext } from 'vitest';
import type { AuditEvent, AuditLine } from '../../../src/audit/audit-line.js';
import { CONFIGURATIONS } from '../../support/admission.js';
import type { TestCluster } from '../../support/cluster.js';
import { Kubelet } from '../../support/kubelet.js';
import { configMap, deployment, WEB } from '../../support/manifests.js';
import { nextSecond, TestRelease } from '../../support/test-release.js';
import { until } from '../../support/until.js';
import { startWatch, type Watching } from '../../support/watching.js';

export const image = (tag: string): string => `example.test/web:${tag}`;
export const withTag = (tag: string): string => deployment({ image: image(tag) }) + configMap();

/** A release with a workload, a stand-in kubelet, and the audit log of every `watch` that it starts. */
export class CarefulRelease {
  readonly kubelet: Kubelet;
  readonly #log: string;
  #marks = 0;

  private constructor(
    private readonly context: TestContext,
    readonly app: TestRelease,
    readonly workload: string,
  ) {
    this.kubelet = this.startKubelet();
    this.#log = `${app.cluster.folder()}/audit.jsonl`;
  }

  static async install(context: TestContext, cluster: TestCluster, manifest: string, workload = 'deployment/app') {
    return new CarefulRelease(context, await TestRelease.install(cluster, manifest), workload);
  }

  startKubelet(): Kubelet {
    return Kubelet.start(this.context, this.app.cluster, this.app.namespace);
  }

  /** Waits until a pod has been failing since an earlier second. */
  async fails(): Promise<void> {
    await this.kubelet.failing();
    await nextSecond();
  }

  /** Replaces the crashing image, and waits until the new one runs everywhere. */
  async hotfix(pods = 2): Promise<void> {
    await this.setTag('fixed');
    if (this.workload.startsWith('statefulset')) await this.app.kubectl('delete', 'pods', '--all', '--wait=false');
    await this.kubelet.ready(pods, 'fixed');
  }

  async watch(flags: string[] = [], kubeconfig?: string): Promise<Watching> {
    const { cluster, namespace } = this.app;
    const args = ['-n', namespace, '--mode=heal', '--fight-limit=50', `--audit-log=${this.#log}`, ...flags];
    const watching = await startWatch(cluster, args, { kubeconfig });
    this.context.onTestFinished(async () => {
      await watching.stop('SIGKILL');
      await cluster.api('DELETE', `${CONFIGURATIONS}/keelson.in-${namespace}`);
    });
    return watching;
  }

  /** Returns the flag that applies a policy with this spec. */
  policy(spec: object): string {
    const document = JSON.stringify({ apiVersion: 'keelson.dev/v1alpha1', kind: 'DriftPolicy', spec });
    return `--policy=${this.app.cluster.folder({ 'policy.yaml': document })}/policy.yaml`;
  }

  keelson(command: string, ...args: string[]) {
    return this.app.cluster.keelson([command, 'app', '-n', this.app.namespace, ...args]);
  }

  /** Returns the webhook's answer to a dry run. It asks again, since on a busy machine the webhook can miss its deadline. */
  answerTo(...args: string[]): Promise<string> {
    const { cluster, namespace } = this.app;
    const command = ['kubectl', '-n', namespace, ...args, '--dry-run=server'];
    return until('the webhook answers', async () => (await cluster.run(command)).stderr, 60_000);
  }

  setTag(tag: string): Promise<void> {
    return this.app.patch(this.workload, [['replace', `${WEB}/image`, image(tag)]]);
  }

  async tag(): Promise<string | undefined> {
    return (await this.app.read(this.workload, '.spec.template.spec.containers[0].image')).split(':')[1];
  }

  lines(event: AuditEvent): AuditLine[] {
    const text = existsSync(this.#log) ? readFileSync(this.#log, 'utf8') : '';
    const lines = text.split('\n').slice(0, -1);
    return lines.map((line): AuditLine => JSON.parse(line)).filter((line) => line.event === event);
  }

  line(event: AuditEvent, index = 0): Promise<AuditLine> {
    return until(`the audit log has "${event}"`, () => this.lines(event)[index], 60_000);
  }

  /** Waits for the heal of a program's edit, which proves that `watch` has been past whatever came before. */
  async passes(): Promise<void> {
    await this.app.merge('configmap/app', { data: { colour: `mark-${this.#marks++}` } }, 'some-operator');
    await until('the mark is healed', async () => (await this.app.get('configmap/app')).data?.colour === 'blue');
  }
}
